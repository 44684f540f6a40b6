"""The folder that holds a tracked series."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..io.calibration import NAME as CALIBRATION, write_calibration
from ..io.images import write_field
from ..io.results import FORMAT_VERSION, OWNED, REPORT, write_json
from ..io.staging import staged_folder
from ..io.tables import write_csv
from ..reporting.page import series_page
from ..series import Calibration, Frame
from ..verdict import Verdict

COLUMNS = ["frame", "time_s", "structure", "left_mm", "posterior_mm", "superior_mm", "verdict"]
COLUMNS += ["predicted_left_mm", "predicted_posterior_mm", "predicted_superior_mm", "inside", "late"]


class SeriesWriter:
    """Writes each field as it comes, and keeps only a few numbers of it.

    Attributes:
        facts: further entries of the report.
    """

    def __init__(self, folder: Path, facts: dict[str, Any]) -> None:
        self._folder, self.facts = folder, facts
        self.calibration: Calibration | None = None
        self.frames: list[dict[str, Any]] = []
        (folder / "frames").mkdir()

    def add(self, frame: Frame) -> None:
        """Record one frame."""
        write_field(frame.field, self._folder / "frames" / f"{frame.index:04d}.nrrd")
        self.frames.append({name: value for name, value in vars(frame).items() if name != "field"})

    def report(self) -> dict[str, Any]:
        """The series as a whole is accepted or rejected only if every frame is."""
        verdicts = [frame["verdict"] for frame in self.frames]
        return {
            "format_version": FORMAT_VERSION,
            "verdict": verdicts[0] if len(set(verdicts)) == 1 else Verdict.REVIEW,
            "reasons": [
                f"{verdicts.count(each)} of {len(verdicts)} frames: {each}." for each in Verdict if each in verdicts
            ],
            "differences": [*self.calibration.differences] if self.calibration else [],
            **self.facts,
            "frames": self.frames,
        }

    def close(self) -> None:
        """Write the table, the calibration and the reports."""
        rows = [
            [frame["index"], frame["time"], name, *shift, frame["verdict"].value]
            + ([*frame["predicted_shift_mm"], frame["inside"]] if name == self.facts["target"] else [None] * 4)
            + [frame["late"]]
            for frame in self.frames
            for name, shift in frame["shifts_mm"].items()
        ]
        write_csv(self._folder / "targets.csv", COLUMNS, rows)
        if self.calibration is not None:
            write_calibration(self.calibration, self._folder / CALIBRATION)
        (self._folder / "report.html").write_text(series_page(self.report()), encoding="utf-8")
        write_json(self.report(), self._folder / REPORT)


@contextmanager
def series_folder(folder: Path, facts: dict[str, Any]) -> Iterator[SeriesWriter]:
    """The series takes its place in `folder` only if the block succeeds."""
    with staged_folder(folder, OWNED, last=REPORT) as scratch:
        writer = SeriesWriter(scratch, facts)
        yield writer
        writer.close()
