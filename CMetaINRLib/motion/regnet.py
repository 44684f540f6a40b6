"""KS-RegNet's field, from which every fit starts."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from ..networks.ksregnet import KSRegNet, reduced_precision
from ..physics.forward_model import ForwardModel
from .strain import BEATING

PASSES, ALL = 3, slice(None)
MARGIN = 8  # lattice points of context around a local pass


def refine(
    network: KSRegNet, models: Sequence[ForwardModel], so_far: Tensor | None, rows: slice = ALL, columns: slice = ALL
) -> Tensor:
    """Run one pass over forward models of one shape: (batch, 3, *lattice) mm in, or None at rest, and better ones out.

    Args:
        rows, columns: the part of the lattice to look at and return.
    """
    fields = torch.stack([each.warp.at_rest() for each in models]) if so_far is None else so_far.detach()
    pairs = list(zip(models, fields, strict=True))

    def cropped(images: Iterable[Tensor]) -> Tensor:
        down, across = (slice(each.start and 2 * each.start, each.stop and 2 * each.stop) for each in (rows, columns))
        return torch.stack([image[..., down, across] for image in images])

    with torch.no_grad():
        inputs = cropped(each.resting_inputs if so_far is None else each.inputs(field) for each, field in pairs)
        contours = network.contours and cropped(each.warped_contour_channels(field) for each, field in pairs)
    with reduced_precision(fields.device):
        return network(inputs, torch.stack([each.spacing for each in models]), fields[..., rows, columns], contours)


@torch.no_grad()
def regnet_field(network: KSRegNet, model: ForwardModel, passes: int = PASSES, start: Tensor | None = None) -> Tensor:
    """Return (3, *lattice) mm after some passes, from rest unless given a `start`."""
    for _ in range(passes):
        start = refine(network, [model], None if start is None else start[None])[0]
    return model.warp.at_rest() if start is None else start


@torch.no_grad()
def refined_locally(network: KSRegNet, model: ForwardModel, displacement: Tensor, strain_mask: Tensor) -> Tensor:
    """Run one more pass, only where a (*lattice) `strain_mask` shows a beating heart, and blend it in."""
    where = (strain_mask.amax(0) > BEATING).nonzero().cpu()
    lows, highs = (where.amin(0) - MARGIN).clamp(min=0).tolist(), (where.amax(0) + MARGIN + 1).tolist()
    (rows, columns), result = map(slice, lows, highs), displacement.clone()
    better = refine(network, [model], displacement[None], rows, columns)[0]
    result[..., rows, columns].lerp_(better, strain_mask[..., rows, columns])
    return result
