"""Random ingredients of synthetic anatomy. Points are (3, ...) mm tensors throughout."""

import numpy as np
import torch
from torch import Tensor

from ..grid import Grid
from ..physics.resampling import Separable, cubic_spline

Random = np.random.Generator


def tensor(values: object) -> Tensor:
    """Anything array-like as float32."""
    return torch.from_numpy(np.array(values, np.float32))


def column(vector: object) -> Tensor:
    """A vector shaped to broadcast against (components, slices, rows, columns)."""
    return tensor(vector)[:, None, None, None]


def transformed(matrix: np.ndarray, points: Tensor) -> Tensor:
    """matrix @ point, for every point."""
    return (tensor(matrix) @ points.flatten(1)).unflatten(1, points.shape[1:])


def rotation(vector: np.ndarray) -> np.ndarray:
    """The (3, 3) matrix of a rotation vector in radians."""
    return torch.linalg.matrix_exp(torch.from_numpy(np.cross(np.eye(3), vector))).numpy()


def log_uniform(random: Random, low: float, high: float) -> float:
    """A number whose logarithm is uniform."""
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def smooth_noise(random: Random, grid: Grid, size: float, channels: int = 1) -> Tensor:
    """(channels, *grid.shape) noise of about unit variance, whose features are about `size` mm across."""
    knots = Grid.around(
        grid.extent // size + 4, [size] * 3, grid.centre + random.uniform(-0.5, 0.5, 3) * size, grid.axes
    )
    values = torch.from_numpy(random.standard_normal((channels, *knots.shape), np.float32))
    return Separable.between(knots, grid, kernel=cubic_spline)(3 * values)


def soft(depth: Tensor, edge: float = 0.6) -> Tensor:
    """How much of a voxel is inside a shape, from its depth in mm below the surface."""
    return torch.sigmoid(depth / edge)
