"""K-space from a file of any supported format."""

from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from ..arguments import checks_arguments
from ..errors import InputError
from ..scan import Scan
from .arrays import with_suffix
from .mrd import mrd_groups, read_mrd
from .reading import reading
from .scan_options import AS_STORED, ScanOptions

__all__ = ["ScanOptions", "is_kspace", "read_scan"]

HDF5 = (".mrd", ".ismrmrd", ".h5", ".hdf5")
SUFFIXES = (*HDF5, ".cfl", ".hdr", ".mat", ".npz", ".npy", ".dat")


def is_kspace(path: Path | str) -> bool:
    """Whether the name is that of a k-space file."""
    return Path(path).suffix.lower() in SUFFIXES and not Path(path).is_dir()


@checks_arguments
def read_scan(path: Path | str, options: ScanOptions = AS_STORED, allow_unknown_size: bool = False) -> Scan:
    """ISMRMRD, BART cfl, MATLAB, NumPy or plain HDF5. Without `options.frame`, every frame is read.

    Args:
        allow_unknown_size: for a preview, give a file that has no header voxels of 1 mm.
    """
    path = Path(path)
    # Values that overflow are refused as infinite, so NumPy need not warn of them too.
    with reading(path, "k-space"), np.errstate(all="ignore"):
        if path.suffix.lower() == ".dat":
            raise InputError(f"{path} looks like Siemens twix. Convert it with siemens_to_ismrmrd first.")
        if path.suffix.lower() == ".hdr" and with_suffix(path, ".img").exists():
            raise InputError(
                f"{path} heads an Analyze or NIfTI pair, which is not supported. Convert it to .nii or NRRD."
            )
        if _is_mrd(path):
            scan = read_mrd(path, options)
        elif is_kspace(path):
            from .research import read_research_scan

            scan = read_research_scan(path, options, allow_unknown_size)
        else:
            raise InputError(f"{path} is not k-space of a known type. Give ISMRMRD, BART .cfl, .mat, .npz or HDF5.")
    if options.coil_maps:
        from .coil_maps import read_coil_maps

        scan = replace(scan, coil_maps=read_coil_maps(options.coil_maps, path, scan))
    return scan


def _is_mrd(path: Path) -> bool:
    if path.suffix.lower() not in HDF5 and not h5py.is_hdf5(path):
        return False
    with h5py.File(path, "r") as file:
        return bool(mrd_groups(file))
