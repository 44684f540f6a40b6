"""The worker's figures, in the user's words. All of it is plain text."""

import json
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from CMetaINRLib.catalogue import model_path
from CMetaINRLib.errors import InputError
from CMetaINRLib.grid import dimensions

Json = dict[str, Any]
HEADLINES = {"accepted": "Accepted", "review": "Needs review", "rejected": "Rejected"}
LONGEST_MODEL_HEADER = 2**20


class Table(NamedTuple):
    header: tuple[str, ...]
    rows: list[list[str]]


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def scan_summary(summary: Json) -> str:
    """Of what `inspect_file` says about k-space."""
    spokes = _count(summary["spokes"], "spoke") + " per partition" * (summary["sampling"] == "stack")
    lines = [
        f"{spokes}, {_count(summary['coils'], 'coil')}, {_count(summary['frames'], 'frame')}."
        + " Simulated." * summary["simulated"],
        f"Field of view {dimensions(round(side) for side in summary['field_of_view_mm'])} mm.",
    ]
    if (overlap := summary["overlap"]) is not None:
        lines[-1] += f" {overlap:.0%} of it lies in the prior." if overlap else " It does not overlap the prior."
    return "\n".join(lines + summary["assumptions"])


def is_non_commercial(licence: str) -> bool:
    return bool(re.search(r"\bNC\b|non-?commercial", licence, re.IGNORECASE))


def licence_note(licence: str | None) -> str:
    if not licence:
        return "The model states no licence."
    return f"{'Non-commercial use only. ' * is_non_commercial(licence)}Model licence: {licence}"


def model_note(model: str) -> str:
    """From the JSON header of the model's file, since Slicer may have no safetensors package."""
    try:
        with model_path(model).open("rb") as file:
            header = json.loads(file.read(min(int.from_bytes(file.read(8), "little"), LONGEST_MODEL_HEADER)))
        return licence_note(json.loads(header["__metadata__"]["cmetainr"])["card"].get("licence"))
    except InputError as error:
        return str(error)
    except (OSError, ValueError, KeyError, TypeError):
        return "This is not a cmetainr model."


def reasons(report: Json, shown: Collection[str] = ()) -> list[str]:
    """Return those of the whole and of each structure that has its own, and then what differed or was assumed.

    Args:
        shown: assumptions that the panel shows elsewhere.
    """
    lines = list(report["reasons"])
    if report["verdict"] == "rejected":
        return [*lines, "No field was applied, and nothing can be exported."]
    for each in report["structures"]:
        if each["reasons"]:
            lines.append(f"{each['name']}, {HEADLINES[each['verdict']].lower()}: {' '.join(each['reasons'])}")
    return lines + report.get("differences", []) + [each for each in report["assumptions"] if each not in shown]


def _signed(value: float | None) -> str:
    return "" if value is None else f"{value:+z.1f}"


def structure_table(report: Json) -> Table:
    header = ("Structure", "Verdict", "Left (mm)", "Posterior (mm)", "Superior (mm)", "Volume (%)", "Jacobian")
    return Table(
        header,
        [
            [
                each["name"],
                each["verdict"],
                *map(_signed, [*(each["shift_mm"] or [None] * 3), each["volume_change_percent"]]),
                " to ".join(f"{value:.2f}" for value in each["jacobian_range"] or ()),
            ]
            for each in report["structures"]
        ],
    )


def check_table(report: Json) -> Table:
    return Table(
        ("Subject", "Measure", "Value", "Passed", "TG-132 tolerance"),
        [
            [
                each["subject"],
                each["measure"],
                "" if each["value"] is None else f"{each['value']:g}",
                "yes" if each["passed"] else "no",
                each["tolerance"],
            ]
            for each in report["checks"]
        ],
    )


def exported(answer: Json, folder: str) -> str:
    return "\n".join([f"Wrote {_count(answer['files'], 'file')} to {folder}.", *answer["notes"]])
