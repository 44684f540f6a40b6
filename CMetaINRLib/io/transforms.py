"""Transform files: ITK's, and rigid ones in DICOM."""

import io
import shutil
import tempfile
from pathlib import Path

import h5py
import numpy as np
import SimpleITK as sitk

from ..arrays import checked_rigid
from ..errors import InputError
from ..volume import Field
from .images import has_suffix, is_dicom, quiet_itk
from .reading import reading

FIELD_TYPE = "DisplacementFieldTransform_double_3_3"
ITK_SUFFIXES = (".tfm", ".txt", ".mat", ".h5", ".hdf5", ".xfm")


def read_rigid(path: Path | str, start: str | None = None, end: str | None = None) -> np.ndarray:
    """Read the (4, 4) LPS matrix from the points of one image to those of another.

    An ITK file must run that way. A DICOM Spatial Registration may run either way.

    Args:
        start, end: the two images' Frame of Reference UIDs, as far as they are known.
    """
    path = Path(path)
    if is_dicom(path):
        return _between(path, start, end)
    with reading(path, "an ITK transform"), quiet_itk():
        if not has_suffix(path, ITK_SUFFIXES):
            raise InputError(f"{path} is not a transform of a known type. Give ITK's .tfm, .mat or .h5, or DICOM.")
        with tempfile.TemporaryDirectory() as folder:  # ITK knows only lower-case suffixes
            transform = sitk.ReadTransform(shutil.copyfile(path, f"{folder}/transform{path.suffix.lower()}"))
    matrix = np.eye(4)
    matrix[:3] = np.nan
    if transform.GetDimension() == 3 and transform.IsLinear():
        matrix[:3, 3] = transform.TransformPoint((0.0, 0.0, 0.0))
        matrix[:3, :3] = ([transform.TransformPoint(axis) for axis in np.eye(3).tolist()] - matrix[:3, 3]).T
    return checked_rigid(str(path), matrix)


def frames_registered(path: Path | str) -> set[str]:
    """Return the Frame of Reference UIDs that a transform file relates; an ITK file names none."""
    from .dicom.rigid_registration import read_frames_of_reference

    return set(read_frames_of_reference(Path(path))) if is_dicom(Path(path)) else set()


def _between(path: Path, start: str | None, end: str | None) -> np.ndarray:
    from .dicom.rigid_registration import read_frames_of_reference

    matrices, known = read_frames_of_reference(path), {frame for frame in (start, end) if frame}
    if not known <= matrices.keys() or (start and start == end):
        raise InputError(
            f"{path} does not register the frames of reference of these two images to each other. "
            "Give the one that does."
        )
    others = matrices.keys() - known
    if len(known) < 2 and not (known and len(others) == 1):
        raise InputError(
            f"The direction of {path} is unknown, as the images do not state their frames of reference. "
            "Give them as DICOM, or give an ITK transform."
        )
    return np.linalg.inv(matrices[end or others.pop()]) @ matrices[start or others.pop()]


def write_transform(field: Field, path: Path | str, description: str) -> None:
    """Write a field as an ITK displacement field transform, in HDF5.

    ITK's own writer cannot close its file on a full disk, and then crashes the process as it ends.
    """
    grid = field.grid
    geometry = [np.array(grid.shape[::-1]), grid.origin, grid.spacing[::-1], grid.axes[::-1].T.ravel()]
    with h5py.File(content := io.BytesIO(), "w") as file:
        file.attrs["description"] = description
        group = file.create_group("TransformGroup/0")
        group.create_dataset("TransformType", data=[FIELD_TYPE], dtype=h5py.string_dtype("ascii"))
        group["TransformFixedParameters"] = np.concatenate(geometry)
        group.create_dataset("TransformParameters", data=field.vectors.ravel(), dtype=np.float64)
    Path(path).write_bytes(content.getbuffer())
