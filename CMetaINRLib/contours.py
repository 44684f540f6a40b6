"""Named structures on a grid."""

from dataclasses import dataclass

import numpy as np

from .arguments import require
from .arrays import checked_array
from .errors import InputError
from .grid import Grid, checked_shape

PALETTE = ((0.9, 0.3, 0.25), (0.3, 0.75, 0.35), (0.3, 0.55, 0.95), (0.95, 0.8, 0.2), (0.8, 0.4, 0.85), (0.2, 0.8, 0.8))


@dataclass(frozen=True)
class Structure:
    """A structure is the voxels of one layer that hold one value. The colour is red, green and blue from 0 to 1."""

    name: str
    value: int
    layer: int = 0
    colour: tuple[float, float, float] = PALETTE[0]


@dataclass(frozen=True, eq=False)
class Contours:
    """Label maps, (layers, slices, rows, columns) of integers. Structures that overlap lie in different layers."""

    layers: np.ndarray
    grid: Grid
    structures: tuple[Structure, ...]

    def __post_init__(self) -> None:
        layers = checked_array("layers", self.layers, ("layers", *checked_shape(self.grid)), "bui")
        object.__setattr__(self, "layers", layers)
        require("structures", self.structures, tuple)
        if not all(isinstance(each, Structure) and 0 <= each.layer < len(layers) for each in self.structures):
            raise InputError(f"Each of `structures` must be a Structure in one of the {len(layers)} layers.")

    def __repr__(self) -> str:
        return f"Contours({len(self.structures)} structures, {self.grid})"

    @classmethod
    def from_label_map(cls, labels: np.ndarray, grid: Grid, names: tuple[str, ...] = ()) -> "Contours":
        """Make one structure per non-zero value of (slices, rows, columns); `names[0]` names value 1."""
        labels = checked_array("labels", labels, checked_shape(grid))
        if labels.dtype.kind not in "ui":  # as masks and nibabel's arrays are
            if (labels % 1 != 0).any():
                raise InputError("`labels` holds fractions. Give a whole number for each structure, and 0 elsewhere.")
            labels = labels.astype(np.int32)
        if names and not 0 <= labels.min() <= labels.max() <= len(names):
            raise InputError(f"`labels` reaches {labels.max()}, with {len(names)} `names`. Name each value from 1.")
        structures = tuple(
            Structure(names[value - 1] if names else f"Label {value}", value, 0, PALETTE[index % len(PALETTE)])
            for index, value in enumerate(np.unique(labels[labels != 0]).tolist())
        )
        return cls(labels[None], grid, structures)

    def mask(self, structure: Structure) -> np.ndarray:
        """Return (slices, rows, columns) booleans."""
        return self.layers[structure.layer] == structure.value
