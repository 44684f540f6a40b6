"""Named arrays in MATLAB, NumPy, BART and plain HDF5 files, each with the axes that its writer saw."""

import math
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import h5py
import numpy as np

from ..errors import InputError
from ..grid import dimensions
from ..memory import require_array_room
from .matlab import read_matlab
from .reading import Damage, reading

BART, MATLAB = (".cfl", ".hdr"), (".mat",)
KIND = "a file of arrays"


@dataclass(frozen=True)
class Variable:
    """An array that is not read until it is needed."""

    path: Path
    name: str
    shape: tuple[int, ...]
    loader: Callable[[], np.ndarray]

    def __str__(self) -> str:
        return f"{self.name} ({dimensions(self.shape)})"

    def load(self) -> np.ndarray:
        """The values, if they fit in memory."""
        require_array_room(f"{self} in {self.path}", math.prod(self.shape))
        with reading(self.path, KIND):
            return self.loader()


def with_suffix(path: Path, suffix: str) -> Path:
    """Return the path of a file's partner, whose suffix is in the same case."""
    return path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)


def is_column_major(path: Path) -> bool:
    """Whether the file's writer counts the fastest axis first."""
    return path.suffix.lower() in BART + MATLAB


def read_variables(path: Path) -> dict[str, Variable]:
    """The numeric arrays of a file. A field of a struct or group is named outer.inner."""
    suffix = path.suffix.lower()
    with reading(path, KIND):
        if suffix in BART:
            found = [_bart(path)]
        elif suffix == ".npy":
            found = [_npy(path)]
        elif suffix == ".npz":
            found = list(_npz(path))
        else:
            found = list(_matlab(path) if suffix in MATLAB and not h5py.is_hdf5(path) else _hdf5(path))
    return {variable.name: variable for variable in found}


def find_variable(name: str, path: Path, variables: dict[str, Variable], option: str) -> Variable:
    """What the user named: one of the `variables` of `path`, or another file that holds a single array."""
    if name in variables:
        return variables[name]
    for other in (Path(name), path.parent / name, Path(f"{name}.cfl"), path.parent / f"{name}.cfl"):
        if other.is_file():
            inside = read_variables(other)
            if len(inside) != 1:
                raise InputError(f"{other} holds {listing(inside)}. Give {option} a file of one array.")
            return next(iter(inside.values()))
    raise InputError(f"'{name}' is neither a file nor in {path}, which holds {listing(variables)}. Correct {option}.")


def listing(variables: dict[str, Variable]) -> str:
    """Names and shapes, for a message."""
    return ", ".join(map(str, list(variables.values())[:20])) or "no numeric arrays"


def _bart(path: Path) -> Variable:
    values, header = with_suffix(path, ".cfl"), with_suffix(path, ".hdr")
    if not (values.is_file() and header.is_file()):
        raise InputError(f"{path} is half of a BART pair. Keep {values.name} and {header.name} in one folder.")
    lines = [line.strip() for line in header.read_text(encoding="utf-8", errors="replace").splitlines()]
    sizes = [int(size) for size in lines[lines.index("# Dimensions") + 1].split()]
    while len(sizes) > 1 and sizes[-1] == 1:
        sizes.pop()
    if 8 * math.prod(sizes) != values.stat().st_size:
        raise Damage(f"its header claims {dimensions(sizes)} values, in {values.stat().st_size:,} bytes")
    return Variable(values, path.stem, tuple(sizes), lambda: np.fromfile(values, "<c8").reshape(sizes, order="F"))


def _numpy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    first_version = np.lib.format.read_magic(file) == (1, 0)
    return (np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0)(file)


def _npy(path: Path) -> Variable:
    with path.open("rb") as file:
        shape, _, dtype = _numpy_header(file)
    if dtype.hasobject:
        raise InputError(f"{path} holds pickled objects, which are never loaded. Save plain arrays with numpy.savez.")
    return Variable(path, path.stem, shape, partial(np.load, path, allow_pickle=False))


def _npz(path: Path) -> Iterator[Variable]:
    def load(member: str) -> np.ndarray:
        with np.load(path, allow_pickle=False) as archive:
            return archive[member]

    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as file:
                shape, _, dtype = _numpy_header(file)
            if dtype.kind in "iufc":
                yield Variable(path, member.removesuffix(".npy"), shape, partial(load, member))


def _matlab(path: Path) -> Iterator[Variable]:
    for name, values in read_matlab(path).items():
        yield Variable(path, name, values.shape, values.view)


def _hdf5(path: Path) -> Iterator[Variable]:
    order = -1 if is_column_major(path) else 1  # MATLAB 7.3 stores its axes reversed

    def load(name: str) -> np.ndarray:
        with h5py.File(path, "r") as file:
            values = np.asarray(file[name][()])
        return (values["real"] + 1j * values["imag"] if values.dtype.names else values).transpose(
            range(values.ndim)[::order]
        )

    with h5py.File(path, "r") as file:
        names: list[str] = []
        file.visit(names.append)
        for name in names:
            item = file[name]
            numeric = isinstance(item, h5py.Dataset) and (
                item.dtype.kind in "iufc" or item.dtype.names == ("real", "imag")
            )
            if numeric and item.shape and not name.startswith("#") and item.attrs.get("MATLAB_class") != b"char":
                yield Variable(path, name.replace("/", "."), item.shape[::order], partial(load, name))
