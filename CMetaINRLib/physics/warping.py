"""Pulling an image through a displacement, between any two grids."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..grid import Grid
from ..volume import Field, Volume


def affine_coordinates(
    shape: tuple[int, ...], first: np.ndarray, steps: np.ndarray, device: torch.device | str
) -> Tensor:
    """Return (3, *shape) values of first + index @ steps at every voxel."""
    table = torch.tensor(np.vstack([steps, first]), dtype=torch.float32, device=device)[..., None, None, None]
    slices, rows, columns = (torch.arange(size, device=device) for size in shape)
    return table[3] + table[0] * slices[:, None, None] + table[1] * rows[:, None] + table[2] * columns


def centred_points(grid: Grid, device: torch.device | str) -> Tensor:
    """Return (3, *grid.shape) mm from the middle of a grid, along its own axes."""
    return affine_coordinates(grid.shape, (grid.spacing - grid.extent) / 2, np.diag(grid.spacing), device)


def sample(images: Tensor, coordinates: Tensor, padding: str = "border") -> Tensor:
    """Trilinear values of (channels, slices, rows, columns) at (3, ...) coordinates, as (channels, ...).

    Coordinates follow `grid_sample`: column first, and -1 to 1 across the field of view.
    """
    if not coordinates.numel():
        return images.new_empty((len(images), *coordinates.shape[1:]))
    if images.is_complex():
        parts = torch.view_as_real(images.resolve_conj()).movedim(-1, 0).flatten(0, 1)  # no copy of one channel
        return torch.complex(*sample(parts, coordinates, padding).chunk(2))
    # On the CPU, grid_sample gives each batch item one thread, so the points are dealt out as a batch.
    batch = math.gcd(coordinates[0].numel(), 64)
    dealt = coordinates.reshape(3, batch, 1, 1, -1).movedim(0, -1)
    values = functional.grid_sample(images.expand(batch, *images.shape), dealt, "bilinear", padding, False)
    return values.transpose(0, 1).reshape(len(images), *coordinates.shape[1:])


def is_inside(coordinates: Tensor) -> Tensor:
    """(...) whether (3, ...) `sample` coordinates lie in the field of view."""
    return coordinates.abs().amax(0) <= 1


def coordinates_per_mm(grid: Grid) -> np.ndarray:
    """Return (3, 3); an LPS vector times this is its length in `sample` coordinates."""
    return (np.linalg.inv(grid.steps) * 2 / grid.shape)[:, ::-1]


def coordinates_of(grid: Grid, points: np.ndarray) -> Tensor:
    """Return (..., 3) LPS points as (3, ...) `sample` coordinates."""
    return torch.from_numpy(
        np.moveaxis((points - grid.corners.mean(0)) @ coordinates_per_mm(grid), -1, 0).astype("f4", "C")
    )


class Warp:
    """warped(x) = source(x + u(x)) for the voxels x of a target grid.

    Args:
        components: (3, 3); row d is the LPS direction of a displacement's component d. The default is the
            target's own axes; the identity means LPS vectors.
    """

    def __init__(
        self, source: Grid, target: Grid, device: torch.device | str = "cpu", components: np.ndarray | None = None
    ) -> None:
        per_mm, first = coordinates_per_mm(source), coordinates_of(source, target.origin).numpy()
        self.at_rest = affine_coordinates(target.shape, first, target.steps @ per_mm, device)
        directions = target.axes if components is None else components
        self._per_mm = torch.tensor((directions @ per_mm).T, dtype=torch.float32, device=device)

    def offsets(self, displacement: Tensor) -> Tensor:
        """Map (3, ...) mm to what they add to `at_rest`. Linear, so it may be applied before upsampling."""
        return (self._per_mm @ displacement.flatten(1)).view(displacement.shape)

    def coordinates(self, displacement: Tensor) -> Tensor:
        """Map (3, *target shape) mm to `sample` coordinates."""
        return self.offsets(displacement).add_(self.at_rest)

    def __call__(self, images: Tensor, displacement: Tensor | None = None) -> Tensor:
        """Map (channels, *source shape) to (channels, *target shape); zero outside the source, as in ITK."""
        coordinates = self.at_rest if displacement is None else self.coordinates(displacement)
        return sample(images, coordinates) * is_inside(coordinates)


def field_tensor(field: Field, device: torch.device | str = "cpu") -> Tensor:
    """Return (3, slices, rows, columns) LPS mm."""
    return torch.as_tensor(field.vectors, dtype=torch.float32, device=device).movedim(-1, 0)


def values_at(images: Tensor, grid: Grid, points: np.ndarray) -> np.ndarray:
    """Return (channels, ...) values of (channels, *grid.shape) at (..., 3) LPS points; the border continues outside."""
    return sample(images, coordinates_of(grid, points).to(images.device)).cpu().numpy()


def vectors_at(field: Field, points: np.ndarray) -> np.ndarray:
    """Return a field's (..., 3) vectors at (..., 3) LPS points."""
    return np.moveaxis(values_at(field_tensor(field), field.grid, points), 0, -1)


def intensity_at(volume: Volume, points: np.ndarray) -> np.ndarray:
    """Return a real volume's (...) values at (..., 3) LPS points."""
    return values_at(torch.as_tensor(volume.array, dtype=torch.float32)[None], volume.grid, points)[0]


def lands_in(grid: Grid, field: Field) -> np.ndarray:
    """Return (*field.grid.shape) booleans for the points that a field takes into a grid's field of view."""
    return is_inside(Warp(grid, field.grid, components=np.eye(3)).coordinates(field_tensor(field))).numpy()
