"""The frames of reference of a saved result, which are never invented, and of the data that it is applied to."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..io.transforms import frames_registered, read_rigid
from .jobs import File
from .saved import Saved


def onboard_frame(saved: Saved, session: File | None) -> str | None:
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


@dataclass(frozen=True)
class Side:
    """This is the prior or the on-board anatomy, with its Frame of Reference UID and the other's, if they are known."""

    name: str
    frame: str | None
    other_frame: str | None

    def is_foreign(self, frame: str | None) -> bool:
        """Whether data in this frame of reference are known to lie elsewhere."""
        return frame not in (None, self.frame) and bool(self.frame or frame == self.other_frame)

    def map_to(self, path: File, frame: str | None, transform: File | None) -> np.ndarray:
        """Return the (4, 4) LPS map from this anatomy to the data in `path`, or refuse data that lie elsewhere."""
        related = frames_registered(transform) if transform else set()
        leads_to_other = self.other_frame in related and self.frame not in related
        if self.other_frame not in (None, self.frame) and (frame == self.other_frame or leads_to_other):
            unknown = self.name == "on-board" and not self.frame
            raise InputError(
                f"{path} is not in the {self.name} frame of reference but in the other, so --to is the wrong way round."
                + " If both share one, show it with --onboard-reference." * unknown
            )
        if transform:
            return read_rigid(transform, self.frame, frame)
        if self.is_foreign(frame):
            raise InputError(
                f"{path} is not in the {self.name} frame of reference. Give its registration as --initial-transform."
            )
        return np.eye(4)


def sides(saved: Saved, to: str, session: File | None) -> tuple[Side, Side]:
    """Return the anatomy that data start on, and the one that they end on."""
    frames = saved.prior.frame_of_reference, onboard_frame(saved, session)
    prior, onboard = Side("prior", *frames), Side("on-board", *frames[::-1])
    return (prior, onboard) if to == "onboard" else (onboard, prior)
