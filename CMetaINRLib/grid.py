"""Where an array's voxels lie in the patient."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from .arguments import require
from .arrays import checked_array
from .errors import InputError

LEAST_VOXEL_MM = 0.05  # in an image of a patient; less means a wrong unit


def dimensions(sizes: Iterable[float]) -> str:
    """Return sizes as a message shows them: 256 x 256 x 32."""
    return " x ".join(f"{size:g}" for size in sizes)


def mapped(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return (..., 3) points in mm after a (4, 4) affine map."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def _axial_axes() -> np.ndarray:
    return np.eye(3)[::-1].copy()


@dataclass(frozen=True, eq=False)
class Grid:
    """This is a regular lattice. Everything is in array order (slice, row, column), the reverse of ITK's.

    Attributes:
        shape: voxels along each array axis.
        spacing: (3,) mm between voxels along each array axis.
        origin: (3,) LPS mm of voxel (0, 0, 0).
        axes: (3, 3); row d is the LPS unit vector of array axis d. Either handedness.
    """

    shape: tuple[int, ...]
    spacing: np.ndarray
    origin: np.ndarray
    axes: np.ndarray = field(default_factory=_axial_axes)

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(checked_array("shape", self.shape, (3,), "bui").tolist()))
        for name, shape in (("spacing", (3,)), ("origin", (3,)), ("axes", (3, 3))):
            object.__setattr__(self, name, checked_array(name, getattr(self, name), shape).astype(float, order="C"))

    def __repr__(self) -> str:
        return f"Grid({dimensions(self.shape)} voxels of {dimensions(self.spacing.round(3))} mm)"

    @classmethod
    def around(
        cls, shape: ArrayLike, spacing: ArrayLike, centre: ArrayLike = (0, 0, 0), axes: ArrayLike | None = None
    ) -> "Grid":
        """Return the grid whose voxel N // 2, the origin of the Fourier transform, lies at `centre` (LPS mm)."""
        counts, steps = checked_array("shape", shape, (3,)).astype(int), checked_array("spacing", spacing, (3,))
        directions = _axial_axes() if axes is None else checked_array("axes", axes, (3, 3))
        origin = checked_array("centre", centre, (3,)) - (counts // 2 * steps.astype(float)) @ directions
        return cls(tuple(counts.tolist()), steps, origin, directions)

    @property
    def steps(self) -> np.ndarray:
        """Row d of these (3, 3) is the LPS mm moved by one voxel along array axis d."""
        return self.spacing[:, None] * self.axes

    @property
    def extent(self) -> np.ndarray:
        """The field of view is (3,) mm."""
        return self.spacing * self.shape

    @property
    def centre(self) -> np.ndarray:
        """This is the (3,) LPS mm of voxel N // 2."""
        return self.points(np.array(self.shape) // 2)

    @property
    def corners(self) -> np.ndarray:
        """The corners of the field of view are (8, 3) LPS mm."""
        return self.points(list(itertools.product(*[(-0.5, size - 0.5) for size in self.shape])))

    def points(self, indices: ArrayLike) -> np.ndarray:
        """Map (..., 3) voxel indices to LPS mm."""
        return self.origin + np.asarray(indices) @ self.steps

    def all_points(self) -> np.ndarray:
        """Return (*shape, 3) LPS mm of every voxel."""
        return self.points(np.moveaxis(np.indices(self.shape), 0, -1))

    def covering(self, points: ArrayLike) -> "Grid":
        """Return the least window of this grid, extended as needed, whose field of view holds (..., 3) LPS points."""
        indices = self.indices(points).reshape(-1, 3)
        return self.window(np.floor(indices.min(0) + 0.501), np.ceil(indices.max(0) + 0.499))

    def indices(self, points: ArrayLike) -> np.ndarray:
        """Map (..., 3) LPS mm to fractional voxel indices."""
        return (np.asarray(points) - self.origin) @ np.linalg.inv(self.steps)

    def contains(self, points: ArrayLike) -> np.ndarray:
        """(...) whether LPS points lie in the field of view, which ends half a voxel past the last centre."""
        indices = self.indices(points)
        return ((indices >= -0.5) & (indices < np.array(self.shape) - 0.5)).all(-1)

    def resized(self, shape: ArrayLike) -> "Grid":
        """Return the same field of view, divided into `shape` voxels."""
        counts = np.asarray(shape, int)
        spacing = self.extent / counts
        origin = self.origin + (spacing - self.spacing) / 2 @ self.axes
        return Grid(tuple(counts.tolist()), spacing, origin, self.axes)

    def coarsened(self, spacing: ArrayLike) -> "Grid":
        """Return the same field of view with voxels near `spacing` mm, but none finer than this grid's."""
        return self.resized(np.clip(np.round(self.extent / np.asarray(spacing)), 1, self.shape))

    def spacing_along(self, directions: np.ndarray) -> np.ndarray:
        """Return the (...) mm of one voxel's step along (..., 3) LPS unit vectors."""
        return 1 / np.linalg.norm(directions @ self.axes.T / self.spacing, axis=-1)

    def squared(self) -> "Grid":
        """Return this grid with the nearest axes that are at right angles."""
        left, _, right = np.linalg.svd(self.axes)
        return replace(self, axes=left @ right)

    def upright(self) -> "Grid":
        """Return a grid along L, P and S that covers this. If this lies along them already, the voxels are the same."""
        spacing, low, high = self.spacing_along(np.eye(3)), self.corners.min(0), self.corners.max(0)
        counts = np.ceil((high - low) / spacing - 1e-3).astype(int)
        return Grid(tuple(counts[::-1].tolist()), spacing[::-1], (low + high - (counts - 1) * spacing) / 2)

    def window(self, start: ArrayLike, stop: ArrayLike) -> "Grid":
        """Return the voxels from index `start` up to `stop`; either may lie outside this grid."""
        shape = np.asarray(stop, int) - np.asarray(start, int)
        return replace(self, shape=tuple(shape.tolist()), origin=self.points(start))

    def moved(self, matrix: np.ndarray) -> "Grid":
        """Return this grid after a (4, 4) affine map of LPS points."""
        steps = self.steps @ matrix[:3, :3].T
        spacing = np.linalg.norm(steps, axis=1)
        return Grid(self.shape, spacing, matrix[:3, :3] @ self.origin + matrix[:3, 3], steps / spacing[:, None])

    def nearest_axes(self, directions: np.ndarray) -> list[int]:
        """For each of three LPS directions, the array axis that runs most nearly along it, each axis once."""
        cosines = abs(directions @ self.axes.T)
        return list(max(itertools.permutations(range(3)), key=lambda order: cosines[range(3), order].sum()))

    def matches(self, other: "Grid") -> bool:
        """Whether both describe the same voxels, to a micrometre."""
        return self.shape == other.shape and np.allclose(self.corners, other.corners, rtol=0, atol=1e-3)


def checked_shape(grid: Grid) -> tuple[int, ...]:
    """Return the shape of a grid that can place an array in a patient, or raise `InputError`."""
    require("grid", grid, Grid)
    if not (np.isfinite([grid.spacing, grid.origin]).all() and min(*grid.shape, *grid.spacing) > 0):
        raise InputError(f"{grid} is empty, or its place is not finite. Give sizes above 0 and a finite origin.")
    if not (abs(np.linalg.norm(grid.axes, axis=1) - 1).max() < 0.01 and abs(np.linalg.det(grid.axes)) > 0.01):
        raise InputError("The grid's axes are not three independent unit vectors. Put their lengths in its spacing.")
    return grid.shape
