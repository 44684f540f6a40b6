"""Named points, from CSV or from Slicer's markups."""

import csv
import io
import json
import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from .point_conventions import ANY_SYSTEM, HEADING, Conventions
from .reading import reading
from .tables import FORMULA_STARTS

COORDINATE_COLUMNS = {("x", "y", "z"): None, ("l", "p", "s"): "LPS", ("r", "a", "s"): "RAS"}
NAME_COLUMNS = ("name", "label", "landmark", "point", "id")
UNIT_COLUMN = re.compile(r"(coord(inate)?s? ?)?units?")
SYSTEM_COLUMN = re.compile(r"coord(inate)?s? ?(system|space|frame)")
STATUS_COLUMNS = ("defined", "positionstatus", "position status")
UNDEFINED = ("0", "false", "no", "undefined", "missing", "preview")
SUMMARY = re.compile(r"(grand |sub-?)?(totals?|sum|mean|average|median|sd|std|stdev)\W*", re.IGNORECASE)
FCSV_COLUMNS, FCSV_UNDEFINED = "# columns = ", ("0", "1", "3")


class Landmarks(NamedTuple):
    """`points` is (N, 3) LPS mm, in the file's order. A point without a name gets its number."""

    names: tuple[str, ...]
    points: np.ndarray


Point = tuple[str, np.ndarray | None]  # no position if the point is undefined


def read_landmarks(path: Path | str) -> Landmarks:
    """Read Slicer's .mrk.json or .fcsv, or a CSV. Points are LPS mm unless the file says otherwise."""
    path = Path(path)
    with reading(path, "a list of points"):
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{path} is not text in UTF-8. Save it as 'CSV UTF-8'.") from None
        found = _from_markups(path, text) if path.suffix.lower() == ".json" else _from_table(path, text)
    defined = [(name or str(number), point) for number, (name, point) in enumerate(found, 1) if point is not None]
    if not defined:
        raise InputError(f"{path} holds no points. Add at least one.")
    return Landmarks(tuple(name for name, _ in defined), np.array([point for _, point in defined]))


def _from_markups(path: Path, text: str) -> list[Point]:
    content = json.loads(text)
    if not (isinstance(content, dict) and "markups" in content):
        raise InputError(f"{path} is JSON, but not Slicer's markups. Save the points as .mrk.json or CSV.")
    found: list[Point] = []
    for markup in content["markups"]:
        unit = np.ravel(markup.get("coordinateUnits", "mm"))[0]  # it may be a coded entry, whose code comes first
        factors = Conventions(str(path)).with_unit(unit).with_system(markup.get("coordinateSystem", "")).to_lps_mm
        for point in markup.get("controlPoints", []):
            defined = point.get("positionStatus", "defined") == "defined"
            position = factors * np.asarray_chkfinite(point["position"], float).reshape(3) if defined else None
            found.append((str(point.get("label", "")), position))
    return found


def _from_table(path: Path, text: str) -> list[Point]:
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
        for index, (_, row) in enumerate(rows):
            header = [_column(cell) for cell in row]
            if not (axes := next((axes for axes in COORDINATE_COLUMNS if set(axes) <= set(header)), None)):
                continue
            stated = Conventions(str(path)).with_system(COORDINATE_COLUMNS[axes] or "")
            for axis in axes:
                stated = stated.with_heading(row[header.index(axis)])
            for _, caption in rows[:index] + [each for each in rows[index:] if _is_remark(each[1])]:
                stated = stated.with_caption(" ".join(caption))
            body = [(line, row) for line, row in rows[index + 1 :] if not _is_remark(row)]
            return [_point(stated._replace(place=f"{path}, line {line}"), header, row, axes) for line, row in body]
    raise InputError(f"{path} has no header that names the coordinates. Start it with the line name,x,y,z (LPS mm).")


def _column(heading: str) -> str:
    """Return a column's name, without the unit or system that may follow a coordinate's."""
    return heading[0].lower() if HEADING.fullmatch(heading) else heading.lower().replace("_", " ")


def _is_remark(row: list[str]) -> bool:
    """Whether a row is a sentence in its first cell, with no number that could be a coordinate."""
    return not any(row[1:]) and " " in row[0] and not any(map(str.isdigit, row[0]))


def _point(stated: Conventions, header: list[str], row: list[str], axes: tuple[str, ...]) -> Point:
    place, cells, extra = stated.place, dict(zip(header, row, strict=False)), row[len(header) :]
    # Slicer's .fcsv rows end in two numbers that its header leaves out. The first is the point's status.
    fcsv = header[0].startswith(FCSV_COLUMNS)
    if any(extra) and not fcsv:
        raise InputError(f"{place} has more cells than the header. Write decimals with a point, and quote commas.")
    if any(header.count(axis) > 1 for axis in axes):
        raise InputError(f"{place} has two columns for one coordinate. Keep one point on each line.")
    name = next((cells[column] for column in NAME_COLUMNS if column in cells), "")
    if name.startswith("'") and name[1:].startswith(FORMULA_STARTS):
        name = name[1:]
    coordinates = [cells.get(axis, "") for axis in axes]
    undefined = any(cells.get(column, "").lower() in UNDEFINED for column in STATUS_COLUMNS)
    blank = not any(coordinates) and len(row) > max(map(header.index, axes))
    summary = any(SUMMARY.fullmatch(cell) for cell in (name, row[0]))
    if undefined or blank or summary or (fcsv and len(extra) == 2 and extra[0] in FCSV_UNDEFINED):
        return name, None
    for column, cell in cells.items():
        if UNIT_COLUMN.fullmatch(column):
            stated = stated.with_unit(cell)
        elif SYSTEM_COLUMN.fullmatch(column) or (column not in NAME_COLUMNS and re.fullmatch(ANY_SYSTEM, cell.upper())):
            stated = stated.with_system(cell)
    return name, stated.to_lps_mm * [_number(place, cell) for cell in coordinates]


def _number(place: str, cell: str) -> float:
    # No patient is metres from the isocentre, so a comma cannot be a thousands separator.
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{place}: '{cell}' is not a coordinate. Write a number, such as -12.5.")
    return value
