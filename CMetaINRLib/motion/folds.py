"""Smoothing away small folds."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..measures.jacobian import determinant, displacement_gradient

LEAST_JACOBIAN = 0.08
ROUNDS = 30


def _least_jacobian(displacement: Tensor, spacing: np.ndarray) -> Tensor:
    """At each node, the least over the four cells that meet there in its slice, as linear interpolation sees them."""
    padded, through = (
        functional.pad(displacement, (1, 1, 1, 1), "replicate"),
        displacement_gradient(displacement, spacing, (0,))[:, 0],
    )
    rows, columns = (
        padded[..., 1:-1].diff(dim=2) / float(spacing[1]),
        padded[:, :, 1:-1].diff(dim=3) / float(spacing[2]),
    )
    cells = [
        determinant([through, along_rows, along_columns])
        for along_rows in (rows[:, :, 1:], rows[:, :, :-1])
        for along_columns in (columns[..., 1:], columns[..., :-1])
    ]
    return torch.stack(cells).amin(0)


def remove_folds(displacement: Tensor, spacing: np.ndarray) -> Tensor:
    """Average (3, slices, rows, columns) mm with its neighbours around folds. A large fold outlasts the rounds."""
    result = part = displacement.clone()
    for _ in range(ROUNDS):
        bad = _least_jacobian(part, spacing) < LEAST_JACOBIAN
        if not bad.any():
            break
        where = bad.nonzero()
        box = tuple(
            slice(max(low - 3, 0), high + 4)
            for low, high in zip(where.amin(0).tolist(), where.amax(0).tolist(), strict=True)
        )
        part, bad = part[:, *box], bad[box]
        near = functional.max_pool3d(bad[None].float(), 3, 1, 1)
        mean = functional.avg_pool3d(functional.pad(part[None], (1,) * 6, "replicate"), 3, 1)[0]
        part.lerp_(mean, 0.15 * near + 0.25 * bad)
    return result
