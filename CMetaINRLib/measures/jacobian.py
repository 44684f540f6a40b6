"""Local volume change and strain of a displacement."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..volume import Field


def displacement_gradient(displacement: Tensor, spacing: np.ndarray, axes: tuple[int, ...] = (0, 1, 2)) -> Tensor:
    """(components, axes, slices, rows, columns) central differences of (components, slices, rows, columns) mm."""
    along = [
        torch.gradient(displacement, spacing=float(spacing[axis]), dim=axis + 1)[0]
        if displacement.shape[axis + 1] > 1
        else torch.zeros_like(displacement)
        for axis in axes
    ]
    return torch.stack(along, 1)


def determinant(gradient: Tensor | Sequence[Tensor]) -> Tensor:
    """det(I + gradient) for a (3, 3, ...) gradient: prior volume per on-board volume. Zero or less is a fold."""
    (a, b, c), (d, e, f), (g, h, i) = (row.unbind() for row in gradient)
    a, e, i = a + 1, e + 1, i + 1
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


def field_determinant(field: Field) -> Tensor:
    """Return (slices, rows, columns) the `determinant` of an LPS field."""
    along_axes = torch.from_numpy((field.vectors @ np.linalg.inv(field.grid.axes)).astype(np.float32)).movedim(-1, 0)
    return determinant(displacement_gradient(along_axes, field.grid.spacing))
