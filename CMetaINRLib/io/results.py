"""The folder that holds a result."""

import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, flag
from ..identity import ANONYMOUS, Identity
from ..result import Result, StructureReport
from ..verdict import Verdict
from .contours import write_contours
from .guard import REFERENCE, REPORT, VOLUMES, Guard
from .images import write_field, write_volume
from .reading import reading
from .reference import write_reference
from .staging import staged_folder
from .tables import write_csv

FORMAT_VERSION = 1


def write_json(values: dict[str, Any], path: Path) -> None:
    """Strict JSON, which any reader takes."""
    path.write_text(json.dumps(values, indent=1, ensure_ascii=False, allow_nan=False), encoding="utf-8")


def report_of(result: Result) -> dict[str, Any]:
    """The content of `report.json`. It holds nothing that identifies the patient."""
    angle = np.degrees(np.arccos(np.clip((np.trace(result.set_up[:3, :3]) - 1) / 2, -1, 1)))
    centre = np.append(result.field.grid.centre, 1)
    return {
        "format_version": FORMAT_VERSION,
        "verdict": result.verdict,
        "reasons": result.reasons,
        "simulated": result.simulated,
        "positioned": result.positioned,
        "field": "on-board point + vector = prior point, LPS mm",
        "set_up": {
            "matrix": result.set_up.tolist(),
            "shift_mm": (centre - result.set_up @ centre)[:3].tolist(),
            "rotation_degrees": float(angle),
        },
        "differences": result.differences,
        "structures": [] if result.verdict == Verdict.REJECTED else [asdict(each) for each in result.structures],
        "checks": [asdict(each) for each in result.checks],
        "evidence": result.evidence,
        "convergence": result.convergence,
        "assumptions": result.assumptions,
        "provenance": result.provenance,
    }


def write_result(result: Result, guard: Guard, page: Callable[[], str]) -> None:
    """Write everything, or of a rejected result only the reports. `page` makes the HTML meanwhile."""
    with staged_folder(guard) as scratch, ThreadPoolExecutor(1) as pool:
        volumes = pool.submit(_write_data, result, scratch) if result.verdict != Verdict.REJECTED else None
        (scratch / "report.html").write_text(page(), encoding="utf-8")
        if volumes:
            volumes.result()
        write_json(report_of(result), scratch / REPORT)  # last, so that a killed run's leftovers are no result


def _write_data(result: Result, folder: Path) -> None:
    write_field(result.field, folder / "displacement.nrrd")
    write_field(result.inverse, folder / "inverse.nrrd")
    for name in VOLUMES:
        write_volume(getattr(result, name), folder / f"{name}.nrrd")
    if result.contours is not None:
        write_contours(result.contours, folder / "labels.nrrd")
        header = ["structure", "verdict", "left_mm", "posterior_mm", "superior_mm", "prior_volume_ml"]
        header += ["volume_change_percent", "least_jacobian", "greatest_jacobian", "outside_percent", "reasons"]
        rows = map(_table_row, result.structures)
        write_csv(folder / "structures.csv", header, rows)
    if result.reference is not None:
        write_reference(result.reference, folder / REFERENCE)
    identities = {"prior": result.prior.identity, "scan": result.scan_identity}
    if any(identity != ANONYMOUS for identity in identities.values()):
        write_identities({name: asdict(identity) for name, identity in identities.items()}, folder)


def write_identities(identities: dict[str, Any], folder: Path) -> None:
    """Write `identity.json`, which only its owner may read."""
    os.close(os.open(path := folder / "identity.json", os.O_CREAT | os.O_EXCL, 0o600))
    write_json(identities, path)


def _table_row(each: StructureReport) -> list[object]:
    shift, jacobians = each.shift_mm or (None,) * 3, each.jacobian_range or (None,) * 2
    measures = [*shift, each.volume_ml, each.volume_change_percent, *jacobians, each.outside_percent]
    return [each.name, each.verdict.value, *measures, " ".join(each.reasons)]


def read_report(folder: Path | str) -> dict[str, Any]:
    """The `report.json` of a result folder."""
    try:
        report = json.loads((Path(folder) / REPORT).read_bytes())
        newer = report["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder} holds no readable {REPORT}. Name the {flag('output')} folder of an estimate."
        ) from error
    if newer:
        raise InputError(f"The result in {folder} was written by a newer cmetainr. Upgrade to read it.")
    return report


def read_identities(folder: Path | str) -> tuple[Identity, Identity]:
    """Those of the prior and of the scan."""
    path = Path(folder) / "identity.json"
    if not path.exists():
        return ANONYMOUS, ANONYMOUS
    with reading(path, "a result's identities"):
        stored = json.loads(path.read_bytes())
        return Identity(**stored["prior"]), Identity(**stored["scan"])
