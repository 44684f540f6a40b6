"""The rigid part of a field."""

import numpy as np

from ..grid import mapped
from ..volume import Field

WALL_MM = 15.0


def rigid_part(field: Field, tissue: np.ndarray) -> np.ndarray:
    """Return the (4, 4) rigid map that best matches a field on the body's outer wall, which organs' motion spares.

    Args:
        tissue: booleans on the field's grid.
    """
    sides = [
        tissue.cumsum(1),
        tissue.cumsum(2),
        tissue[:, ::-1].cumsum(1)[:, ::-1],
        tissue[..., ::-1].cumsum(2)[..., ::-1],
    ]
    wall = np.argwhere(tissue & (np.min(sides, 0) <= WALL_MM / field.grid.spacing[1]))
    matrix = np.eye(4)
    if len(wall) < 3:
        return matrix
    wall = wall[:: max(len(wall) // 2000, 1)]
    start = field.grid.points(wall)
    end, weights = start + field.vectors[tuple(wall.T)], np.ones(len(wall))
    for _ in range(8):  # Kabsch's fit, reweighted to ignore the parts that do move
        middles = [np.average(points, 0, weights) for points in (start, end)]
        left, _, right = np.linalg.svd((end - middles[1]).T @ ((start - middles[0]) * weights[:, None]))
        matrix[:3, :3] = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
        matrix[:3, 3] = middles[1] - matrix[:3, :3] @ middles[0]
        weights = 1 / (1 + np.square(mapped(matrix, start) - end).sum(1))
    return matrix
