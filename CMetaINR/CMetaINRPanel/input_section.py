"""The top of the panel: what to compute from."""

from dataclasses import fields
from functools import partial
from pathlib import Path

from CMetaINRLib.catalogue import PRESETS, named_models
from CMetaINRLib.errors import flag
from CMetaINRLib.io.scan_options import ScanOptions

from . import desktop, dropping, inputs, wording
from .controls import Form, button, combo_box, label, set_items, set_text
from .inspection import READING
from .session import Session
from .settings import SOURCES, option_key

ANY_FILE = "All files (*)"
PRESET_TEXTS = {name: f"{name}: {text[0].lower()}{text[1:]}" for name, text in PRESETS.items()}
DEVICES = {"auto": "A GPU if there is one", "cpu": "CPU", "cuda": "GPU"}


class InputSection:
    """The few inputs that every run needs; the rest is folded away."""

    def __init__(self, session: Session) -> None:
        self._session, self._model = session, ""
        self.form = form = Form(session, "Inputs")
        self._sample = form.add(button("sample", "Load the sample case", session.load_sample, "A drawn phantom"))
        form.node("prior", "Prior", "The sharp volume from before")
        form.node("labels", "Contours", "Optional: a segmentation drawn on the prior")
        form.choice("source", "On-board data", "Where the present anatomy comes from", lambda: SOURCES)
        form.path("kspace", "K-space", "You can also drop the file on the window", [dropping.NAME_FILTER, ANY_FILE])
        self._summary = form.add(label("summary"))
        form.node("onboard_image", "On-board volume", "Stands in for k-space")
        form.number(
            "spokes", "Simulate", "Use only this many spokes of the volume", 0, 999, " spokes", "No: use it all"
        )
        form.number("port", "Port", "Only programs on this computer can connect", 0, 65535, zero="Any free one")
        form.path(
            "reference_scan",
            "Reference scan",
            "Optional: an earlier, well-sampled scan or image from the on-board sequence",
            [ANY_FILE],
        )
        form.choice("model", "Model", "The trained networks", lambda: {name: name for name in named_models()})
        self._licence = form.add(label("licence"))
        form.choice("preset", "Preset", "How the method's parts are arranged", lambda: PRESET_TEXTS)
        self._tracking = self._add_tracking(form.add_form("Tracking"))
        self._check = self._add_check(form.add_form("Independent check"))
        more = form.add_form("More settings")
        more.node("initial_transform", "Initial transform", "A rigid transform that would move the prior onto the scan")
        more.path("distortion", "Distortion", "A field of gradient non-linearity: raw point + vector = true point")
        more.path("model_file", "Model file", "Used in place of the named model", ["Model (*.safetensors)"])
        more.choice("device", "Device", "Where to compute", lambda: DEVICES)
        self._add_scan_options(more.add_form("Reading k-space"))
        self._loader = PriorLoader(session, more.add_form("Load a prior from DICOM or a file"))

    def _add_tracking(self, form: Form) -> Form:
        def structures() -> dict[str, str]:
            return {name: name for name in inputs.structure_names(self._session.settings)}

        form.choice("target", "Target", "The structure that is plotted and compared with the margin", structures)
        form.number("margin", "Margin", "Around the target's place in the prior", 0.1, 99.0, " mm")
        form.number("latency", "Latency", "How far ahead the target's place is predicted", 0.0, 9.0, " s")
        form.number("calibration_frames", "Calibration", "The first frames, fitted together", 1, 999, " frames")
        form.number("frame_seconds", "Frame time", "Option --frame-seconds", 0.0, 99.0, " s", "From the scan")
        return form

    @staticmethod
    def _add_check(form: Form) -> Form:
        form.node("check_labels", "On-board contours", "Drawn on the on-board anatomy, and named as the prior's")
        form.node("prior_landmarks", "Prior landmarks", "Paired with the on-board ones by name, or else in order")
        form.node("onboard_landmarks", "On-board landmarks", "The same points in the on-board anatomy")
        return form

    @staticmethod
    def _add_scan_options(form: Form) -> None:
        """Titled as on the command line, because error messages name them so."""
        form.add(label("scan_help", "Needed only for what the file does not say itself."))
        for option in fields(ScanOptions):
            name, title, tip = option_key(option.name), flag(option.name), option.metadata["help"]
            choices = ("yes", "no") if option.metadata["type"] is bool else option.metadata["choices"]
            if choices:
                form.choice(name, title, tip, partial(dict, {"": "As in the file"} | {each: each for each in choices}))
            else:
                form.text(name, title, tip, " ".join(option.metadata["parts"]))

    def refresh(self) -> None:
        session, settings = self._session, self._session.settings
        self.form.refresh()
        for name, source in {"kspace": "kspace", "onboard_image": "image", "spokes": "image", "port": "stream"}.items():
            self.form.show_row(name, settings["source"] == source)
        self._tracking.widget.visible, self._check.widget.visible = session.is_series, not session.is_series
        set_text(self._summary, session.inspection.text, session.inspection.problem not in ("", READING))
        if (model := settings.path("model_file") or settings["model"]) != self._model:
            self._model = model
            set_text(self._licence, wording.model_note(model))
        self._sample.enabled = not session.busy_obstacle()
        self._sample.toolTip = session.busy_obstacle() or "A drawn phantom, made on this computer"
        self._loader.refresh()


class PriorLoader:
    """For what Slicer does not read itself, such as an RTSTRUCT or a fully sampled scan."""

    def __init__(self, session: Session, form: Form) -> None:
        self._session = session
        self._prior = desktop.path_picker(False, [ANY_FILE], self._on_other_prior)
        self._labels = desktop.path_picker(False, [ANY_FILE], lambda *_: None)
        self._series = combo_box("series")
        form.add_titled(
            "prior_file", "Prior", self._prior, "An image, a DICOM file or folder, or fully sampled k-space"
        )
        form.add_titled("series", "Series", self._series, "Filled in if there are several series, phases or echoes")
        form.add_titled("labels_file", "Contours", self._labels, "Optional: an RTSTRUCT, .seg.nrrd or label map")
        self._load = form.add(button("load", "Load", self._on_load))

    def _on_other_prior(self, *_: object) -> None:
        self._session.offered_volumes = []
        self.refresh()

    def _on_load(self) -> None:
        prior, labels = (
            each.currentPath and str(Path(each.currentPath).absolute()) for each in (self._prior, self._labels)
        )
        self._session.load_prior(prior, labels, max(self._series.currentIndex, 0) or None)

    def refresh(self) -> None:
        offered = self._session.offered_volumes
        set_items(self._series, ["Choose one", *offered] if offered else [])
        self._series.enabled = bool(offered)
        obstacle = self._session.busy_obstacle() or ("" if self._prior.currentPath else "Choose the prior's file.")
        self._load.enabled, self._load.toolTip = not obstacle, obstacle
