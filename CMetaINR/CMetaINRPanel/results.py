"""An estimate's folder, as nodes."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from CMetaINRLib.io.guard import VOLUMES
from CMetaINRLib.verdict import Verdict
from CMetaINRLib.volume import Field, Volume

from . import conversion, views, wording
from .conversion import Node
from .outputs import Outputs, fill_table


def load_result(folder: Path, report: dict[str, Any], outputs: Outputs, inputs: Collection[Node]) -> None:
    """A rejected result has no nodes, and takes the earlier one's away so that they cannot pass for its own."""
    if report["verdict"] == Verdict.REJECTED:
        outputs.renew((), inputs)
        return
    field, inverse = (Field(*conversion.read_array(folder / f"{name}.nrrd")) for name in ("displacement", "inverse"))
    volumes = {name: Volume(*conversion.read_array(folder / f"{name}.nrrd")) for name in VOLUMES}
    volumes["magnitude"] = Volume(np.sqrt(np.einsum("...c,...c", field.vectors, field.vectors)), field.grid)
    tables = {"structures": wording.structure_table(report), "checks": wording.check_table(report)}
    tables = {role: table for role, table in tables.items() if table.rows}
    labels = folder / "labels.nrrd"

    roles = ["field", "inverse", *volumes, *tables, *["labels"] * labels.exists()]
    nodes = outputs.renew(roles, inputs)
    conversion.set_field(nodes["field"], field)
    conversion.set_field(nodes["inverse"], inverse)
    for role, volume in volumes.items():
        conversion.set_volume(nodes[role], volume)
    for role, table in tables.items():
        fill_table(nodes[role], *table)
    if labels.exists():
        conversion.read_segments(nodes["labels"], labels)
    views.colour_maps(nodes, float(volumes["magnitude"].array.max()))
    outputs.seal(nodes)
