"""Arrays with a JSON header, as safetensors, which unlike a pickle can run nothing."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..grid import Grid

Arrays = dict[str, np.ndarray]
Header = dict[str, Any]
GEOMETRY = ("spacing", "origin", "axes")


def write_tensor_file(path: Path | str, kind: str, header: Header, arrays: Arrays) -> None:
    """Write a file that says what `kind` it is."""
    from safetensors.numpy import save  # here, since the panel imports this file and Slicer has no safetensors

    contiguous = {name: np.ascontiguousarray(each) for name, each in arrays.items()}
    Path(path).write_bytes(save(contiguous, {f"cmetainr-{kind}": json.dumps(header)}))


@contextmanager
def tensor_file(path: Path, kind: str, version: int, remedy: str) -> Iterator[tuple[Header, Arrays]]:
    """Yield a file's header and arrays. If the block misses one of them, the file is refused with the `remedy`."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "np") as file:
            header, arrays = json.loads(file.metadata()[f"cmetainr-{kind}"]), file.get_tensors()
        if header["format_version"] > version:
            raise InputError(f"The {kind} {path} was made by a newer cmetainr. Upgrade to use it.")
        yield header, arrays
    except (OSError, SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is not a {kind}. {remedy}") from error


def grid_arrays(grid: Grid, prefix: str = "") -> Arrays:
    """Return all of a grid but its shape."""
    return {prefix + name: getattr(grid, name) for name in GEOMETRY}


def stored_grid(shape: tuple[int, ...], arrays: Arrays, prefix: str = "") -> Grid:
    """Return the grid that `grid_arrays` stored."""
    return Grid(shape, *(arrays[prefix + name] for name in GEOMETRY))
