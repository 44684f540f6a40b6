"""Tasks that bring a prior into the scene and choose it."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import slicer

from CMetaINRLib.volume import Volume

from . import conversion, desktop
from .conversion import Node
from .inputs import ORIGIN
from .process import Message
from .runner import Task
from .settings import NODE_TYPES

if TYPE_CHECKING:
    from .session import Session


def sample(session: "Session") -> Task:
    def on_done(answer: Message) -> None:
        session.use_kspace(str(session.sample_folder / "kspace.mrd"))
        _add_prior(session, session.sample_folder, "Phantom")

    return Task("sample", {"folder": str(session.sample_folder)}, on_done)


def prior(session: "Session", files: Message, folder: Path) -> Task:
    def on_done(answer: Message) -> str | None:
        if "volumes" in answer:
            session.offered_volumes = answer["volumes"]
            return f"There are {len(answer['volumes'])} volumes. Choose a series, and load again."
        _add_prior(session, folder, "Prior").SetAttribute(ORIGIN, json.dumps(answer["origin"]))
        return "\n".join(answer["assumptions"]) or None

    return Task("load", files | {"folder": str(folder), "scan_options": session.settings.prior_options()}, on_done)


def _add_prior(session: "Session", folder: Path, name: str) -> Node:
    scene, labels = slicer.mrmlScene, None
    volume = scene.AddNewNodeByClass(NODE_TYPES["prior"], scene.GenerateUniqueName(name))
    conversion.set_volume(volume, Volume(*conversion.read_array(folder / "prior.nrrd")))
    if (folder / "labels.nrrd").exists():
        labels = scene.AddNewNodeByClass(NODE_TYPES["labels"], f"{volume.GetName()} contours")
        conversion.read_segments(labels, folder / "labels.nrrd")
    session.choose("prior", volume)
    session.choose("labels", labels)
    desktop.fit_views(volume)
    return volume
