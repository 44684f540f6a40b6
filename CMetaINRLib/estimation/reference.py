"""KS-RegNet's field, the reference that adaptation starts from."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from ..networks.ksregnet import KSRegNet, reduced_precision
from .problem import Problem

PASSES, ALL = 3, slice(None)
BEATING = 0.85  # a `correction.strained` that breathing does not reach
MARGIN = 8  # lattice points of context around a local pass


def refine(
    network: KSRegNet, problems: Sequence[Problem], so_far: Tensor | None, rows: slice = ALL, columns: slice = ALL
) -> Tensor:
    """One pass over problems of one shape: (batch, 3, *lattice) mm in, or None at rest, and a better one out.

    Args:
        rows, columns: the part of the lattice to look at and return.
    """
    fields = torch.stack([each.at_rest() for each in problems]) if so_far is None else so_far.detach()
    pairs = list(zip(problems, fields, strict=True))

    def cropped(images: Iterable[Tensor]) -> Tensor:
        down, across = (slice(each.start and 2 * each.start, each.stop and 2 * each.stop) for each in (rows, columns))
        return torch.stack([image[..., down, across] for image in images])

    with torch.no_grad():
        inputs = cropped(each.inputs(None if so_far is None else field) for each, field in pairs)
        sketch = None if network.contours is None else cropped(each.warped_sketch(field) for each, field in pairs)
    with reduced_precision(fields.device):
        return network(inputs, torch.stack([each.spacing for each in problems]), fields[..., rows, columns], sketch)


@torch.no_grad()
def reference_field(network: KSRegNet, problem: Problem, passes: int = PASSES, start: Tensor | None = None) -> Tensor:
    """(3, *lattice) mm after some passes, from rest unless given a `start`."""
    for _ in range(passes):
        start = refine(network, [problem], None if start is None else start[None])[0]
    return problem.at_rest() if start is None else start


@torch.no_grad()
def refined_locally(network: KSRegNet, problem: Problem, displacement: Tensor, strained: Tensor) -> Tensor:
    """A displacement after one more pass, blended in by (*lattice) `strained` and run only around a beating heart."""
    where = (strained.amax(0) > BEATING).nonzero().cpu()
    if not len(where):
        return displacement
    lows, highs = (where.amin(0) - MARGIN).clamp(min=0).tolist(), (where.amax(0) + MARGIN + 1).tolist()
    (rows, columns), result = map(slice, lows, highs), displacement.clone()
    better = refine(network, [problem], displacement[None], rows, columns)[0]
    result[..., rows, columns].lerp_(better, strained[..., rows, columns])
    return result
