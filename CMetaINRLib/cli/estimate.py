"""Find how the anatomy of a prior has moved in a scan."""

import argparse
import sys
from pathlib import Path

from ..workflows.jobs import EstimateJob
from . import REJECTED
from .inputs import add_series_option
from .jobs import add_job_options, job_of
from .terminal import print_assumptions, progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_options(parser)
    add = parser.add_argument
    add("--onboard-image", type=Path, metavar="IMAGE", help="stands in for --kspace")
    add_series_option(parser, "onboard_series", "--onboard-image")
    add("--spokes", type=int, metavar="N", help="simulate N spokes from --onboard-image instead of using all of it")
    add("--check-labels", type=Path, metavar="FILE", help="contours drawn on the on-board anatomy, to check against")
    add("--check-landmarks", type=Path, nargs=2, metavar=("PRIOR", "ONBOARD"), help="pairs of points to check against")


def run(arguments: argparse.Namespace) -> int:
    from ..verdict import Verdict
    from ..workflows.estimate import estimate_files

    with progress_bar() as progress:
        result = estimate_files(job_of(EstimateJob, arguments), progress)
    rejected = result.verdict == Verdict.REJECTED
    print(
        f"{result.verdict.capitalize()}{' (simulated)' * result.simulated}.",
        *result.reasons,
        file=sys.stderr if rejected else sys.stdout,
    )
    for difference in () if rejected else result.differences:
        print(f"  {difference}")
    for each in () if rejected else result.structures:
        shift = (
            "left {:+.1f}, posterior {:+.1f}, superior {:+.1f} mm".format(*each.shift_mm)
            if each.shift_mm
            else "not seen"
        )
        print(f"  {each.name}: {shift}; {each.verdict}.", *each.reasons)
    for check in () if rejected else result.checks:
        side = "within" if check.passed else "OUTSIDE"
        print(f"  {check.subject}, {check.measure}: {check.value}; {side} tolerance.")
    print_assumptions(result.assumptions)
    print(f"Report: {arguments.output / 'report.html'}")
    return REJECTED if rejected else 0
