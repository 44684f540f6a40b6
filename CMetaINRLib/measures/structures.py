"""Where structures are, and how they moved."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..contours import Contours
from ..grid import Grid
from ..physics.warping import intensity_at
from ..volume import Field, Volume
from .inverse import inverse_at

MOST_POINTS = 4000


@dataclass(frozen=True)
class Cloud:
    """This is an even sample of a structure's voxels, as (points, 3) LPS mm, and the exact volume and centre."""

    points: np.ndarray
    volume_ml: float
    centre: np.ndarray

    def even_sample(self, count: int) -> np.ndarray:
        """Return exactly (count, 3) of the points, with repeats if there are fewer."""
        return self.points[_spread(count, len(self.points))]


def _spread(count: int, among: int) -> np.ndarray:
    """Indices in a golden-ratio sequence, which cannot fall in step with an image's rows as a fixed stride could."""
    return np.sort(np.arange(count) * 0.6180339887 % 1 * among).astype(int)


def clouds(contours: Contours) -> Iterator[Cloud]:
    """Return one cloud per structure; an empty structure has no points and a centre of NaN."""
    grid, filled = contours.grid, [np.flatnonzero(layer.ravel() != 0) for layer in contours.layers]
    values = [layer.ravel()[where] for layer, where in zip(contours.layers, filled, strict=True)]
    for structure in contours.structures:
        where = filled[structure.layer][values[structure.layer] == structure.value]
        indices = np.array(np.unravel_index(where, grid.shape))
        centre = grid.points(indices.mean(1)) if len(where) else np.full(3, np.nan)
        some = _spread(MOST_POINTS, len(where)) if len(where) > MOST_POINTS else slice(None)
        yield Cloud(grid.points(indices[:, some].T), len(where) * abs(np.linalg.det(grid.steps)) / 1000, centre)


@dataclass(frozen=True)
class Movement:
    """How a structure moved. It is worked out from the field, so it is finer than the voxels of the moved contour.

    Attributes:
        volume_ml: in the prior.
        points: (points, 3) where those of its cloud land that land inside the scan; the rest describes only them.
        jacobian: (points,) on-board volume per prior volume.
        outside: the share that lands outside the scan.
        cut_short: it reaches an edge of the prior beyond which the scan goes on.
        vanished: some of it lands inside the scan, and yet its moved contour is empty.
    """

    volume_ml: float
    points: np.ndarray
    jacobian: np.ndarray
    shift_mm: np.ndarray | None
    outside: float
    cut_short: bool
    vanished: bool


def movement(cloud: Cloud, field: Field, jacobian: Volume, prior: Grid, scan: Grid, drawn: bool) -> Movement:
    """Propagate a structure's cloud from the prior to on-board. `drawn` says that its moved contour has voxels."""
    vectors = inverse_at(field, cloud.points)
    seen = scan.contains(cloud.points + vectors)
    steps = np.vstack([prior.steps, -prior.steps])[:, None]
    cut = (~prior.contains(cloud.points + steps) & scan.contains(cloud.points + vectors + 1.5 * steps)).any(0)
    start, end = cloud.points[seen], (cloud.points + vectors)[seen]
    growth = intensity_at(jacobian, end).astype(float)
    shift = np.average(end, 0, growth.clip(0.01, 10)) - start.mean(0) if seen.any() else None
    outside = float((~seen).sum() / max(len(seen), 1))
    cut_short, vanished = bool(cut.sum() > 0.01 * len(cut)), bool(seen.any() and not drawn)
    return Movement(float(cloud.volume_ml), end, growth, shift, outside, cut_short, vanished)
