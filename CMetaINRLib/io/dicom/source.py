"""What is kept of a DICOM volume, so that an export can join its patient and study, and point to its slices."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.multival import MultiValue

from ...errors import InputError, flag
from ...grid import Grid
from ...identity import Identity
from .files import read_headers, reading_dicom

# Every exported object has these, even if empty.
PATIENT_AND_STUDY = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyInstanceUID", "StudyDate", "StudyTime"),
    *("ReferringPhysicianName", "StudyID", "AccessionNumber"),
)
IF_STATED = ("IssuerOfPatientID", "StudyDescription")
SERIES = ("PatientPosition", "Laterality", "Modality", "SOPClassUID", "SeriesInstanceUID")


def identity_of(attribute: Callable[[str], Any], grid: Grid, slices: list[tuple[Dataset, int | None]]) -> Identity:
    """Return a volume's identity, given each slice's file and, if that holds several, its frame number.

    `dicom` maps keywords to text in DICOM's own notation, "instances" to the UIDs of the files, "slices" to each
    slice's UID and frame number, and "grid" to the fields of the volume's `Grid`.
    """
    values = {keyword: attribute(keyword) for keyword in PATIENT_AND_STUDY + IF_STATED + SERIES}
    facts: dict[str, Any] = {
        keyword: "\\".join(map(str, value)) if isinstance(value, MultiValue) else str(value)
        for keyword, value in values.items()
        if value is not None
    }
    facts["slices"] = [[str(header.get("SOPInstanceUID", "")), frame] for header, frame in slices]
    facts["instances"] = [*dict.fromkeys(instance for instance, _ in facts["slices"] if instance)]
    facts["grid"] = {name: np.asarray(value).tolist() for name, value in vars(grid).items()}
    return Identity(
        facts.get("PatientID", "").strip() or None, str(attribute("FrameOfReferenceUID") or "") or None, facts
    )


def read_session(path: Path) -> Identity:
    """The patient and frame of reference that all DICOM files in a folder share."""
    with reading_dicom(path):
        found = {
            (str(header.get("PatientID", "")).strip() or None, str(header.FrameOfReferenceUID))
            for header in read_headers(path)
            if header.get("FrameOfReferenceUID")
        }
    if len(found) != 1:
        raise InputError(
            f"{path} holds {len(found)} frames of reference. Give {flag('onboard_reference')} one on-board series."
        )
    return Identity(*found.pop())
