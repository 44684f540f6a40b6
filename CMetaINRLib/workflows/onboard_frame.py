"""The on-board frame of reference, which is never invented."""

from pathlib import Path

from ..errors import InputError
from .saved import Saved


def onboard_frame(saved: Saved, session: Path | str | None) -> str | None:
    """Return the Frame of Reference UID that the scan states, or else that DICOM files of its `session` do."""
    if not session:
        return saved.scan.frame_of_reference
    from ..io.dicom.source import read_session

    stated = read_session(Path(session))
    if stated.patient_id and saved.prior.patient_id not in (None, stated.patient_id):
        raise InputError(f"{session} is of another patient than the prior. Correct --onboard-reference.")
    if saved.scan.frame_of_reference not in (None, stated.frame_of_reference):
        raise InputError(f"{session} has another frame of reference than the scan. Correct --onboard-reference.")
    return stated.frame_of_reference


def require_onboard_frame(saved: Saved, frame: str | None) -> str:
    """Return the on-board frame for a DICOM object, or refuse a scan whose place in it is unknown."""
    if not saved.positioned:
        raise InputError(
            "DICOM export needs the scan's true position, which its file did not give. "
            "Estimate again with --centre and --directions."
        )
    if not frame:
        raise InputError(
            "The on-board frame of reference is unknown, as the scan's header has no frameOfReferenceUID. "
            "Give DICOM images of the on-board session with --onboard-reference DICOM_DIR."
        )
    return frame
