"""Follow motion frame by frame, from a file or a live ISMRMRD stream. For display and study; it controls no beam."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from ..workflows.jobs import TrackJob
from .jobs import add_job_options, job_of
from .terminal import print_assumptions, progress_bar

if TYPE_CHECKING:
    from ..series import Frame


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_options(parser)
    add, default = parser.add_argument, " (default: %(default)s)"
    add(
        "--calibration-frames",
        type=int,
        default=TrackJob.calibration_frames,
        metavar="N",
        help="fitted together first" + default,
    )
    add("--calibration", type=Path, metavar="FILE", help="use the calibration that an earlier run saved")
    add("--target", metavar="NAME", help="the structure to compare with the margin")
    add("--margin", type=float, default=TrackJob.margin, metavar="MM", help="from its place in the prior" + default)
    add(
        "--latency",
        type=float,
        default=TrackJob.latency,
        metavar="SECONDS",
        help="how far ahead to predict it" + default,
    )
    add("--frame-seconds", type=float, metavar="SECONDS", help="to acquire one frame (default: readouts times TR)")
    add(
        "--listen",
        type=int,
        nargs="?",
        const=9002,
        metavar="PORT",
        help="take a live stream instead of --kspace (9002)",
    )
    add("--host", default=TrackJob.host, help="where to listen; the protocol has no authentication" + default)


def run(arguments: argparse.Namespace) -> int:
    from ..workflows.track import track_files

    job = job_of(TrackJob, arguments)
    if job.listen is not None:
        logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
        track_files(
            job, on_frame=lambda frame: print(f"Frame {frame.index}: {frame.verdict}", *_target(frame), flush=True)
        )
    with progress_bar() as progress:
        report = track_files(job, progress)
    print(*report["reasons"])
    print_assumptions(report["assumptions"])
    print(f"Report: {arguments.output / 'report.html'}")
    return 0


def _target(frame: "Frame") -> list[str]:
    return [] if frame.inside is None else ["inside" if frame.inside else "NOT inside"]
