"""What tracking gives, and what it learns first."""

from dataclasses import dataclass

import numpy as np

from .arguments import require_within
from .errors import InputError, flag
from .grid import Grid
from .reference import Reference
from .verdict import Verdict
from .volume import Field

FRAME_SECONDS = (0.001, 3600.0)


def check_settings(calibration_frames: int, margin: float, latency: float, frame_seconds: float | None) -> None:
    """Refuse numbers with which no series could be tracked."""
    require_within("calibration_frames", calibration_frames, 1, 10**6)
    require_within("margin", margin, 0.01, 1000)
    require_within("latency", latency, 0, 10)
    if frame_seconds is not None:
        require_within("frame_seconds", frame_seconds, *FRAME_SECONDS)


def refuse_beside_calibration(**inputs: object) -> None:
    """Refuse any input that a saved calibration has settled."""
    if given := next((name for name, value in inputs.items() if value is not None), None):
        raise InputError(
            f"A calibration keeps the reference and alignment that it was made with. Leave {flag(given)} out."
        )


@dataclass(frozen=True, eq=False)
class Calibration:
    """How one patient moves, in one scan geometry.

    Attributes:
        components: (rank, 3, *lattice.shape) mm along the lattice's axes, in order of importance.
        rigid: (4, 4) on-board to prior LPS points; the components act before it.
        usual_misfit: what the calibration frames left unexplained, as a share of the signal.
        prior_digest: a hash of the prior, which the components belong to.
        detail_mismatch_percent: how far the warped prior's fine detail was from that of the calibration frames.
        differences: sentences on how their appearance differed.
        image, background: if it did, the complex anatomy that they showed, within the prior's edges and beyond.
        reference: what the frames were matched to, if not to the prior itself.
    """

    components: np.ndarray
    lattice: Grid
    rigid: np.ndarray
    usual_misfit: float
    prior_digest: str
    detail_mismatch_percent: float = 0.0
    differences: tuple[str, ...] = ()
    image: np.ndarray | None = None
    background: np.ndarray | None = None
    reference: Reference | None = None


@dataclass(frozen=True, eq=False)
class Frame:
    """This is the answer for one frame.

    Attributes:
        time: seconds from the start of the series to the middle of the frame's acquisition.
        field: on a coarse grid.
        shifts_mm: of each structure's centre from the prior, towards left, posterior and superior.
        predicted_shift_mm: the target's, `latency` after `time`; None without a target.
        inside: whether that lies within the margin. Never true of a frame that is late or not accepted.
        seconds: from the frame's last readout being in memory to this answer.
        late: the answer took longer than a frame takes to acquire, as it does during calibration.
    """

    index: int
    time: float
    field: Field
    shifts_mm: dict[str, list[float]]
    predicted_shift_mm: list[float] | None
    inside: bool | None
    verdict: Verdict
    reasons: list[str]
    misfit_percent: float
    seconds: float
    late: bool
    calibration: bool
