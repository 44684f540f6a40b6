"""The content of an image file, whatever its format."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..grid import Grid, dimensions
from ..memory import require_memory

BYTES_PER_VALUE = 16  # the file's own copy and ours
SKEW = 0.01  # axes that were stored with few decimals are this far from right angles at most
NOTES, INTENT = "ITK_FileNotes", "intent_code"  # ITK's names for two keys
DISPLACEMENT_INTENT, VECTOR_INTENT = "1006", "1007"


@dataclass(frozen=True, eq=False)
class ImageFile:
    """`stack` is (volumes, slices, rows, columns) in the file's type; a volume is a phase, layer or component."""

    stack: np.ndarray
    grid: Grid
    keys: dict[str, str]
    assumptions: tuple[str, ...] = ()


def skew(axes: np.ndarray) -> float:
    """Return how far (3, 3) axes are from being unit vectors at right angles."""
    return float(abs(axes @ axes.T - np.eye(3)).max())


def require_room(path: Path, sizes: Sequence[int]) -> None:
    """Refuse an image that would not fit in memory, given the sizes of all its axes."""
    subject = f"{path}, with {dimensions(sizes)} voxels,"
    require_memory(BYTES_PER_VALUE * math.prod(sizes), subject, "Check its header, or crop the image.")
