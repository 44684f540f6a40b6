"""Tracking a file or a live stream into a series folder."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arguments import checks_arguments
from ..errors import Cancelled, InputError
from ..io.calibration import read_calibration
from ..io.kspace import read_scan
from ..progress import CancelCallback, Monitor, ProgressCallback
from ..series import Frame
from .jobs import TrackJob
from .live import Arrival, Receiver, connections, log
from .prior_side import given, read_prior_side
from .reference import reference_of

if TYPE_CHECKING:
    from ..pipelines.track import Tracker

FrameCallback = Callable[[Frame], object]
SETTINGS = ("calibration_frames", "target", "margin", "latency", "frame_seconds", "model", "preset", "device")


@checks_arguments
def track_files(
    job: TrackJob,
    progress: ProgressCallback | None = None,
    cancelled: CancelCallback | None = None,
    on_frame: FrameCallback | None = None,
    on_listening: Callable[[int], object] | None = None,
) -> dict[str, Any]:
    """Track `job.kspace` and return the report.

    With `job.listen`, track one stream after another until cancelled; each keeps what it computed, however it ends.
    """
    if (job.kspace is None) == (job.listen is None):
        raise InputError("Give either --kspace or --listen.")
    monitor = Monitor(progress, cancelled)
    monitor(0, "Reading")
    side, calibration = read_prior_side(job), read_calibration(job.calibration) if job.calibration else None
    scan = read_scan(job.kspace, job.scan_options) if job.kspace else None
    reference = reference_of(job, side, monitor.part(0, 0))
    from ..pipelines.track import Tracker

    def new_tracker() -> Tracker:
        settings = {name: getattr(job, name) for name in SETTINGS}
        return Tracker(
            side.prior,
            side.contours,
            reference=reference,
            calibration=calibration,
            initial_transform=side.initial_transform,
            distortion=side.distortion,
            **settings,
        )

    tracker = new_tracker()
    if scan is not None:
        frames = np.zeros(scan.data.shape[1], int) if scan.frames is None else scan.frames
        numbers = np.unique(frames)
        arrivals = ((scan.select(frames == each), int(each - numbers[0]), None) for each in numbers)
        return _record(job, tracker, arrivals, int(numbers[-1] - numbers[0]) + 1, monitor, on_frame)

    def poll() -> None:
        Monitor(cancelled=cancelled)(0, "")

    with closing(connections(job.host, job.listen or 0, on_listening, poll)) as served:  # type: ignore[type-var]
        for connection in served:
            receiver = Receiver(connection, job.scan_options, tracker.frames_wanted)
            stop = _serve(job, tracker, receiver, receiver.frames(poll), monitor, on_frame)
            if stop is not None:
                raise stop
            tracker = new_tracker()
    raise AssertionError("a server stops only when cancelled")


def _serve(
    job: TrackJob,
    tracker: "Tracker",
    receiver: Receiver,
    arrivals: Iterator[Arrival],
    monitor: Monitor,
    on_frame: FrameCallback | None,
) -> BaseException | None:
    """One connection. Returns the request to stop, if one came."""
    endings: list[BaseException] = []
    try:
        if (first := next(arrivals, None)) is not None:
            report = _record(job, tracker, itertools.chain([first], arrivals), None, monitor, on_frame, endings)
            log.info("Saved %d frames in %s.", len(report["frames"]), job.output)
    except InputError as error:
        endings.append(error)
    if reason := next((str(each) for each in endings if isinstance(each, InputError)), receiver.ending):
        log.warning("Connection ended: %s", reason)
    return next((each for each in endings if not isinstance(each, InputError)), None)


def _record(
    job: TrackJob,
    tracker: "Tracker",
    arrivals: Iterable[Arrival],
    count: int | None,
    monitor: Monitor,
    on_frame: FrameCallback | None,
    endings: list[BaseException] | None = None,
) -> dict[str, Any]:
    """Track and save. Given `endings`, an error or a stop after the first answer goes there, and loses nothing."""
    from ..pipelines.estimate import provenance_of
    from .series_folder import series_folder

    facts = {"target": job.target, "margin_mm": job.margin, "latency_s": job.latency}
    facts["provenance"] = provenance_of(job.model, job.preset, job.device) | given(job)  # type: ignore[assignment]
    with series_folder(Path(job.output), facts) as writer:

        def keep(answers: list[Frame]) -> None:
            for answer in answers:
                if on_frame:
                    on_frame(answer)
                writer.add(answer)

        try:
            for frame, index, arrived in arrivals:
                writer.facts |= {"simulated": frame.simulated, "assumptions": [*frame.assumptions]}
                keep(tracker.add(frame, index, arrived, monitor.part(0, 0.6)))
                if not tracker.frames_wanted:
                    monitor(0.6 + 0.4 * (index + 1) / count if count else 1, f"Frame {index}")
            keep(tracker.finish(monitor.part(0, 0.6)))
        except (InputError, Cancelled, KeyboardInterrupt) as ending:
            if endings is None or not writer.frames:
                raise
            endings.append(ending)
        answered = {frame["index"] for frame in writer.frames}
        writer.facts |= {
            "frame_seconds": tracker.frame_seconds,
            "skipped_frames": sorted({*range(max(answered))} - answered),
        }
        writer.calibration = tracker.calibration
    return writer.report()
