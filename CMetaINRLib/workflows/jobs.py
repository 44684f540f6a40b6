"""What to compute from which files. Importing this loads nothing heavy."""

from dataclasses import dataclass, fields
from pathlib import Path

from ..arguments import require
from ..identity import Identity
from ..io.scan_options import AS_STORED, ScanOptions

File = Path | str


@dataclass(frozen=True, kw_only=True)
class Job:
    """What `estimate` and `track` share.

    Attributes:
        series: which volume of the prior, if it holds several.
        prior_options: how to read the prior, if it is k-space.
        initial_transform: a rigid ITK transform from on-board to prior.
        distortion: a field from raw to true scanner coordinates.
        prior_identity: whose the prior is, if its file no longer says.
        reference_scan: an earlier, well-sampled scan or image from the on-board sequence, or a prepared reference.
        reference_spoke_range: the spokes of it to use, if not all.
    """

    prior: File
    output: File
    kspace: File | None = None
    labels: File | None = None
    model: File = "general"
    preset: str = "default"
    device: str = "auto"
    scan_options: ScanOptions = AS_STORED
    series: int | str | None = None
    prior_options: ScanOptions = AS_STORED
    initial_transform: File | None = None
    distortion: File | None = None
    prior_identity: Identity | None = None
    reference_scan: File | None = None
    reference_spoke_range: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        for each in fields(self):
            require(each.name, getattr(self, each.name), each.type)


@dataclass(frozen=True, kw_only=True)
class EstimateJob(Job):
    """Attributes:
    onboard_image: stands in for `kspace`.
    onboard_identity: whose that is, if its file no longer says.
    spokes: simulate this many from `onboard_image`, instead of using all of it.
    check_labels: contours drawn on the on-board anatomy.
    check_landmarks: the same points in the prior and on-board.
    """

    onboard_image: File | None = None
    onboard_identity: Identity | None = None
    spokes: int | None = None
    check_labels: File | None = None
    check_landmarks: tuple[File, File] | None = None


@dataclass(frozen=True, kw_only=True)
class TrackJob(Job):
    """Attributes:
    calibration_frames: the first frames, which are fitted together to learn the patient's motion.
    calibration: one that an earlier run saved, to use instead.
    target: the name of the structure that is compared with the `margin`, in mm from its place in the prior.
    latency: seconds ahead of the middle of a frame at which the target is judged.
    frame_seconds: how long a frame takes to acquire, if the scan does not say.
    listen: a port on which to take an ISMRMRD stream, instead of `kspace`; 0 picks a free one.
    """

    calibration_frames: int = 24
    calibration: File | None = None
    target: str | None = None
    margin: float = 5.0
    latency: float = 0.4
    frame_seconds: float | None = None
    listen: int | None = None
    host: str = "127.0.0.1"
