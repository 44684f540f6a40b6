"""Say what a k-space, image or contour file holds, and what would be assumed."""

import argparse
import json
from pathlib import Path
from typing import Any

from ..errors import InputError, about
from .inputs import add_scan_options, add_series_option, scan_options

TITLES = {
    "spokes": "Spokes per partition and frame",
    "coverage": "K-space covered by a frame",
    "voxel_mm": "Voxel (mm)",
    "field_of_view_mm": "Field of view (mm)",
    "centre_mm": "Centre (LPS mm)",
    "directions": "Axes x, y, z (LPS)",
    "overlap": "Inside the prior",
    "repetition_time_ms": "Repetition time (ms)",
    "frame_of_reference": "States a frame of reference",
    "dicom": "DICOM",
    "longest_mm": "Longest vector (mm)",
}
LISTS = {
    "reasons": "Reasons",
    "assumptions": "Assumed",
    "structures": "Structures",
    "volumes": "Volumes (choose one with --series)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="k-space, an image, contours, a field, or a DICOM or result folder")
    parser.add_argument("--preview", type=Path, metavar="PNG", help="save the gridded image (.png, .nrrd or .nii.gz)")
    parser.add_argument("--prior", type=Path, metavar="IMAGE", help="also say how much of the file lies in this image")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_series_option(parser, image="--prior, or without that the file,")
    add_series_option(parser, "onboard_series", "the file, beside a --prior,")
    add_scan_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from ..io.images import read_volume
    from ..workflows.inspect import inspect_file

    if arguments.onboard_series and not arguments.prior:
        raise InputError("--onboard-series needs --prior. Without that, choose the file's volume with --series.")
    prior = read_volume(arguments.prior, arguments.series) if arguments.prior else None
    option = "onboard_series" if prior else "series"  # as in `estimate`, --series then chooses the prior's
    series, grid = getattr(arguments, option), prior.grid if prior else None
    summary = inspect_file(arguments.file, scan_options(arguments), grid, series, arguments.preview, option)
    if prior and prior.assumptions:
        summary["assumptions"] = summary.get("assumptions", []) + about("The prior", prior.assumptions)
    print(json.dumps(summary, indent=2) if arguments.json else _as_text(summary))
    return 0


def _as_text(summary: dict[str, Any]) -> str:
    lines = []
    for key, value in summary.items():
        if value is None or value == []:
            continue
        if key in LISTS:
            lines += [f"{LISTS[key]}:", *(f"  {number}. {text}" for number, text in enumerate(value, 1))]
        else:
            lines.append(f"{TITLES.get(key, key.replace('_', ' ').capitalize()) + ':':32}{_shown(key, value)}")
    return "\n".join(lines)


def _shown(key: str, value: Any) -> str:
    if key in ("coverage", "overlap"):
        return f"{value:.0%}"
    if key == "frame_numbers":
        return f"{value[0]} to {value[-1]}"
    if isinstance(value, list):
        separator = "; " if key == "directions" else ", " if key in ("", "centre_mm", "range") else " x "
        return separator.join(_shown("", part) for part in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value + 0:.5g}" if isinstance(value, float) else str(value)
