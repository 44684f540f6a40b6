"""One structure's voxels, in the least window of a grid that holds them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..contours import Contours, Structure
from ..grid import Grid
from ..memory import require_memory
from ..volume import Volume
from .images import resample


@dataclass(frozen=True, eq=False)
class Mask:
    """These are (slices, rows, columns) booleans whose first voxel has the (3,) index `start` in some grid."""

    voxels: np.ndarray
    start: np.ndarray

    @property
    def stop(self) -> np.ndarray:
        """This is the (3,) index just past the last voxel."""
        return self.start + self.voxels.shape

    @classmethod
    def cropped(cls, voxels: np.ndarray, start: np.ndarray | int = 0) -> "Mask":
        """Return the mask of some voxels, without its empty margins."""
        spans = [np.flatnonzero(voxels.any(others)) for others in ((1, 2), (0, 2), (0, 1))]
        first, last = np.array([span[[0, -1]] if len(span) else (0, -1) for span in spans]).T
        return cls(voxels[*map(slice, first, last + 1)], start + first)

    def inside(self, grid: Grid) -> "Mask":
        """Return the part that lies in the grid."""
        start, stop = self.start.clip(0, grid.shape), self.stop.clip(0, grid.shape)
        return Mask(self.voxels[*map(slice, (start - self.start).clip(0), (stop - self.start).clip(0))], start)


def mask_on(grid: Grid, shares: Volume) -> Mask:
    """Return the voxels of `grid`, extended as needed, that a structure fills most: as many as keep its volume.

    A threshold would lose a thin structure, or swell one that half fills its last slices.

    Args:
        shares: how much of each voxel of a grid of its own the structure fills, from 0 to 1.
    """
    window = grid.covering(shares.grid.corners)
    start = np.round(grid.indices(window.origin)).astype(int)
    values, aligned = shares.array, window.matches(shares.grid)
    if aligned and ((values == 0) | (values == 1)).all():
        return Mask.cropped(values == 1, start)
    from scipy import ndimage  # most structures lie on the grid, and need not wait for it

    if not aligned:
        # So that no detail falls between the grid's voxels, it is first spread over their size.
        widths = grid.spacing_along(shares.grid.axes) / shares.grid.spacing
        margin = np.ceil(widths).astype(int)
        spread = ndimage.gaussian_filter(np.pad(values, margin[:, None]), 0.3 * widths)
        values = resample(Volume(spread, shares.grid.window(-margin, shares.grid.shape + margin)), window)
    count = round(float(shares.array.sum(dtype=float) * shares.grid.spacing.prod() / grid.spacing.prod()))
    ranks = (values + 0.01 * ndimage.uniform_filter(values, 5, mode="constant")).ravel()  # ties go to the inner voxel
    voxels = np.zeros(ranks.size, bool)
    chosen = min(max(count, 1), ranks.size)
    voxels[np.argpartition(ranks, -chosen)[-chosen:]] = True
    return Mask.cropped(voxels.reshape(window.shape), start)


def layered(masks: Sequence[Mask], structures: Sequence[Structure], grid: Grid) -> Contours:
    """Return the contours of masks on `grid`, which grows to hold them. Each structure gets a value and a layer."""
    start = np.min([np.zeros(3, int), *(mask.start for mask in masks)], 0)
    grid = grid.window(start, np.max([np.array(grid.shape), *(mask.stop for mask in masks)], 0))
    layers: list[np.ndarray] = []
    placed = []
    for value, (mask, structure) in enumerate(zip(masks, structures, strict=True), 1):
        part = tuple(map(slice, mask.start - start, mask.stop - start))
        layer = next((index for index, each in enumerate(layers) if not each[part][mask.voxels].any()), len(layers))
        if layer == len(layers):
            require_memory(4 * (layer + 1) * np.prod(grid.shape, dtype=float), "The contours", "Give fewer of them.")
            layers.append(np.zeros(grid.shape, np.min_scalar_type(len(masks))))
        layers[layer][part][mask.voxels] = value
        placed.append(replace(structure, value=value, layer=layer))
    return Contours(np.stack(layers), grid, tuple(placed))
