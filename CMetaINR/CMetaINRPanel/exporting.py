"""A result folder for `export`, made from the nodes, so that a reopened scene exports as a fresh one does."""

from pathlib import Path
from typing import Any

import numpy as np

from CMetaINRLib.errors import InputError
from CMetaINRLib.grid import mapped
from CMetaINRLib.io.contours import write_contours
from CMetaINRLib.io.guard import REPORT
from CMetaINRLib.io.images import write_field, write_volume
from CMetaINRLib.io.results import write_identities, write_json
from CMetaINRLib.volume import Field

from . import conversion
from .outputs import ROLES, Outputs


def _between(field: Field, start: np.ndarray, end: np.ndarray) -> Field:
    """The same motion, after one affine map of the points that it leaves and another of those that it reaches."""
    if np.array_equal(start, np.eye(4)) and np.array_equal(end, np.eye(4)):
        return field
    reached = mapped(end, field.grid.all_points() + field.vectors)
    vectors = reached - field.grid.moved(start).all_points()
    return conversion.placed(Field(vectors.astype(np.float32), field.grid), start)


def write_result(record: dict[str, Any], outputs: Outputs, folder: Path) -> None:
    """In the inputs' own coordinates, without their parent transforms: other programs have only the inputs' files."""
    roles = ["field", "inverse", "warped", *["labels"] * bool(record["report"]["structures"])]
    nodes = {role: node for role in roles if (node := outputs[role]) and not outputs.is_edited(role)}
    if changed := [ROLES[role][1] for role in roles if role not in nodes]:
        raise InputError(
            f"The result was edited or deleted ({', '.join(changed)}), so its verdict no longer holds. "
            "Estimate again, or save the nodes with File > Save."
        )
    prior, onboard = (np.linalg.inv(record["placements"].get(name, np.eye(4))) for name in ("prior", "onboard_image"))
    field, inverse = (conversion.field_of(conversion.grid_transform(nodes[role])) for role in ("field", "inverse"))
    write_field(_between(field, onboard, prior), folder / "displacement.nrrd")
    write_field(_between(inverse, prior, onboard), folder / "inverse.nrrd")
    warped = conversion.placed(conversion.volume_of(nodes["warped"]), onboard)
    write_volume(warped, folder / "warped.nrrd")
    if "labels" in nodes:
        write_contours(conversion.contours_of(nodes["labels"], onboard, warped.grid), folder / "labels.nrrd")
    write_identities(record["identities"], folder)
    write_json(record["report"], folder / REPORT)
