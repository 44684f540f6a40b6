"""The inverse of a field, which moves points from the prior to on-board."""

import numpy as np
import torch
from torch import Tensor

from ..grid import Grid
from ..physics.warping import Warp, coordinates_of, coordinates_per_mm, field_tensor, sample
from ..volume import Field

ITERATIONS, TOLERANCE_MM = 24, 0.02


def _inverse(field: Field, at_rest: Tensor) -> np.ndarray:
    """Return (points, 3) LPS mm at (3, points) `sample` coordinates of the field's grid.

    A fixed-point iteration whose step each point shortens when it overshoots, as it does where tissue is
    compressed to less than half its size.
    """
    vectors, per_mm = field_tensor(field).contiguous(), torch.from_numpy(coordinates_per_mm(field.grid).T.astype("f4"))
    inverse, error = -sample(vectors, at_rest), torch.full((at_rest.shape[1],), torch.inf)
    active, step, gap = torch.arange(len(error)), torch.ones(len(error)), torch.zeros_like(at_rest)
    for _ in range(ITERATIONS):
        trial = inverse[:, active] - step[active] * gap[:, active]
        missed = trial + sample(vectors, at_rest[:, active] + per_mm @ trial)
        distance = missed.square().sum(0).sqrt()
        better = distance < error[active]
        step[active] *= torch.where(distance < 0.9 * error[active], 1.0, torch.where(better, 1.2, 0.4))
        moved = active[better]
        inverse[:, moved], gap[:, moved], error[moved] = trial[:, better], missed[:, better], distance[better]
        active = active[error[active] > TOLERANCE_MM]
        if not len(active):
            break
    return inverse.T.contiguous().numpy()


def invert(field: Field, grid: Grid) -> Field:
    """Return the inverse on `grid`."""
    return Field(_inverse(field, Warp(field.grid, grid).at_rest.flatten(1)).reshape(*grid.shape, 3), grid)


def inverse_at(field: Field, points: np.ndarray) -> np.ndarray:
    """Return the (points, 3) LPS mm that take (points, 3) in the prior to on-board."""
    return _inverse(field, coordinates_of(field.grid, points))
