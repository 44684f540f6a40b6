"""The options that `estimate` and `track` share."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

from ..workflows.jobs import Job
from .inputs import add_prior_options, add_scan_options, add_series_option, scan_options
from .terminal import add_method_options

AnyJob = TypeVar("AnyJob", bound=Job)


def add_job_options(parser: argparse.ArgumentParser) -> None:
    """One option for each field of `Job`."""
    add = parser.add_argument
    add("--prior", type=Path, required=True, help="NRRD, NIfTI, MetaImage, DICOM, or fully sampled k-space")
    add("--kspace", type=Path, help="ISMRMRD, cfl, .mat or .npz")
    add("--labels", type=Path, help="contours of the prior: a label map, .seg.nrrd or RTSTRUCT")
    add("--output", type=Path, required=True, metavar="DIR", help="an earlier result there moves into previous/")
    add(
        "--reference-scan",
        type=Path,
        metavar="FILE",
        help="an earlier, well-sampled scan or image from the on-board sequence, or a result's reference.safetensors",
    )
    add("--reference-spoke-range", type=int, nargs=2, metavar=("FIRST", "STOP"), help="use only these spokes of it")
    add_series_option(parser, "reference_series", "--reference-scan")
    add_method_options(parser)
    add(
        "--initial-transform",
        type=Path,
        metavar="FILE",
        help="a rigid DICOM registration, or ITK transform from on-board to prior",
    )
    add("--distortion", type=Path, metavar="FIELD", help="gradient non-linearity: raw point + vector = true point")
    add_prior_options(parser)
    add_scan_options(parser)


def job_of(kind: type[AnyJob], arguments: argparse.Namespace) -> AnyJob:
    """The job that the parsed options describe."""
    values: dict[str, Any] = vars(arguments) | {
        "scan_options": scan_options(arguments),
        "prior_options": scan_options(arguments).for_whole_scan(arguments.prior_spoke_range),
    }
    return kind(**{each.name: values[each.name] for each in fields(kind) if each.name in values})
