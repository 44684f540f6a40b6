"""What the user chose. It lives in the module's parameter node, so it is saved with the scene."""

import json
from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from CMetaINRLib.errors import InputError, flag
from CMetaINRLib.io.scan_options import ScanOptions
from CMetaINRLib.workflows.jobs import TrackJob

from .conversion import Node

SOURCES = {"kspace": "K-space file", "image": "Volume in the scene", "stream": "Live ISMRMRD stream"}
NODE_TYPES = {
    "prior": "vtkMRMLScalarVolumeNode",
    "labels": "vtkMRMLSegmentationNode",
    "onboard_image": "vtkMRMLScalarVolumeNode",
    "initial_transform": "vtkMRMLTransformNode",
    "check_labels": "vtkMRMLSegmentationNode",
    "prior_landmarks": "vtkMRMLMarkupsFiducialNode",
    "onboard_landmarks": "vtkMRMLMarkupsFiducialNode",
}
TRACKING = ("calibration_frames", "margin", "latency")
DEFAULTS: dict[str, Any] = {
    "source": "kspace",
    "spokes": 0,
    "port": 9002,
    "frame_seconds": 0.0,
    "format": "nrrd",
    **{name: getattr(TrackJob, name) for name in ("model", "preset", "device", *TRACKING)},
}


def option_key(name: str) -> str:
    """The setting that holds a field of `ScanOptions`, as text."""
    return f"scan.{name}"


class Settings:
    """JSON values and nodes by name. A value that has no default is empty text."""

    def __init__(self, parameter_node: Callable[[], Node]) -> None:
        self.parameter_node = parameter_node

    def __getitem__(self, name: str) -> Any:
        stored = self.parameter_node().GetParameter(name)
        return json.loads(stored) if stored else DEFAULTS.get(name, "")

    def __setitem__(self, name: str, value: Any) -> None:
        self.parameter_node().SetParameter(name, json.dumps(value))

    def has(self, name: str) -> bool:
        """Whether a value is more than empty text, without decoding a long one."""
        return self.parameter_node().GetParameter(name) not in ("", '""')

    def node(self, name: str) -> Node | None:
        return self.parameter_node().GetNodeReference(name)

    def nodes(self) -> list[Node]:
        """Every chosen input."""
        return [node for name in NODE_TYPES if (node := self.node(name))]

    def set_node(self, name: str, node: Node | None) -> None:
        self.parameter_node().SetNodeReferenceID(name, node.GetID() if node else None)

    def path(self, name: str) -> str:
        """Absolute, since the worker runs in another folder; or empty."""
        return str(Path(self[name]).expanduser().absolute()) if self[name] else ""

    def scan_options(self) -> dict[str, Any]:
        """The fields of `ScanOptions` that are filled in."""
        options: dict[str, Any] = {}
        for option in fields(ScanOptions):
            kind, text = option.metadata["type"], self[option_key(option.name)].strip()
            if not text:
                continue
            try:
                options[option.name] = (
                    text if kind is str else text == "yes" if kind is bool else [kind(part) for part in text.split()]
                )
            except ValueError:
                form = " ".join(option.metadata["parts"])
                raise InputError(f"{flag(option.name)} cannot be '{text}'. Give it as {form}.") from None
        ScanOptions(**options)
        return options

    def prior_options(self) -> dict[str, Any]:
        """For a prior that is loaded from k-space: the on-board scan's conventions, but not its choice of readouts."""
        return asdict(ScanOptions(**self.scan_options()).for_whole_scan())
