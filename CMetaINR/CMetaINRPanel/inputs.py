"""The chosen inputs, as a job that the worker can read."""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from CMetaINRLib.contours import distinct
from CMetaINRLib.errors import InputError
from CMetaINRLib.grid import Grid
from CMetaINRLib.io.contours import write_contours
from CMetaINRLib.io.images import write_volume
from CMetaINRLib.io.tables import write_csv
from CMetaINRLib.volume import Volume

from . import conversion, desktop, fingerprints
from .conversion import Node
from .settings import TRACKING, Settings

ORIGIN = "CMetaINR.Origin"  # on a volume that the panel loaded: its identity, and where it lay
LANDMARKS = ("prior_landmarks", "onboard_landmarks")
FILE_OPTIONS = ("geometry_from", "trajectory", "coil_maps")


@dataclass(frozen=True)
class Inputs:
    """Only what the run will use: `values` and `nodes` are named as the job's fields."""

    values: dict[str, Any]
    nodes: dict[str, Node]

    def files(self) -> list[str]:
        """Those that the run reads, besides the nodes."""
        named = [self.values.get(name) for name in ("kspace", "reference_scan", "distortion", "model")]
        return [path for path in named + [self.values["scan_options"].get(name) for name in FILE_OPTIONS] if path]

    def fingerprint(self) -> str:
        nodes = {name: fingerprints.of_node(node) for name, node in self.nodes.items()}
        return fingerprints.digest((self.values, nodes, [fingerprints.of_file(path) for path in self.files()]))


@dataclass
class Staged:
    """Attributes:
    sources: for each volume that has one, what the worker needs to find its DICOM identity.
    names: of the node behind each temporary file, for messages.
    """

    job: dict[str, Any]
    sources: dict[str, Any] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)


def chosen(settings: Settings, series: bool) -> Inputs:
    """Raises `InputError` with the next thing to do, if they cannot be run."""
    source = settings["source"]
    names = ["prior", "labels", "initial_transform"]
    names += ["onboard_image"] * (source == "image") + ["check_labels", *LANDMARKS] * (not series)
    nodes = {name: node for name in names if (node := settings.node(name))}
    values = {
        "model": settings.path("model_file") or settings["model"],
        "preset": settings["preset"],
        "device": settings["device"],
        "distortion": settings.path("distortion") or None,
        "scan_options": {} if source == "image" else settings.scan_options(),
    }
    if reference := settings.path("reference_scan"):  # left out otherwise, so that older scenes keep their fingerprint
        values["reference_scan"] = reference
    if source == "image":
        values["spokes"] = settings["spokes"] or None
    elif source == "stream":
        values["listen"] = settings["port"]
    else:
        values["kspace"] = settings.path("kspace")
    if series:
        values |= {name: settings[name] for name in TRACKING}
        values |= {"target": target(settings), "frame_seconds": settings["frame_seconds"] or None}
    _check(values, nodes)
    return Inputs(values, nodes)


def structure_names(settings: Settings) -> list[str]:
    labels = settings.node("labels")
    return distinct([each.GetName() for each in conversion.segments(labels.GetSegmentation())]) if labels else []


def target(settings: Settings) -> str | None:
    """The chosen structure, or else the first."""
    names = structure_names(settings)
    return settings["target"] if settings["target"] in names else next(iter(names), None)


def _check(values: dict[str, Any], nodes: dict[str, Node]) -> None:
    if "prior" not in nodes:
        raise InputError("Choose the prior volume.")
    if values.get("kspace") == "":
        raise InputError("Choose the on-board k-space file, or drop it on the window.")
    if "spokes" in values and "onboard_image" not in nodes:
        raise InputError("Choose the on-board volume.")
    if sum(name in nodes for name in LANDMARKS) == 1:
        raise InputError("Choose landmarks in both the prior and the on-board anatomy, or in neither.")
    for node in nodes.values():
        conversion.placement(node)
    initial = nodes.get("initial_transform")
    if initial and not initial.IsLinear():
        raise InputError(f"The initial transform '{initial.GetName()}' is not linear. Choose a rigid one.")
    parent = nodes["prior"].GetParentTransformNode()
    if initial and parent and (parent is initial or parent.IsTransformNodeMyParent(initial)):
        raise InputError(f"The prior already lies under '{initial.GetName()}'. Set the initial transform to None.")


def shown_grid(volume: Node) -> Grid:
    """Where the views show a volume."""
    return conversion.upright(conversion.volume_of(volume).grid.moved(conversion.placement(volume)))


def stage(inputs: Inputs, folder: Path) -> Staged:
    """Write each node into `folder` as the views show it, so that every parent transform is honoured."""
    staged = Staged(inputs.values | {"output": str(folder / "result")})
    for name, node in inputs.nodes.items():
        matrix, path = conversion.placement(node), folder / f"{name}.nrrd"
        if name in ("prior", "onboard_image"):
            own = conversion.volume_of(node)
            write_volume(conversion.placed(Volume(own.array.astype(np.float32, copy=False), own.grid), matrix), path)
            staged.sources[name] = _source(node, own.grid, folder / f"{name}_dicom")
        elif name in ("labels", "check_labels"):
            write_contours(conversion.contours_of(node, matrix, shown_grid(inputs.nodes["prior"])), path)
        elif name in LANDMARKS:
            rows = [(label, *(matrix @ [*point, 1])[:3].tolist()) for label, point in conversion.points_of(node)]
            write_csv(path := path.with_suffix(".csv"), ("name", "x", "y", "z"), rows)
        else:
            back = np.linalg.inv(conversion.to_world(node, node))
            affine = sitk.AffineTransform(back[:3, :3].ravel().tolist(), back[:3, 3].tolist())
            sitk.WriteTransform(affine, str(path := path.with_suffix(".tfm")))
        staged.job[name], staged.names[str(path)] = str(path), f"'{node.GetName()}'"
    if LANDMARKS[0] in staged.job:
        staged.job["check_landmarks"] = [staged.job.pop(name) for name in LANDMARKS]
    return staged


def _source(volume: Node, grid: Grid, dicom: Path) -> dict[str, Any] | None:
    corners = grid.corners.tolist()
    if origin := volume.GetAttribute(ORIGIN):
        return {"origin": json.loads(origin), "corners": corners}
    if not (files := desktop.dicom_files(volume)):
        return None
    dicom.mkdir()
    for index, file in enumerate(files):  # their own folder may hold other phases of the series
        shutil.copyfile(file, dicom / f"{index}.dcm")
    return {"dicom": str(dicom), "corners": corners}
