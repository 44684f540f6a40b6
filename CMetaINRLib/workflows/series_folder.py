"""The folder that holds a tracked series."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..io.calibration import write_calibration
from ..io.guard import CALIBRATION, REPORT, Guard
from ..io.images import write_field
from ..io.results import FORMAT_VERSION, write_json
from ..io.staging import staged_folder
from ..io.tables import write_csv
from ..reporting.page import series_page
from ..series import Calibration, Frame
from ..verdict import Verdict

COLUMNS = ["frame", "time_s", "structure", "left_mm", "posterior_mm", "superior_mm", "verdict"]
COLUMNS += ["predicted_left_mm", "predicted_posterior_mm", "predicted_superior_mm", "inside", "late"]
RESERVE, RESERVE_BYTES, RESERVE_PER_ENTRY = "reserve", 2**15, 5  # the table and both reports repeat each frame's entry


class SeriesWriter:
    """This writes each field as it comes, and keeps only a few numbers of it.

    It holds back the disk space that the reports will need, so that a full disk loses no frame that was written.

    Attributes:
        facts: further entries of the report.
        unsaved: the files that found no room.
    """

    def __init__(self, folder: Path, facts: dict[str, Any]) -> None:
        self._folder, self.facts = folder, facts
        self.calibration: Calibration | None = None
        self.frames: list[dict[str, Any]] = []
        self.unsaved: list[str] = []
        (folder / "frames").mkdir()
        self._reserve(RESERVE_BYTES)

    def _reserve(self, size: int) -> None:
        with (self._folder / RESERVE).open("ab") as file:
            file.write(os.urandom(size))  # zeros take no room on a disk that compresses

    def add(self, frame: Frame) -> None:
        """Record one frame, or nothing of it."""
        entry, name = {name: value for name, value in vars(frame).items() if name != "field"}, f"{frame.index:04d}.nrrd"
        with _whole_or_absent(self._folder / "frames" / name) as path:
            self._reserve(RESERVE_PER_ENTRY * len(json.dumps(entry)))
            write_field(frame.field, path)
        self.frames.append(entry)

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
        """Write the calibration, the table and the reports. The series is whole with `report.json` alone."""
        if (calibration := self.calibration) is not None:
            self._if_room(CALIBRATION, lambda path: write_calibration(calibration, path))
        (self._folder / RESERVE).unlink()
        rows = [
            [frame["index"], frame["time"], name, *shift, frame["verdict"].value]
            + ([*frame["predicted_shift_mm"], frame["inside"]] if name == self.facts["target"] else [None] * 4)
            + [frame["late"]]
            for frame in self.frames
            for name, shift in frame["shifts_mm"].items()
        ]
        write_json(self.report(), self._folder / REPORT)
        self._if_room("targets.csv", lambda path: write_csv(path, COLUMNS, rows))
        self._if_room("report.html", lambda path: path.write_text(series_page(self.report()), encoding="utf-8"))

    def _if_room(self, name: str, write: Callable[[Path], object]) -> None:
        try:
            with _whole_or_absent(self._folder / name) as path:
                write(path)
        except OSError:
            self.unsaved.append(name)


@contextmanager
def _whole_or_absent(path: Path) -> Iterator[Path]:
    try:
        yield path
    except BaseException:
        path.unlink(missing_ok=True)
        raise


@contextmanager
def series_folder(guard: Guard, facts: dict[str, Any]) -> Iterator[SeriesWriter]:
    """The series takes its place in the guard's folder only if the block succeeds."""
    with staged_folder(guard) as scratch:
        writer = SeriesWriter(scratch, facts)
        yield writer
        writer.close()
