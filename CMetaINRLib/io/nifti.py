"""The two things that ITK gets wrong in NIfTI."""

from pathlib import Path

import nibabel
import numpy as np
from nibabel.openers import Opener

from ..volume import Field

LPS_TO_RAS = np.array([-1, -1, 1], np.float32)


def read_nifti_values(path: Path) -> np.ndarray:
    """The voxels, slowest axis first. ITK would silently turn NaN, and the rest of a short file, into zeros."""
    return np.asarray(nibabel.Nifti1Image.from_filename(path, mmap=False).dataobj).T


def write_nifti_field(field: Field, path: Path, description: str) -> None:
    """Write RAS vectors under the intent "displacement vector", which Slicer expects and SimpleITK cannot write."""
    affine = np.eye(4)
    affine[:3] = (np.vstack([field.grid.steps[::-1], field.grid.origin]) * LPS_TO_RAS).T
    image = nibabel.Nifti1Image((field.vectors * LPS_TO_RAS).transpose(2, 1, 0, 3)[:, :, :, None], affine)
    image.set_qform(affine, "scanner")
    image.set_sform(affine, "scanner")
    image.header.set_intent("displacement vector")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description
    # Deflating would save a tenth of a field's size, and take ten times as long as the rest of an export.
    with Opener(str(path), "wb", **{"compresslevel": 0} if path.suffix.lower() == ".gz" else {}) as file:
        image.to_stream(file.fobj)
