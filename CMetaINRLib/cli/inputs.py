"""Options that several commands share."""

import argparse
from dataclasses import fields
from typing import Any

from ..errors import flag
from ..io.scan_options import ScanOptions


def add_scan_options(parser: argparse.ArgumentParser) -> None:
    """Add one option for each field of `ScanOptions`."""
    group = parser.add_argument_group("reading k-space", "Needed only for what the file does not say itself.")
    for option in fields(ScanOptions):
        kind, text, parts, choices = (option.metadata[key] for key in ("type", "help", "parts", "choices"))
        shape: dict[str, Any]
        if kind is bool:
            shape = {"action": argparse.BooleanOptionalAction}
        elif choices:
            shape = {"choices": choices}
        else:
            shape = {"type": kind, "metavar": tuple(parts), "nargs": len(parts) if len(parts) > 1 else None}
        group.add_argument(flag(option.name), help=text, **shape)


def scan_options(arguments: argparse.Namespace) -> ScanOptions:
    """The options that `add_scan_options` parsed."""
    return ScanOptions(**{option.name: getattr(arguments, option.name) for option in fields(ScanOptions)})


def add_series_option(parser: argparse.ArgumentParser, name: str = "series", image: str = "the image") -> None:
    """Add the choice among the volumes of one input."""
    text = f"the volume to take, if {image} holds several series, phases or echoes"
    parser.add_argument(flag(name), metavar="NUMBER", help=text)


def add_prior_options(parser: argparse.ArgumentParser) -> None:
    """Add what `read_prior` may need besides the scan options."""
    add_series_option(parser, image="--prior")
    parser.add_argument(
        "--prior-spoke-range", type=int, nargs=2, metavar=("FIRST", "STOP"), help="for a prior that is given as k-space"
    )
