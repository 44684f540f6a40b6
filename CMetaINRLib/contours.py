"""Named structures on a grid."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .arguments import require
from .arrays import checked_array
from .errors import InputError
from .grid import Grid, checked_shape

PALETTE = ((0.9, 0.3, 0.25), (0.3, 0.75, 0.35), (0.3, 0.55, 0.95), (0.95, 0.8, 0.2), (0.8, 0.4, 0.85), (0.2, 0.8, 0.8))


def distinct(names: Sequence[str]) -> list[str]:
    """Return the names, with each that occurs more than once numbered: "GTV (1)" and "GTV (2)"."""
    counts, seen = Counter(names), Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        while f"{name} ({seen[name]})" in counts:
            seen[name] += 1
        numbered.append(name if counts[name] == 1 else f"{name} ({seen[name]})")
    return numbered


@dataclass(frozen=True)
class Structure:
    """A structure is the voxels of one layer that hold one value.

    Attributes:
        colour: red, green and blue, from 0 to 1.
        interpreted_type: DICOM's term for its role in a plan, such as GTV or ORGAN, if that is known.
    """

    name: str
    value: int
    layer: int = 0
    colour: tuple[float, float, float] = PALETTE[0]
    interpreted_type: str = ""


@dataclass(frozen=True, eq=False)
class Contours:
    """These are label maps, (layers, slices, rows, columns) of integers. Overlapping structures differ in layer.

    Attributes:
        assumptions: sentences on what the reader had to assume or leave out.
    """

    layers: np.ndarray
    grid: Grid
    structures: tuple[Structure, ...]
    assumptions: tuple[str, ...] = ()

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

    def have_voxels(self) -> list[bool]:
        """Return whether each structure has any voxel."""
        values = [set(np.unique(layer[layer != 0]).tolist()) for layer in self.layers]
        return [structure.value in values[structure.layer] for structure in self.structures]

    def named(self, names: Sequence[str]) -> "Contours":
        """Return these contours with other names, one for each structure."""
        pairs = zip(self.structures, names, strict=True)
        return replace(self, structures=tuple(replace(structure, name=name) for structure, name in pairs))

    def with_distinct_names(self) -> "Contours":
        """Return these contours under names that tell them apart, as tables and targets need."""
        return self.named(distinct([structure.name for structure in self.structures]))
