"""From one structure's outlines, on planes of its own, to a solid. DICOM does not say how thick a plane is."""

from dataclasses import dataclass, replace

import numpy as np

from ...grid import Grid
from ...memory import require_memory
from ...volume import Volume
from .polygons import area, fill, fill_plane

FLAT_MM = 0.11  # coordinates are often rounded to a tenth
ON_SLICE = 0.1  # voxels
USUAL_STEP_MM, WIDEST_STEP_MM = 6.0, 20.0  # from plane to plane; between these, the structure's width is the limit


@dataclass(frozen=True, eq=False)
class Solid:
    """`shares` says how much of each voxel a structure fills. `sparse`: slices were filled that had no outline."""

    shares: Volume
    sparse: bool


def solid_of(polygons: list[np.ndarray], image: Grid, exclusive: bool) -> Solid | None:
    """Fill (points, 3) LPS outlines that were drawn on `image`. Return None unless their planes are parallel.

    Args:
        exclusive: the file says that wherever outlines overlap, they cancel.
    """
    if (lattice := _lattice(polygons, image)) is None:
        return None
    grid, axis = lattice
    depth, pixel = grid.spacing[axis], np.delete(grid.spacing, axis)
    indices = [grid.indices(polygon) for polygon in polygons]
    heights, planes = _planes(np.array([part[:, axis].mean() for part in indices]), depth)
    outlines = [np.delete(part, axis, 1) for part in indices]
    width = 2 * np.sqrt(max(area(each * pixel) for each in outlines) / np.pi)
    lower, upper = _slabs(heights, max(2, USUAL_STEP_MM / depth), min(width, WIDEST_STEP_MM) / depth)

    points = np.concatenate(outlines)
    corner = np.floor(points.min(0))
    start = np.insert(corner, axis, np.floor(lower[0] + 0.5))
    grid = grid.window(start, np.insert(np.ceil(points.max(0)) + 1, axis, np.ceil(upper[-1] + 0.5)))
    require_memory(24 * np.prod(grid.shape, dtype=float), "Filling its outlines", "Check their coordinates.")
    shares = np.zeros(grid.shape, np.float32)
    slices = np.moveaxis(shares, axis, 0)
    edges = start[axis] - 0.5 + np.arange(len(slices) + 1)
    for plane, slab in enumerate(zip(lower, upper, strict=True)):
        own = [outlines[index] - corner for index in np.flatnonzero(planes == plane)]
        if exclusive:
            mask = np.logical_xor.reduce([fill(each, slices.shape[1:]) for each in own])
        else:
            mask = fill_plane(own, slices.shape[1:], pixel)
        for index in np.flatnonzero(overlaps := np.diff(edges.clip(*slab))):
            slices[index] += np.float32(overlaps[index]) * mask
    if not shares.any():  # it lies between the centres of the pixels
        shares[*np.round(grid.indices(polygons[0].mean(0))).astype(int)] = 1
    return Solid(Volume(shares, grid), bool((upper - lower).max() > 1.25))


def _lattice(polygons: list[np.ndarray], image: Grid) -> tuple[Grid, int] | None:
    """Return a grid with an axis across the outlines, and that axis. It is the image's, if that has one."""
    centred = np.concatenate([polygon - polygon.mean(0) for polygon in polygons])
    for axis in range(3):
        if abs(centred @ image.axes[axis]).max() < max(FLAT_MM, ON_SLICE * image.spacing[axis] / 2):
            return image, axis
    axes = np.linalg.eigh(centred.T @ centred)[1].T
    depth, pixel = image.spacing_along(axes[0]), image.spacing.min() / 2
    if abs(centred @ axes[0]).max() > max(2 * FLAT_MM, ON_SLICE * depth):
        return None
    # Only a small structure needs pixels finer than the image's.
    pixel = max(pixel, min(2 * pixel, np.ptp(centred @ axes[1]) / 64))
    return replace(image, spacing=np.array([depth, pixel, pixel]), origin=polygons[0].mean(0), axes=axes), 0


def _planes(heights: np.ndarray, depth: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct heights in rising order, and each outline's index among them. Heights count slices."""
    if abs(heights - heights.round()).max() < max(ON_SLICE, min(FLAT_MM / depth, 0.25)):
        return np.unique(heights.round(), return_inverse=True)
    order = np.argsort(heights)
    planes = np.empty(len(heights), int)
    planes[order] = np.cumsum(np.diff(heights[order], prepend=heights.min()) > FLAT_MM / depth)
    return np.bincount(planes, heights) / np.bincount(planes), planes


def _are_steps(gaps: np.ndarray, usual: float, widest: float) -> np.ndarray:
    """Return whether each gap shows how the structure was sampled, which it does by recurring. All count slices.

    A gap up to `usual` or `widest` is a step if its neighbour is nearly as wide, or a third of all gaps are. If it is
    the only one that narrow, it is a step up to `usual`.
    """
    possible = gaps <= max(usual, widest) + 1e-3
    if possible.sum() < 2:
        return gaps <= usual + 1e-3
    alike = possible & (gaps >= gaps[:, None] / 1.5 - 1e-3)  # (gap, other gap)
    beside = np.r_[False, alike.diagonal(-1)] | np.r_[alike.diagonal(1), False]
    recurring = beside | (alike.sum(1) >= max(2, possible.sum() / 3))
    return possible & recurring & (gaps <= 3.5 * np.median(gaps[possible]))


def _slabs(heights: np.ndarray, usual: float, widest: float) -> tuple[np.ndarray, np.ndarray]:
    """Return where each plane's slab begins and ends, in slices.

    A gap is either a step from plane to plane, which the two share, or a break between two parts.
    """
    gaps = np.diff(heights)
    steps = np.where(_are_steps(gaps, usual, widest), gaps, np.nan)
    below, above = np.r_[np.nan, steps], np.r_[steps, np.nan]
    # Where a part ends, it reaches as far outwards as inwards. A plane by itself is at most one slice thick.
    alone = np.nanmin([1, *gaps])
    below, above = (np.where(np.isnan(own), other, own) for own, other in ((below, above), (above, below)))
    return heights - np.nan_to_num(below, nan=alone) / 2, heights + np.nan_to_num(above, nan=alone) / 2
