"""Arrays with their place in the patient."""

from dataclasses import dataclass

import numpy as np

from .arguments import require
from .arrays import checked_array
from .grid import Grid, checked_shape
from .identity import ANONYMOUS, Identity


@dataclass(frozen=True, eq=False)
class Volume:
    """This is an image. Its `array` is (slices, rows, columns), real or complex, in the shape of its grid.

    Attributes:
        assumptions: sentences on what the reader had to assume.
    """

    array: np.ndarray
    grid: Grid
    identity: Identity = ANONYMOUS
    assumptions: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require("identity", self.identity, Identity)
        array = checked_array("array", self.array, checked_shape(self.grid), "buifc")
        object.__setattr__(self, "array", np.ascontiguousarray(array))  # torch cannot take a flipped view

    def __repr__(self) -> str:
        return f"Volume({self.array.dtype}, {self.grid})"


@dataclass(frozen=True, eq=False)
class Field:
    """This is a displacement in ITK's sense: on-board point + vector = prior point.

    `vectors` is (slices, rows, columns, 3) in LPS mm, on the on-board grid.
    """

    vectors: np.ndarray
    grid: Grid

    def __post_init__(self) -> None:
        vectors = checked_array("vectors", self.vectors, (*checked_shape(self.grid), 3))
        object.__setattr__(self, "vectors", vectors.copy() if min(vectors.strides) < 0 else vectors)

    def __repr__(self) -> str:
        return f"Field({self.grid})"
