"""What to compute from which files. Importing this loads nothing heavy."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path

from ..arguments import require
from ..errors import unused
from ..identity import Identity
from ..io.scan_options import AS_STORED, ScanOptions

File = Path | str
FILES = (
    "prior",
    "kspace",
    "onboard_image",
    "reference_scan",
    "labels",
    "initial_transform",
    "distortion",
    "check_labels",
)


@dataclass(frozen=True, kw_only=True)
class Job:
    """This is what `estimate` and `track` share.

    Attributes:
        series: which volume of the prior, if it holds several.
        prior_options: how to read the prior, if it is k-space.
        initial_transform: a rigid ITK transform from on-board to prior, or a rigid DICOM Spatial Registration.
        distortion: a field from raw to true scanner coordinates.
        prior_identity: whose the prior is, if its file no longer says.
        reference_scan: an earlier, well-sampled scan or image from the on-board sequence, or a prepared reference.
        reference_spoke_range: the spokes of it to use, if not all.
        reference_series: which volume of it, if it holds several.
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
    reference_series: int | str | None = None

    def __post_init__(self) -> None:
        for each in fields(self):
            require(each.name, getattr(self, each.name), each.type)

    def files(self) -> dict[str, File]:
        """Return the inputs that are files or folders, by field."""
        return {name: path for name in FILES if (path := getattr(self, name, None))}

    def changed(self, names: Iterable[str], reason: str) -> list[str]:
        """Return a sentence for each of these fields that is not at its default, and has no effect for the `reason`."""
        return [unused(name, reason) for name in names if getattr(self, name) != getattr(type(self), name)]


@dataclass(frozen=True, kw_only=True)
class EstimateJob(Job):
    """This asks for one field.

    Attributes:
        onboard_image: stands in for `kspace`.
        onboard_series: which volume of it, if it holds several.
        onboard_identity: whose that is, if its file no longer says.
        spokes: simulate this many from `onboard_image`, instead of using all of it.
        check_labels: contours drawn on the on-board anatomy.
        check_landmarks: the same points in the prior and on-board.
    """

    onboard_image: File | None = None
    onboard_series: int | str | None = None
    onboard_identity: Identity | None = None
    spokes: int | None = None
    check_labels: File | None = None
    check_landmarks: tuple[File, File] | None = None


@dataclass(frozen=True, kw_only=True)
class TrackJob(Job):
    """This asks for a field for each frame.

    Attributes:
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
