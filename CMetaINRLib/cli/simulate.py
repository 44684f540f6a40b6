"""Write the golden-angle radial k-space of an image as DIR/kspace.mrd."""

import argparse
from pathlib import Path

from .inputs import add_series_option
from .terminal import print_assumptions, progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--image", type=Path, required=True, help="NRRD, NIfTI, MetaImage or DICOM")
    add("--spokes", type=int, default=13, metavar="N", help="per partition (default: 13)")
    add("--trajectory", choices=("stars", "kooshball"), default="stars", help="(default: stars)")
    add("--coils", type=int, default=1, metavar="N", help="(default: 1, uniform)")
    add("--noise", type=float, default=0.03, help="of a full image, as a share of the mean intensity (default: 0.03)")
    add("--output", type=Path, required=True, metavar="DIR")
    add_series_option(parser)


def run(arguments: argparse.Namespace) -> int:
    from ..workflows.simulate import NAME, simulate_file

    sampling = {name: getattr(arguments, name) for name in ("spokes", "trajectory", "coils", "noise")}
    with progress_bar() as progress:
        assumptions = simulate_file(arguments.image, arguments.output, arguments.series, progress=progress, **sampling)
    print(f"Wrote {arguments.output / NAME}")
    print_assumptions(assumptions)
    return 0
