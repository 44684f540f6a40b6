"""A tracker's calibration. Version 2 added what it may hold of the scan's appearance, all of it optional."""

from pathlib import Path

from ..series import Calibration
from .guard import CALIBRATION
from .reference import packed, unpacked
from .tensor_files import grid_arrays, stored_grid, tensor_file, write_tensor_file

FORMAT_VERSION = 2


def write_calibration(calibration: Calibration, path: Path | str) -> None:
    """Write a calibration. It describes the patient's motion and may show the anatomy, so treat it as patient data."""
    reference, arrays = packed(calibration.reference) if calibration.reference else (None, {})
    for name in ("components", "rigid", "image", "background"):
        if (array := getattr(calibration, name)) is not None:
            arrays[name] = array
    header = {
        "format_version": FORMAT_VERSION,
        "usual_misfit": calibration.usual_misfit,
        "prior": calibration.prior_digest,
        "detail_mismatch_percent": calibration.detail_mismatch_percent,
        "differences": calibration.differences,
        "reference": reference,
    }
    write_tensor_file(path, "calibration", header, arrays | grid_arrays(calibration.lattice))


def read_calibration(path: Path | str) -> Calibration:
    """Read one from its file, or from the folder of the series that made it."""
    path = Path(path, CALIBRATION) if Path(path).is_dir() else Path(path)
    advice = f"Give the {CALIBRATION} of an earlier track."
    with tensor_file(path, "calibration", FORMAT_VERSION, advice) as (header, arrays):
        return Calibration(
            arrays["components"],
            stored_grid(arrays["components"].shape[2:], arrays),
            arrays["rigid"],
            header["usual_misfit"],
            header["prior"],
            header.get("detail_mismatch_percent", 0.0),
            tuple(header.get("differences", ())),
            arrays.get("image"),
            arrays.get("background"),
            unpacked(header["reference"], arrays) if header.get("reference") else None,
        )
