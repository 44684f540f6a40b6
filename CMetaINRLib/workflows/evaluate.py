"""Scores over a cohort, from k-space simulated of each patient's second phase."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..arguments import require_within
from ..contours import Contours
from ..errors import InputError
from ..io.guard import Guard
from ..io.scan_options import COUNTS
from ..io.staging import staged_folder
from ..io.tables import write_csv
from ..measures.agreement import compare_masks, structural_similarity
from ..measures.jacobian import field_determinant
from ..physics.simulation import simulate
from ..pipelines.estimate import estimate
from ..progress import CancelCallback, Monitor, ProgressCallback
from ..reporting.plots import Line, line_plot
from ..result import Result
from ..training.cohort import Patient, find_patients, read_patient, split
from ..volume import Volume

MEASURES = {
    "dice": "Dice",
    "hausdorff_95_mm": "95% Hausdorff distance (mm)",
    "centre_error_mm": "Centre error (mm)",
    "ssim": "SSIM",
    "folded_percent": "Folded (%)",
    "seconds": "Time (s)",
}


class _Score(NamedTuple):
    patient: str
    spokes: int
    verdict: str
    values: list[float]  # of `MEASURES`


def _contoured_pair(patient: Patient) -> list[tuple[Volume, np.ndarray]]:
    """The first two phases that have contours."""
    pairs = zip(patient.phases, patient.labels, strict=True)
    drawn = [(phase, labels) for phase, labels in pairs if labels is not None and labels.any()]
    if len(drawn) < 2:
        raise InputError(
            f"Patient {patient.name} needs contours at two phases to be scored. Add them, or leave the patient out."
        )
    return drawn[:2]


def _agreement(result: Result, truth: Volume, labels: np.ndarray) -> list[float]:
    assert result.contours is not None
    found, spacing = result.contours.layers[0], truth.grid.spacing
    dice, _, hausdorff, centre = np.mean(
        [compare_masks(found == each, labels == each, spacing) for each in np.unique(labels[labels != 0])], 0
    )
    folded = (field_determinant(result.field).numpy()[labels != 0] <= 0).mean()
    return [dice, hausdorff, centre, structural_similarity(result.warped.array, truth.array), 100 * folded]


def _save(scores: list[_Score], folder: Path) -> list[dict[str, float]]:
    counts = sorted({each.spokes for each in scores})
    table = np.array([[each.values for each in scores if each.spokes == count] for count in counts])
    statistics = {"Mean": np.nanmean(table, 1), "Least": np.nanmin(table, 1), "Greatest": np.nanmax(table, 1)}
    header = ["spokes", *MEASURES]
    means = [[count, *row] for count, row in zip(counts, statistics["Mean"].round(4).tolist(), strict=True)]
    with staged_folder(Guard(folder), last="summary.csv") as scratch:
        rows = [[*each[:3], *np.round(each.values, 4).tolist()] for each in scores]
        write_csv(scratch / "scores.csv", ["patient", "spokes", "verdict", *MEASURES], rows)
        write_csv(scratch / "summary.csv", header, means)
        for index, (measure, title) in enumerate(MEASURES.items()):
            lines = [Line(name, counts, values[:, index]) for name, values in statistics.items()]
            (scratch / f"{measure}.svg").write_text(line_plot(lines, "Spokes", title), encoding="utf-8")
    return [dict(zip(header, row, strict=True)) for row in means]


def evaluate(
    cohort: Path | str,
    output: Path | str,
    *,
    spokes: Sequence[int] = (5, 9, 13),
    validate_every: int = 1,
    model: str | Path = "general",
    preset: str = "default",
    device: str = "auto",
    progress: ProgressCallback | None = None,
    cancelled: CancelCallback | None = None,
) -> list[dict[str, float]]:
    """Write scores.csv, summary.csv and one plot per measure, and return the means for each number of spokes."""
    for count in spokes:
        require_within("spokes", count, *COUNTS)
    Guard(Path(output)).displaced(["summary.csv"])
    files, scores = find_patients(Path(cohort)), []
    names = split([*files], max(validate_every, 0))[1]
    if not names:
        raise InputError(f"--validate-every {validate_every} leaves no patient to score. Give 1 to {len(files)}.")
    for name in Monitor(progress, cancelled).over(names, len(names), "Scoring patients"):
        (prior, before), (truth, after) = _contoured_pair(read_patient(name, files[name]))
        contours = Contours.from_label_map(before, prior.grid)
        for count in sorted(set(spokes)):
            scan, start = simulate(truth, count), time.perf_counter()
            result = estimate(prior, scan, contours, model=model, preset=preset, device=device)
            seconds = time.perf_counter() - start
            scores.append(_Score(name, count, result.verdict.value, [*_agreement(result, truth, after), seconds]))
    return _save(scores, Path(output))
