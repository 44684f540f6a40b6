"""Move another volume, or points, between the prior and the on-board anatomy."""

import argparse
import math
from pathlib import Path

from ..errors import unused
from .inputs import add_series_option
from .terminal import print_assumptions

SHARED = ("to", "output", "reviewed", "initial_transform", "onboard_reference")
OF_VOLUMES = ("fill", "nearest", "reference", "series", "reference_series")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("result", type=Path, metavar="RESULT_DIR", help="a folder that `estimate` wrote")
    moving = parser.add_mutually_exclusive_group(required=True)
    moving.add_argument("--volume", type=Path, metavar="IMAGE", help="an image file, DICOM series or RTDOSE")
    moving.add_argument("--points", type=Path, metavar="FILE", help="a CSV, .mrk.json or .fcsv file")
    parser.add_argument(
        "--to",
        required=True,
        choices=("onboard", "prior"),
        help="where it should end up: a planning CT goes to onboard, a delivered dose back to prior",
    )
    parser.add_argument("--fill", type=float, default=0.0, help="the value where there is no data; -1000 suits a CT")
    parser.add_argument("--nearest", action="store_true", help="take the nearest voxel, as a label map needs")
    parser.add_argument("--reference", type=Path, metavar="IMAGE", help="an image whose grid the output takes")
    add_series_option(parser, image="--volume")
    add_series_option(parser, "reference_series", "--reference")
    parser.add_argument(
        "--initial-transform",
        type=Path,
        metavar="FILE",
        help="for data in a frame of reference of their own: a rigid DICOM registration, "
        "or an ITK transform from the anatomy that they start on to them",
    )
    parser.add_argument(
        "--onboard-reference",
        type=Path,
        metavar="DICOM_DIR",
        help="images of the on-board session, for their frame of reference",
    )
    parser.add_argument("--reviewed", action="store_true", help="you have checked a result whose verdict is 'review'")
    parser.add_argument(
        "--output", required=True, type=Path, metavar="FILE", help=".nrrd, .nii.gz or .mha; .dcm for a dose; or .csv"
    )


def run(arguments: argparse.Namespace) -> int:
    from ..workflows.apply import apply_to_points, apply_to_volume

    shared, of_volumes = ({name: getattr(arguments, name) for name in names} for names in (SHARED, OF_VOLUMES))
    if arguments.points:
        idle = [unused(name, "points are moved") for name, value in of_volumes.items() if value]
        moved = apply_to_points(
            arguments.result, arguments.points, **shared, on_assumptions=lambda own: print_assumptions(own + idle)
        )
        lost = [name for name, point in zip(*moved, strict=True) if math.isnan(point[0])]
        print(f"Wrote {arguments.output}, in LPS mm.")
        if lost:
            print(f"Outside the field, and left empty: {', '.join(lost)}.")
        return 0
    filled = apply_to_volume(
        arguments.result, arguments.volume, **shared, **of_volumes, on_assumptions=print_assumptions
    )
    print(f"Wrote {arguments.output}. {filled:.1%} of its voxels have no data, and hold {arguments.fill:g}.")
    return 0
