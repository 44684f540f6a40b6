"""ITK transform files."""

import io
from pathlib import Path

import h5py
import numpy as np
import SimpleITK as sitk

from ..arrays import checked_rigid
from ..volume import Field
from .images import quiet_itk
from .reading import reading

FIELD_TYPE = "DisplacementFieldTransform_double_3_3"


def read_rigid(path: Path | str) -> np.ndarray:
    """(4, 4) LPS matrix from on-board points to prior points, from a .tfm, .txt, .mat or .h5 file."""
    path = Path(path)
    with reading(path, "an ITK transform"), quiet_itk():
        transform = sitk.ReadTransform(str(path))
    matrix = np.eye(4)
    matrix[:3] = np.nan
    if transform.GetDimension() == 3 and transform.IsLinear():
        matrix[:3, 3] = transform.TransformPoint((0.0, 0.0, 0.0))
        matrix[:3, :3] = ([transform.TransformPoint(axis) for axis in np.eye(3).tolist()] - matrix[:3, 3]).T
    return checked_rigid(str(path), matrix)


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
