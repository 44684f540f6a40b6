"""Tracking a file or a live stream into a series folder."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arguments import checks_arguments
from ..errors import Cancelled, IncompleteFrame, InputError, flag, one_line
from ..identity import ANONYMOUS
from ..io.calibration import read_calibration
from ..io.guard import Guard
from ..io.kspace import read_scan
from ..progress import CancelCallback, Monitor, ProgressCallback
from ..series import Calibration, Frame, check_settings, refuse_beside_calibration
from .jobs import TrackJob
from .live import Arrival, Receiver, connections, log
from .prior_side import PriorSide, given, guard_of, read_prior_side
from .reference import with_reference

if TYPE_CHECKING:
    from ..pipelines.track import Tracker

FrameCallback = Callable[[Frame], object]
SETTINGS = ("calibration_frames", "target", "margin", "latency", "frame_seconds", "model", "preset", "device")
STOPS = (Cancelled, KeyboardInterrupt)


@dataclass(frozen=True)
class _Run:
    """This is what every series of one job shares."""

    job: TrackJob
    guard: Guard
    side: PriorSide
    calibration: Calibration | None
    monitor: Monitor
    on_frame: FrameCallback | None

    def new_tracker(self) -> "Tracker":
        from ..pipelines.track import Tracker

        return Tracker(
            self.side.prior,
            self.side.contours,
            reference=self.side.reference,
            calibration=self.calibration,
            initial_transform=self.side.initial_transform,
            distortion=self.side.distortion,
            **{name: getattr(self.job, name) for name in SETTINGS},
        )


@checks_arguments
def track_files(
    job: TrackJob,
    progress: ProgressCallback | None = None,
    cancelled: CancelCallback | None = None,
    on_frame: FrameCallback | None = None,
    on_listening: Callable[[int], object] | None = None,
) -> dict[str, Any]:
    """Track `job.kspace` and return the report. If a bad frame or a full disk ends it, the earlier frames are saved.

    With `job.listen`, track one stream after another until cancelled; each keeps what it computed, however it ends.
    """
    unused, monitor = _check(job), Monitor(progress, cancelled)
    monitor(0, "Reading")
    guard, calibration = guard_of(job), read_calibration(job.calibration) if job.calibration else None
    scan = read_scan(job.kspace, job.scan_options) if job.kspace else None
    side = with_reference(job, read_prior_side(job, scan.identity if scan else ANONYMOUS), monitor.part(0, 0))
    run = _Run(job, guard, replace(side, assumptions=side.assumptions + unused), calibration, monitor, on_frame)
    tracker = run.new_tracker()
    if scan is not None:
        frames = np.zeros(scan.data.shape[1], int) if scan.frames is None else scan.frames
        numbers = np.unique(frames)
        arrivals = ((scan.select(frames == each), int(each - numbers[0]), None) for each in numbers)
        report, ending = _record(run, tracker, arrivals, int(numbers[-1] - numbers[0]) + 1)
        if ending is not None:
            raise ending
        return report

    def poll() -> None:
        Monitor(cancelled=cancelled)(0, "")

    with closing(connections(job.host, job.listen or 0, on_listening, poll)) as served:  # type: ignore[type-var]
        for connection in served:
            receiver = Receiver(connection, job.scan_options, tracker.frames_wanted)
            _serve(run, tracker, receiver, receiver.frames(poll))
            tracker = run.new_tracker()
    raise AssertionError("a server stops only when cancelled")


def _check(job: TrackJob) -> list[str]:
    """Refuse options that cannot be honoured, and return a sentence for each that has nothing to act on."""
    if (job.kspace is None) == (job.listen is None):
        raise InputError("Give either --kspace or --listen.")
    check_settings(job.calibration_frames, job.margin, job.latency, job.frame_seconds)
    unused = [] if job.target else job.changed(["margin", "latency"], "there is no --target")
    if job.calibration:
        refuse_beside_calibration(reference_scan=job.reference_scan, initial_transform=job.initial_transform)
        unused += job.changed(["calibration_frames", "preset", "model"], "the calibration is given")
    if job.kspace:
        return unused + job.changed(["host"], "there is no --listen")
    for name in ("coil_maps", "frame", "group"):
        if getattr(job.scan_options, name) is not None:
            raise InputError(f"{flag(name)} applies to a file, not to a stream. Leave it out with --listen.")
    return unused


def _serve(run: _Run, tracker: "Tracker", receiver: Receiver, arrivals: Iterator[Arrival]) -> None:
    """Track one connection. Bad data ends only that."""
    try:
        if (first := next(arrivals, None)) is not None:
            report, ending = _record(run, tracker, itertools.chain([first], arrivals), None)
            log.info("Saved %d frames in %s.", len(report["frames"]), run.job.output)
            if report["assumptions"]:
                log.info("Assumed: %s", " ".join(report["assumptions"]))
            if ending is not None:
                raise ending
        reason = receiver.ending
    except InputError as error:
        reason = str(error)
    if reason:
        log.warning("Connection ended: %s", reason)


def _record(
    run: _Run, tracker: "Tracker", arrivals: Iterable[Arrival], count: int | None
) -> tuple[dict[str, Any], BaseException | None]:
    """Track and save `count` frames, or a stream. Return the report, and what ended it early, if anything did."""
    from ..pipelines.estimate import provenance_of
    from ..pipelines.outcome import assumptions_of
    from .series_folder import series_folder

    job, side, monitor = run.job, run.side, run.monitor
    facts: dict[str, Any] = {"target": job.target, "margin_mm": job.margin, "latency_s": job.latency}
    facts["provenance"] = provenance_of(job.model, job.preset, job.device) | given(job)
    ending: BaseException | None = None
    incomplete: list[int] = []
    with series_folder(run.guard, facts) as writer:

        def keep(answers: list[Frame]) -> None:
            for answer in answers:
                if run.on_frame:
                    run.on_frame(answer)
                writer.add(answer)

        try:
            for frame, index, arrived in arrivals:
                assumptions = assumptions_of(frame, side.prior, side.contours) + side.assumptions
                facts |= {"simulated": frame.simulated, "assumptions": assumptions}
                try:
                    keep(tracker.add(frame, index, arrived, monitor.part(0, 0.6)))
                except IncompleteFrame:
                    incomplete.append(index)
                if not tracker.frames_wanted:
                    monitor(0.6 + 0.4 * (index + 1) / count if count else 1, f"Frame {index}")
            keep(tracker.finish(monitor.part(0, 0.6)))
            if not writer.frames:
                raise IncompleteFrame
        except BaseException as error:
            if not writer.frames or (count and isinstance(error, STOPS)):  # a file can be tracked again
                raise
            ending = error
        answered = {frame["index"] for frame in writer.frames}
        if incomplete:
            facts["assumptions"].append(
                f"Skipped, as they lack some readouts: frames {', '.join(map(str, incomplete))}."
            )
        if count and ending:
            facts["assumptions"].append(f"Tracking stopped after frame {max(answered)}; the file has {count} frames.")
        facts["frame_seconds"] = tracker.frame_seconds
        facts["skipped_frames"] = sorted({*range(max(answered)), *incomplete} - answered)
        writer.calibration = tracker.calibration
    saved = f"The first {len(answered)} frames are saved in {job.output}."
    if isinstance(ending, OSError) or (writer.unsaved and not ending):
        lost = ", ".join(["later frames"] * bool(ending) + writer.unsaved)
        cause = one_line(ending) if ending else "The disk is full."
        ending = OSError(f"{saved} Not saved: {lost}. {cause}")
    elif isinstance(ending, InputError):
        ending = InputError(f"{ending} {saved}")
    return writer.report(), ending
