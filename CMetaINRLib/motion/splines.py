"""A smooth displacement as a sum of B-splines at several scales."""

import math

import torch
from torch import Tensor

from ..grid import Grid
from ..physics.resampling import Separable, smoothing

# Knot spacing in mm, and the mm that a coefficient of 1 stands for. Broad motion is found faster than local motion.
SCALES = ((14, 0.25), (28, 0.6), (56, 1.0), (112, 1.0))


class Splines:
    """Maps (..., `size`) coefficients to (..., 3, *knots.shape) mm, which `to_lattice` then smooths onto a lattice."""

    def __init__(self, lattice: Grid, device: torch.device) -> None:
        grids = [lattice.coarsened(spacing) for spacing, _ in SCALES]
        self.knots, self.to_lattice = grids[0], smoothing(grids[0], lattice, device)
        self.from_lattice = Separable.between(lattice, self.knots, device)
        self._shapes = [(3, *grid.shape) for grid in grids]
        self._to_finer = [
            smoothing(coarse, fine, device) for fine, coarse in zip([grids[0], *grids], grids, strict=False)
        ]
        self.size = sum(map(math.prod, self._shapes))

    def __call__(self, coefficients: Tensor) -> Tensor:
        parts, total = coefficients.split([*map(math.prod, self._shapes)], -1), coefficients.new_zeros(())
        for part, shape, to_finer, (_, unit) in reversed(
            [*zip(parts, self._shapes, self._to_finer, SCALES, strict=True)]
        ):
            total = to_finer(total + unit * part.unflatten(-1, shape))
        return total
