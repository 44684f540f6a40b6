"""Moving points between the prior and the on-board anatomy, without loading torch."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..grid import Grid
from ..volume import Field

POINT_STEPS, POINT_TOLERANCE_MM = 20, 0.05


def values_at(values: np.ndarray, grid: Grid, points: np.ndarray, order: int = 1) -> np.ndarray:
    """(slices, rows, columns) at (..., 3) LPS points; the border continues outside the grid."""
    return ndimage.map_coordinates(values, np.moveaxis(grid.indices(points), -1, 0), order=order, mode="nearest")


def _displaced(field: Field, points: np.ndarray) -> np.ndarray:
    return points + np.stack([values_at(field.vectors[..., axis], field.grid, points) for axis in range(3)], -1)


@dataclass(frozen=True)
class Motion:
    """This is a result as two maps of (..., 3) LPS points. Each gives NaN for a point that the scan did not see."""

    field: Field
    inverse: Field

    def to_prior(self, points: np.ndarray) -> np.ndarray:
        """Where on-board points were in the prior."""
        return np.where(self.field.grid.contains(points)[..., None], _displaced(self.field, points), np.nan)

    def to_onboard(self, points: np.ndarray) -> np.ndarray:
        """Where prior points are on board."""
        moved = _displaced(self.inverse, points).reshape(-1, 3)
        targets, unsettled = points.reshape(-1, 3), np.arange(len(moved))
        # The saved inverse is coarse, so its answer is refined until the field itself leads back to the point.
        for _ in range(POINT_STEPS):
            arrived = _displaced(self.field, moved[unsettled])
            misses = np.linalg.norm(arrived - targets[unsettled], axis=-1) > POINT_TOLERANCE_MM
            unsettled, arrived = unsettled[misses], arrived[misses]
            if not len(unsettled):
                break
            moved[unsettled] += _displaced(self.inverse, targets[unsettled]) - _displaced(self.inverse, arrived)
        moved[~self.field.grid.contains(moved)] = np.nan
        moved[unsettled] = np.nan
        return moved.reshape(points.shape)
