"""Synthetic motion. Each kind is a (3, *grid.shape) displacement in LPS mm, from on-board to prior."""

import numpy as np
import torch
from torch import Tensor

from ..grid import Grid
from ..physics.warping import affine_coordinates
from .randomness import Random, column, log_uniform, rotation, smooth_noise, soft, transformed


def _from_centre(grid: Grid) -> Tensor:
    return affine_coordinates(grid.shape, grid.origin - grid.centre, grid.steps, "cpu")


def breathing(random: Random, grid: Grid, depth: Tensor, excursion: float) -> Tensor:
    """Organs move `excursion` mm towards the feet, less so near the body wall, `depth` mm away."""
    direction = np.array([0, 0.25, 1]) + random.normal(0, 0.15, 3)
    layer = log_uniform(random, 2, 14)  # a thin layer slides, a thick one shears
    mobility = soft(depth - random.uniform(0, 2) * layer, layer) * (1 + 0.2 * smooth_noise(random, grid, 90))
    return excursion * column(direction) * mobility


def drift(random: Random, grid: Grid) -> Tensor:
    """A smooth deformation with no pattern."""
    size = log_uniform(random, 25, 110)
    return min(random.uniform(0, 0.06) * size, 4) * smooth_noise(random, grid, size, 3)


def filling(random: Random, grid: Grid) -> Tensor:
    """One round region swells or empties."""
    offsets = _from_centre(grid) - column(random.uniform(-0.35, 0.35, 3) * grid.extent @ grid.axes)
    return random.uniform(-0.4, 0.4) * offsets * torch.exp(-offsets.square().sum(0) / random.uniform(15, 50) ** 2)


def set_up_shift(random: Random, grid: Grid) -> Tensor:
    """The whole patient shifts and turns a little."""
    turn = rotation(random.normal(0, 0.015, 3)) - np.eye(3)
    return transformed(turn, _from_centre(grid)) + column(random.normal(0, log_uniform(random, 1, 7), 3))


def any_motion(random: Random, grid: Grid, depth: Tensor) -> Tensor:
    """A random mixture of the kinds above."""
    displacement = drift(random, grid)
    if random.random() < 0.75:
        displacement += breathing(random, grid, depth, random.uniform(-24, 24))
    if random.random() < 0.25:
        displacement += filling(random, grid)
    if random.random() < 0.3:
        displacement += set_up_shift(random, grid)
    return displacement
