"""What is kept of a DICOM prior, so that an export can join its patient and study."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydicom import Dataset
from pydicom.multival import MultiValue

from ...errors import InputError, flag
from ...identity import Identity
from .files import read_headers, reading_dicom

# Every exported object has these, even if empty.
PATIENT_AND_STUDY = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyInstanceUID", "StudyDate", "StudyTime"),
    *("ReferringPhysicianName", "StudyID", "AccessionNumber"),
)
IF_STATED = ("IssuerOfPatientID", "StudyDescription")
SERIES = ("PatientPosition", "Laterality", "Modality", "SOPClassUID", "SeriesInstanceUID")


def identity_of(attribute: Callable[[str], Any], headers: list[Dataset]) -> Identity:
    """`dicom` maps keywords to text in DICOM's own notation, and "instances" to the UIDs of the files."""
    values = {keyword: attribute(keyword) for keyword in PATIENT_AND_STUDY + IF_STATED + SERIES}
    facts: dict[str, Any] = {
        keyword: "\\".join(map(str, value)) if isinstance(value, MultiValue) else str(value)
        for keyword, value in values.items()
        if value is not None
    }
    facts["instances"] = [str(header.SOPInstanceUID) for header in headers if header.get("SOPInstanceUID")]
    return Identity(
        facts.get("PatientID", "").strip() or None, str(attribute("FrameOfReferenceUID") or "") or None, facts
    )


def read_reference(path: Path) -> Identity:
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
