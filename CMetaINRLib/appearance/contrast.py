"""A difference in contrast between prior and scan, as a piecewise linear curve of the prior's intensity."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ..physics.encoding import Encoding

KNOTS = (0.0, 0.08, 0.2, 0.45, 0.9)


def ramps(image: Tensor) -> Iterator[Tensor]:
    """The terms whose weighted sum is the curve; the first is the image itself."""
    yield image
    yield from (
        (image.abs() - knot).clamp_(min=0) * image.sgn() if image.is_complex() else (image - knot).clamp_(min=0)
        for knot in KNOTS[1:]
    )


def fit_curve(encoding: Encoding, warped_ramps: Tensor, measured: Tensor, trust: Tensor) -> Tensor:
    """(knots,) least-squares weights of the warped `ramps`; `trust` weighs the planes."""
    root = (encoding.weights * trust[:, None]).sqrt()
    design = torch.stack([torch.view_as_real(encoding(ramp) * root).flatten() for ramp in warped_ramps]).double()
    normal, right = design @ design.T, design @ torch.view_as_real(measured * root).flatten().double()
    ridge = 1e-6 * normal[0, 0] * torch.eye(len(KNOTS), device=normal.device)
    slopes = torch.linalg.solve(normal + ridge, right).float().cumsum(0).clamp(min=0)  # brighter stays brighter
    return slopes.diff(prepend=slopes.new_zeros(1))
