"""A program that turns a MATLAB file before version 7.3 into an npz archive on its standard output."""

import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from ..errors import InputError, one_line
from .arrays import KIND, REFUSED, require_array_room
from .reading import reading

OCTAVE_TEXT = b"# Created by Octave"


def _numeric(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _numeric(f"{name}.{field}", value[field].item())
    elif isinstance(value, np.ndarray) and value.dtype.kind in "iufc":
        yield name, value


def convert(path: Path) -> None:
    """Write each numeric array. A field of a struct is named outer.inner."""
    with reading(path, KIND), path.open("rb") as file, zipfile.ZipFile(sys.stdout.buffer, "w") as archive:
        if file.read(len(OCTAVE_TEXT)) == OCTAVE_TEXT:
            raise InputError(f"{path} is in Octave's text format, which is not supported. Save it with -v7.")
        for name, shape, kind in scipy.io.whosmat(file):
            if kind in ("struct", "double", "single") or "int" in kind:
                require_array_room(path, name, (*shape, path.stat().st_size // 8) if kind == "struct" else shape)
                for member, values in _numeric(name, scipy.io.loadmat(file, variable_names=[name])[name]):
                    with archive.open(f"{member}.npy", "w", force_zip64=True) as stored:
                        np.save(stored, values)


if __name__ == "__main__":
    try:
        convert(Path(sys.argv[1]))
    except InputError as error:
        print(one_line(error), file=sys.stderr)
        sys.exit(REFUSED)
