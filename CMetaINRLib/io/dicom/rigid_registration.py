"""Reading a rigid Spatial Registration."""

from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from ...arrays import checked_rigid
from ...errors import InputError
from .files import read_header, reading_dicom


def read_frames_of_reference(path: Path) -> dict[str, np.ndarray]:
    """Return, for each Frame of Reference UID, the (4, 4) map from its LPS points to those of the registered one."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the file of the registration.")
    with reading_dicom(path):
        dataset = read_header(path)
        if dataset.SOPClassUID != uid.SpatialRegistrationStorage:
            raise InputError(f"{path} is DICOM {dataset.SOPClassUID.name}. Give a rigid Spatial Registration.")
        registered = str(dataset.FrameOfReferenceUID)
        matrices = {registered: np.eye(4)}
        for item in dataset.RegistrationSequence:
            frame, matrix = str(item.get("FrameOfReferenceUID") or ""), _matrix(path, item)
            if frame not in ("", registered):
                matrices[frame] = matrix
            elif not np.allclose(matrix, np.eye(4), atol=1e-4):
                raise InputError(
                    f"{path} moves images that have no frame of reference of their own, so its direction is unknown. "
                    "Give it as an ITK transform."
                )
    return matrices


def _matrix(path: Path, item: Dataset) -> np.ndarray:
    product = np.eye(4)
    for part in item.MatrixRegistrationSequence[0].MatrixSequence:  # the first acts first
        product = np.reshape(np.array(part.FrameOfReferenceTransformationMatrix, float), (4, 4)) @ product
    return checked_rigid(str(path), product)
