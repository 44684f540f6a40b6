"""Coil sensitivities that the user supplies."""

from pathlib import Path

import numpy as np

from ..errors import InputError, flag
from ..grid import dimensions
from ..scan import Scan
from .arrays import find_variable, is_column_major, read_variables
from .images import IMAGES, has_suffix, read_image_file


def read_coil_maps(name: str, kspace: Path, scan: Scan) -> np.ndarray:
    """(coils, *scan.grid.shape) complex64 from an image file, a file of one array, or a variable of `kspace`.

    An array is (coils, z, y, x) or (x, y, z, coils); axes of length 1 may be left out.
    """
    shape = (len(scan.data), *scan.grid.shape)
    if has_suffix(Path(name), IMAGES):
        file = read_image_file(Path(name))
        if scan.positioned and not np.allclose(file.grid.corners, scan.grid.corners, atol=0.1):
            raise InputError(f"The coil maps in {name} do not lie on the scan's grid. Resample them onto it.")
        maps = file.stack
    else:
        variable = find_variable(
            name, kspace, {} if Path(name).is_file() else read_variables(kspace), flag("coil_maps")
        )
        maps = variable.load()
        orders = (maps.T, maps) if is_column_major(variable.path) else (maps, maps.T)
        maps = next((order for order in orders if _long(order.shape) == _long(shape)), maps)
    if _long(maps.shape) != _long(shape):
        raise InputError(
            f"The coil maps are {dimensions(maps.shape)}, but the scan needs {dimensions(shape)} (coils, z, y, x) "
            f"or the reverse. Correct {flag('coil_maps')}, or leave it out to have them estimated."
        )
    if not (np.isfinite(maps).all() and maps.any()):
        raise InputError(f"The coil maps are blank or hold NaN. Leave {flag('coil_maps')} out to have them estimated.")
    return np.ascontiguousarray(maps.reshape(shape), np.complex64)


def _long(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]
