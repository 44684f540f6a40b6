"""Resampling between grids that share their axes, as one small matrix product per axis."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import numpy as np
import torch
from torch import Tensor

from ..grid import Grid

Kernel = Callable[[np.ndarray], np.ndarray]


def linear(distance: np.ndarray) -> np.ndarray:
    """Return the kernel of linear interpolation."""
    return np.maximum(1 - abs(distance), 0)


def cubic_spline(distance: np.ndarray) -> np.ndarray:
    """Return the cubic B-spline, which smooths rather than interpolates."""
    return (np.maximum(2 - abs(distance), 0) ** 3 - 4 * np.maximum(1 - abs(distance), 0) ** 3) / 6


def gaussian(width: float) -> Kernel:
    """Return a blur with this standard deviation in voxels, up to about 2.5."""
    return lambda distance: np.exp(-0.5 * (distance / width) ** 2)


@cache
def lanczos(lobes: int) -> Kernel:
    """Return a windowed sinc; more lobes give a sharper cut-off and more ringing."""
    return lambda distance: np.sinc(distance) * np.sinc(distance / lobes) * (abs(distance) < lobes)


def axis_matrix(source: Grid, target: Grid, axis: int, kernel: Kernel, extend: bool = True) -> np.ndarray:
    """Return (target size, source size) weights along one axis. The kernel widens when the target is coarser.

    Beyond the source's ends its last values continue if `extend`, and are zero otherwise.
    """
    first, ratio = source.indices(target.origin)[axis], target.spacing[axis] / source.spacing[axis]
    return _axis_matrix(first, ratio, source.shape[axis], target.shape[axis], kernel, extend).copy()


@lru_cache(maxsize=256)  # a fit asks for the same few many times
def _axis_matrix(first: float, ratio: float, size: int, count: int, kernel: Kernel, extend: bool) -> np.ndarray:
    positions, width = first + ratio * np.arange(count), max(ratio, 1)
    reach = int(8 * width) + 1
    taps = np.floor(positions).astype(int)[:, None] + np.arange(-reach, reach + 1)
    weights = kernel((positions[:, None] - taps) / width)
    weights /= weights.sum(1, keepdims=True)
    if not extend:
        weights *= (taps >= 0) & (taps < size)
    matrix = np.zeros((len(positions), size), np.float32)
    np.add.at(matrix, (np.arange(len(positions))[:, None], taps.clip(0, size - 1)), weights)
    return matrix


class Separable:
    """This is a linear map that acts on slices, rows and columns in turn."""

    def __init__(self, matrices: Sequence[np.ndarray], device: torch.device | str = "cpu") -> None:
        self._matrices = [
            None if _is_identity(matrix) else torch.tensor(matrix, dtype=torch.float32, device=device)
            for matrix in matrices
        ]
        # Shrinking first and growing last keeps the intermediate arrays small.
        self._order = sorted(range(3), key=lambda axis: (matrices[axis].shape[0] / matrices[axis].shape[1], -axis))

    @classmethod
    def between(
        cls, source: Grid, target: Grid, device: torch.device | str = "cpu", kernel: Kernel = linear
    ) -> "Separable":
        """Interpolation from one grid to another with the same axes; border values continue outside."""
        return cls([axis_matrix(source, target, axis, kernel) for axis in range(3)], device)

    def __call__(self, values: Tensor) -> Tensor:
        """Map (..., slices, rows, columns), real or complex, to the same on the target grid."""
        if values.is_complex():
            return torch.complex(self(values.real.contiguous()), self(values.imag.contiguous()))
        for axis in self._order:
            matrix = self._matrices[axis]
            if matrix is None:
                continue
            if axis == 0:
                values = (matrix @ values.flatten(-2)).unflatten(-1, values.shape[-2:])
            else:
                values = matrix @ values if axis == 1 else values @ matrix.T
        return values


def _is_identity(matrix: np.ndarray) -> bool:
    return matrix.shape[0] == matrix.shape[1] and abs(matrix - np.eye(len(matrix))).max() < 1e-5


def low_pass(source: Grid, target: Grid, device: torch.device | str = "cpu") -> Separable:
    """Return a resampling that keeps all in-plane detail which the target can hold, as cropping k-space would."""
    return Separable([axis_matrix(source, target, axis, lanczos(8 if axis else 3)) for axis in range(3)], device)


def with_midpoints(grid: Grid, device: torch.device | str = "cpu") -> tuple[Separable, Grid]:
    """Return a map that keeps every voxel and adds sharp midpoints, and the grid of its result.

    Trilinear interpolation blurs what it shifts, which would bias a fitted field towards whole voxels.
    """
    halves = Grid(tuple(2 * size - 1 for size in grid.shape), grid.spacing / 2, grid.origin, grid.axes)
    return Separable.between(grid, halves, device, lanczos(3)), halves


def smoothing_matrices(coarse: Grid, fine: Grid) -> list[np.ndarray]:
    """Return each axis's matrix of cubic B-spline upsampling; an axis with no fewer samples is interpolated."""
    kernels = [cubic_spline if few < many else linear for few, many in zip(coarse.shape, fine.shape, strict=True)]
    return [axis_matrix(coarse, fine, axis, kernels[axis]) for axis in range(3)]


def smoothing(coarse: Grid, fine: Grid, device: torch.device | str = "cpu") -> Separable:
    """Return the map of `smoothing_matrices`."""
    return Separable(smoothing_matrices(coarse, fine), device)


def blurred(values: Tensor, grid: Grid, size: float | np.ndarray) -> Tensor:
    """Return (..., *grid.shape) values without their detail finer than about `size` mm, along all axes or each."""
    coarse = grid.coarsened(size)
    return smoothing(coarse, grid, values.device)(Separable.between(grid, coarse, values.device)(values))
