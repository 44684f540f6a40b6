"""Everything that the panel can do, without its widgets."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import slicer

from CMetaINRLib import __version__
from CMetaINRLib.errors import InputError
from CMetaINRLib.verdict import Verdict

from . import conversion, desktop, exporting, inputs, installer, loading, runs, wording
from .conversion import Node
from .inspection import READING, Inspection
from .outputs import Outputs
from .process import Message
from .runner import Runner, Task
from .series import Series
from .settings import NODE_TYPES, Settings
from .watcher import Watcher

NEEDS_PACKAGES = "Install the missing packages first, or name an outside Python under Set-up."
NEEDS_REVIEW = "This result needs review. Have you checked its report and the moved contours?"
IS_STALE = "An input has changed since this result was computed. Export it all the same?"


class Session:
    """Attributes:
    on_change: called whenever the panel should be redrawn.
    series: the one that frames are arriving for.
    offered_volumes: of the file that `load_prior` last found to hold several.
    structures_reviewed: the user has checked the latest result's doubted structures. It is not saved with the scene.
    """

    def __init__(self, parameter_node: Callable[[], Node]) -> None:
        self.on_change: Callable[[], object] = lambda: None
        self.settings = Settings(parameter_node)
        self.outputs = Outputs(self.settings)
        self.runner = Runner(self.changed)
        self._watcher = Watcher(self.update)
        self.inspection = Inspection(self.settings, self.runner, self._watcher.touch)
        self.series: Series | None = None
        self.offered_volumes: list[str] = []
        self.stale = self.structures_reviewed = False
        self.missing = installer.missing_packages()
        self._page_folder: Path | None = None
        scene = slicer.mrmlScene
        self._observers = [
            scene.AddObserver(scene.StartCloseEvent, self._on_closing),
            scene.AddObserver(scene.EndCloseEvent, self._watcher.touch),
            scene.AddObserver(scene.EndImportEvent, self._on_opened),
            scene.AddObserver(scene.NodeRemovedEvent, self._watcher.touch),
        ]
        self._on_opened()

    def changed(self, *_: object) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self.on_change()

    def _on_opened(self, *_: object) -> None:
        self.structures_reviewed = False
        self.outputs.restore_interpolation()
        self._watcher.touch()

    def _on_closing(self, *_: object) -> None:
        self.series = None
        self._remove_page()
        self.runner.say("")
        self.runner.cancel("The scene was closed, so the run was cancelled.")

    def close(self) -> None:
        """Stop the worker, and remove every temporary file."""
        self.on_change = lambda: None
        for observer in self._observers:
            slicer.mrmlScene.RemoveObserver(observer)
        self.runner.stop_worker()
        self._watcher.stop()

    def choose(self, name: str, value: Any) -> None:
        """Set a value, or one of the nodes in `NODE_TYPES`."""
        if name in NODE_TYPES:
            self.settings.set_node(name, value)
        else:
            self.settings[name] = value
        self._watcher.touch()

    def update(self) -> None:
        """Bring the file's summary and the stale marks up to date."""
        if slicer.mrmlScene.IsBatchProcessing():
            self._watcher.touch()
            return
        if not self.missing:
            self.inspection.update()
        record, files = self.record, [self.settings.path("kspace")]
        self.stale = False
        if record:
            try:
                now = inputs.chosen(self.settings, record["series"])
                self.stale, files = now.fingerprint() != record["inputs"], files + now.files()
            except InputError:
                self.stale = True
            flags = {"simulated": record["report"].get("simulated"), "stale": self.stale}
            flags["needs review"] = record["report"]["verdict"] == Verdict.REVIEW
            self.outputs.mark([word for word, raised in flags.items() if raised])
        self._watcher.watch([self.settings.parameter_node(), *self.settings.nodes()], filter(None, files))
        self._watcher.rest()
        self.changed()

    @property
    def is_updating(self) -> bool:
        """Whether a change has yet to show, or the k-space file is being read."""
        return self._watcher.is_waiting or self.inspection.problem == READING

    @property
    def record(self) -> Message | None:
        """Of the latest result: its `report`, whether it is a `series`, and a fingerprint of its `inputs`."""
        return self.settings["record"] or None

    @property
    def is_series(self) -> bool:
        """Whether a run would track frames, instead of estimating one field."""
        summary = self.inspection.summary
        return self.settings["source"] == "stream" or bool(summary and summary["frames"] > 1)

    def busy_obstacle(self) -> str:
        """Why the worker cannot take a job; empty if it can."""
        return NEEDS_PACKAGES if self.missing else "A job is running." if self.runner.task else ""

    def run_obstacle(self) -> str:
        """Why `run` cannot start; empty if it can."""
        if obstacle := self.busy_obstacle():
            return obstacle
        try:
            if prior := self.settings.node("prior"):
                conversion.volume_of(prior)
            inputs.chosen(self.settings, self.is_series)
        except InputError as error:
            return str(error)
        if self.settings["source"] == "kspace" and not self.inspection.summary:
            return READING if self.inspection.problem in ("", READING) else "The k-space file cannot be used."
        return ""

    def export_obstacle(self) -> str:
        """Why `export` cannot start; empty if it can."""
        if not (record := self.record):
            return "There is no result to export."
        if record["series"]:
            return "A series is saved with the scene. For a file per frame, use the command cmetainr track."
        if record["report"]["verdict"] == Verdict.REJECTED:
            return "A rejected result cannot be exported."
        return self.busy_obstacle() or ("" if self.settings["export_folder"] else "Choose a folder to export to.")

    @property
    def has_doubted_structures(self) -> bool:
        """Whether the latest result is accepted, and yet has a structure that needs review."""
        report = self.record["report"] if self.record else {}
        verdicts = [each["verdict"] for each in report.get("structures", [])]
        return Verdict.REVIEW in verdicts and report["verdict"] == Verdict.ACCEPTED

    def run(self) -> None:
        """Estimate, track or listen, as the inputs call for."""
        self.update()
        if obstacle := self.run_obstacle():
            self.runner.say(obstacle, failed=obstacle != READING)
        else:
            self.runner.start("Starting", partial(runs.tracking if self.is_series else runs.estimating, self))

    def keep(self, record: Message, folder: Path | None) -> None:
        """Make this the latest result. `folder` holds its report page."""
        self._remove_page()
        self.settings["record"], self.structures_reviewed = record, False
        self.settings["page"] = (folder / "report.html").read_text(encoding="utf-8") if folder else ""
        self.update()

    def open_report(self) -> None:
        """The page lives in the scene; the browser gets a private copy, which goes with the result."""
        self._remove_page()
        self._page_folder = self.runner.worker.new_folder()
        (page := self._page_folder / "report.html").write_text(self.settings["page"], encoding="utf-8")
        desktop.open_in_browser(page)

    def _remove_page(self) -> None:
        if self._page_folder:
            shutil.rmtree(self._page_folder, ignore_errors=True)

    def export(self) -> None:
        """Write the result into the chosen folder, after asking about any doubt."""
        self.update()
        if (obstacle := self.export_obstacle()) or not (record := self.record):
            self.runner.say(obstacle, failed=True)
            return
        doubtful = record["report"]["verdict"] == Verdict.REVIEW
        if (doubtful and not desktop.confirm(NEEDS_REVIEW)) or (self.stale and not desktop.confirm(IS_STALE)):
            return
        output = self.settings.path("export_folder")

        def prepare(folder: Path) -> Task:
            exporting.write_result(record, self.outputs, folder)
            arguments = {"result_dir": str(folder), "format": self.settings["format"], "output": output}
            arguments["reviewed"] = doubtful or self.structures_reviewed
            if self.settings["format"] == "dicom":
                arguments["onboard_reference"] = self.settings.path("onboard_reference") or None
            return Task("export", arguments, lambda answer: wording.exported(answer, output), cancellable=False)

        self.runner.start("Exporting", prepare, topic="export")

    def use_kspace(self, path: str) -> None:
        self.choose("source", "kspace")
        self.choose("kspace", path)

    @property
    def sample_folder(self) -> Path:
        """The phantom is no patient's, so it may stay, and a saved scene finds it again."""
        return desktop.cache_folder() / f"cMeta-INR sample {__version__}"

    def load_sample(self) -> None:
        """Draw the demo case, offline, and choose it as the input."""
        self._start("Drawing the phantom", lambda _: loading.sample(self))

    def load_prior(self, prior: str, labels: str = "", series: int | None = None) -> None:
        """Add a prior and its contours to the scene, through the library's readers."""
        self._start(
            "Loading the prior", partial(loading.prior, self, {"prior": prior, "labels": labels, "series": series})
        )

    def _start(self, status: str, prepare: Callable[[Path], Task]) -> None:
        if obstacle := self.busy_obstacle():
            self.runner.say(obstacle, failed=True)
        else:
            self.runner.start(status, prepare)

    def check_packages(self) -> None:
        """Another module may have installed some."""
        if self.inspection.problem:
            self.inspection.forget()
        self.missing = installer.missing_packages()
        self.update()

    def install_packages(self) -> None:
        try:
            installer.install(self.missing)
            self.runner.say("")
        except InputError as error:
            self.runner.say(str(error), failed=True)
        self.check_packages()

    def use_python(self, path: str) -> None:
        """An outside Python for the worker; empty for Slicer's own."""
        desktop.set_outside_python(path)
        self.runner.stop_worker()
        self.inspection.forget()
        self.missing = installer.missing_packages()
        self._watcher.touch()
