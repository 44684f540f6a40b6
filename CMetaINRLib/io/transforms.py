"""ITK transform files."""

from pathlib import Path

import h5py
import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..volume import Field
from .images import itk_writing, quiet_itk, to_image
from .reading import reading


def read_rigid(path: Path | str) -> np.ndarray:
    """(4, 4) LPS matrix from on-board points to prior points, from a .tfm, .txt, .mat or .h5 file."""
    path = Path(path)
    with reading(path, "an ITK transform"), quiet_itk():
        transform = sitk.ReadTransform(str(path))
    if transform.GetDimension() == 3 and transform.IsLinear():
        shift = np.array(transform.TransformPoint((0.0, 0.0, 0.0)))
        rotation = (np.array([transform.TransformPoint(axis) for axis in np.eye(3).tolist()]) - shift).T
        if np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3) and np.linalg.det(rotation) > 0:
            return np.vstack([np.column_stack([rotation, shift]), [0, 0, 0, 1]])
    raise InputError(f"{path} is not a rigid 3D transform. Give one that only rotates and shifts.")


def write_transform(field: Field, path: Path | str, description: str) -> None:
    """Write a field as an ITK displacement field transform, in HDF5."""
    transform = sitk.DisplacementFieldTransform(to_image(field.vectors.astype(np.float64), field.grid))
    with itk_writing(path):
        sitk.WriteTransform(transform, str(path))
    with itk_writing(path), h5py.File(path, "r+") as file:
        file.attrs["description"] = description
