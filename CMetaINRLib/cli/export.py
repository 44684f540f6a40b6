"""Write a result's transform, warped prior and contours for another program."""

import argparse
from pathlib import Path

from .inputs import add_series_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("result", type=Path, metavar="RESULT_DIR", help="a folder that `estimate` wrote")
    parser.add_argument("--format", required=True, choices=("dicom", "nifti", "itk", "nrrd"))
    parser.add_argument(
        "--onboard-reference",
        type=Path,
        metavar="DICOM_DIR",
        help="for DICOM: images of the on-board session, to draw the contours on and for their frame of reference",
    )
    add_series_option(parser, "onboard_series", "--onboard-reference")
    parser.add_argument(
        "--reviewed", action="store_true", help="you have checked the result and each doubted structure"
    )
    parser.add_argument(
        "--output",
        required=True,
        type=Path,
        metavar="PATH",
        help="a folder; or a .dcm, .nii.gz, .h5 or .nrrd file for the transform alone",
    )


def run(arguments: argparse.Namespace) -> int:
    from ..workflows.export import export

    exported = export(
        arguments.result,
        arguments.format,
        arguments.output,
        arguments.onboard_reference,
        arguments.reviewed,
        arguments.onboard_series,
    )
    count = f"{len(exported.files)} files to " if len(exported.files) > 1 else ""
    print(f"Wrote {count}{arguments.output}", *exported.notes, sep="\n")
    return 0
