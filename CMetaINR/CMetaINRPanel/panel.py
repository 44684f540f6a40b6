"""The panel, from top to bottom."""

from typing import Any

import qt

from . import desktop
from .controls import Form, button, label, row, set_text
from .input_section import InputSection
from .result_section import ResultSection
from .session import Session

FORMATS = {"nrrd": "NRRD", "nifti": "NIfTI", "itk": "ITK transform (.h5) and NRRD", "dicom": "DICOM"}
DIRECTION = "The transform takes an on-board point to its prior point, as ITK resamples. Its inverse is written too."
DICOM_DIRECTION = "The registration takes an on-board point to its prior point."
STREAM_CAUTION = "For display and study. This controls no beam."


class Panel:
    """Draws the session's state, and passes clicks on to it."""

    def __init__(self, session: Session, layout: Any) -> None:
        self._session, self._refreshing = session, False
        self._missing = label("missing")
        self._install = button("install", "Install the missing packages", session.install_packages)
        self._inputs = InputSection(session)
        self._run = button("run", "Estimate", session.run)
        self._run.minimumHeight = 32
        self._cancel = button("cancel", "Cancel", self._on_cancel)
        self._progress = qt.QProgressBar()
        self._progress.objectName = "progress"
        self._running = row(self._progress, self._cancel)
        self._obstacle, self._status, self._caution = label("obstacle"), label("status"), label("caution")
        self._result = ResultSection(session)
        self._export_form, set_up = self._make_export(), self._make_set_up()
        for widget in (
            *(self._missing, self._install, self._inputs.form.widget),
            *(self._run, self._obstacle, self._running, self._status, self._caution),
            *(self._result.form.widget, self._export_form.widget, set_up.widget),
        ):
            layout.addWidget(widget)
        layout.addStretch(1)
        session.on_change, session.runner.on_progress = self.refresh, self._show_progress
        self.refresh()

    def _make_export(self) -> Form:
        form = Form(self._session, "Export", collapsed=True)
        form.choice("format", "Format", "Of the transform, the warped prior and the moved contours", lambda: FORMATS)
        form.path("export_folder", "Folder", "Files that would be replaced move into previous/", folder=True)
        tip = "Option --onboard-reference: images of the on-board session, to draw the contours on"
        form.path("onboard_reference", "On-board DICOM", tip, folder=True)
        self._reviewed = form.add(qt.QCheckBox("I have checked the structures that need review"))
        self._reviewed.objectName, self._reviewed.toolTip = "reviewed", "Otherwise their names begin with REVIEW"
        self._reviewed.connect("clicked(bool)", lambda checked: setattr(self._session, "structures_reviewed", checked))
        self._direction = form.add(label("direction"))
        self._export = form.add(button("export", "Export", self._session.export))
        self._export_obstacle, self._export_status = form.add(label("export_obstacle")), form.add(label("exported"))
        return form

    def _make_set_up(self) -> Form:
        form = Form(self._session, "Set-up", collapsed=True)
        self._python = desktop.path_picker(False, (), self._on_python)
        self._python.currentPath = desktop.outside_python()
        tip = "A Python that has cMeta-INR's requirements. Leave it empty to use Slicer's own."
        form.add_titled("python", "Outside Python", self._python, tip)
        return form

    def _on_python(self, path: str) -> None:
        if path != desktop.outside_python():
            self._session.use_python(path)

    def _on_cancel(self) -> None:
        series = self._session.series
        self._session.runner.cancel("Stopped listening." if series and series.live else "Cancelled.")

    def refresh(self) -> None:
        if self._refreshing:  # drawing can touch the scene, which reports back
            return
        self._refreshing = True
        try:
            self._refresh()
        finally:
            self._refreshing = False

    def _show_progress(self) -> None:
        runner = self._session.runner
        self._progress.value = round(100 * runner.fraction)
        for topic, line in (("", self._status), ("export", self._export_status)):
            set_text(line, runner.status * (runner.topic == topic), runner.failed)

    def _refresh(self) -> None:
        session, runner = self._session, self._session.runner
        set_text(self._missing, f"These packages are missing: {', '.join(session.missing)}" * bool(session.missing))
        self._install.visible = bool(session.missing)
        self._inputs.refresh()

        obstacle, live = session.run_obstacle(), session.settings["source"] == "stream"
        self._run.text = "Listen" if live else "Track the series" if session.is_series else "Estimate"
        self._run.enabled = not obstacle
        set_text(self._obstacle, "" if runner.task else obstacle)
        self._running.visible, self._cancel.visible = bool(runner.task), bool(runner.task and runner.task.cancellable)
        self._cancel.text = "Stop" if session.series and session.series.live else "Cancel"
        self._show_progress()
        cautions = [session.series.warning if session.series else "", STREAM_CAUTION * live]
        set_text(self._caution, "\n".join(filter(None, cautions)))
        self._result.refresh()

        obstacle, dicom = session.export_obstacle(), session.settings["format"] == "dicom"
        self._export_form.refresh()
        self._export_form.show_row("onboard_reference", dicom)
        self._reviewed.visible, self._reviewed.checked = session.has_doubted_structures, session.structures_reviewed
        set_text(self._direction, DICOM_DIRECTION if dicom else DIRECTION)
        self._export.enabled = not obstacle
        set_text(self._export_obstacle, "" if runner.task else obstacle)
