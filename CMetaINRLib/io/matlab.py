"""MATLAB files before version 7.3. SciPy's reader crashes on some damaged ones, so it gets a process of its own.

That process runs this file. It answers with a JSON line and the raw bytes for each array, or with a line that refuses.
"""

import io
import json
import math
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..memory import require_array_room
from .reading import Damage, reading

OCTAVE_TEXT = b"# Created by Octave"
NO_FAULT_OF_THE_FILE = (1, -9)  # exit statuses: Python's own failure, and the system's for want of memory


def read_matlab(path: Path) -> dict[str, np.ndarray]:
    """Read the numeric arrays. A field of a struct is named outer.inner."""
    command, arrays = [sys.executable, "-P", "-m", __name__, str(path)], {}
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    silent = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=silent, stdout=subprocess.PIPE, stderr=silent, env=environment) as reader:
        assert isinstance(reader.stdout, io.BufferedReader)
        for answer in map(json.loads, reader.stdout):
            if "refusal" in answer:
                raise InputError(answer["refusal"])
            arrays[answer["name"]] = values = np.empty(answer["shape"], answer["type"], order="F")
            reader.stdout.readinto(_bytes_of(values))
    if reader.returncode in NO_FAULT_OF_THE_FILE:
        raise RuntimeError("its reader could not finish")
    if reader.returncode:
        raise Damage("its structure breaks MATLAB's format")
    return arrays


def _bytes_of(values: np.ndarray) -> memoryview:
    return values.ravel("F").view(np.uint8).data


def _numeric(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _numeric(f"{name}.{field}", value[field].item())
    elif isinstance(value, np.ndarray) and value.dtype.kind in "iufc":
        yield name, value


def _arrays(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    import scipy.io

    with reading(path, "a MATLAB file"), path.open("rb") as file:
        if file.read(len(OCTAVE_TEXT)) == OCTAVE_TEXT:
            raise InputError(f"{path} is in Octave's text format, which is not supported. Save it with -v7.")
        for name, shape, kind in scipy.io.whosmat(file):
            if kind in ("struct", "double", "single") or "int" in kind:
                values_each = path.stat().st_size // 8 if kind == "struct" else 1
                require_array_room(f"{name} in {path}", math.prod(shape) * values_each)
                yield from _numeric(name, scipy.io.loadmat(file, variable_names=[name])[name])


def _answer(path: Path) -> None:
    try:
        for name, values in _arrays(path):
            print(json.dumps({"name": name, "shape": values.shape, "type": values.dtype.str}), flush=True)
            sys.stdout.buffer.write(_bytes_of(values))
            sys.stdout.buffer.flush()  # or a crash could cut the next line short
    except InputError as error:
        print(json.dumps({"refusal": str(error)}))


if __name__ == "__main__":
    _answer(Path(sys.argv[1]))
