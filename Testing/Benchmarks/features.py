"""Each feature, as each interface asks for it. Later ones use the result of the first."""

import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

import CMetaINRLib as library
from CMetaINRLib.fitting.devices import computing
from CMetaINRLib.networks.model import Model, load_model
from CMetaINRLib.pipelines.outcome import result_of
from CMetaINRLib.pipelines.presets import STAGES
from CMetaINRLib.reporting.page import result_page
from CMetaINRLib.training.batches import draw_batch
from CMetaINRLib.training.cohort import read_patient
from CMetaINRLib.training.regnet_stage import RegNetTrainer

from .fits import fitted

FRAMES, CALIBRATING = 8, 6


@dataclass(frozen=True)
class Feature:
    """`command` gives the command's arguments, and `task` is the worker's; None where an interface lacks it."""

    name: str
    python: Callable[[], object]
    command: Callable[[], list] | None = None
    task: tuple[str, dict] | None = None
    prepare: Callable[[], object] = object  # not timed


def _flags(options: dict) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def _job(name: str, run: Callable[[], object], options: dict, label: str, **extra: object) -> Feature:
    task = {"job": options | {"scan_options": {}, "output": f"{options['output']}-panel"}, "sources": {}, **extra}
    return Feature(label, run, lambda: [name, *_flags(options)], (name, task))


def _estimating(folder: Path, device: str) -> Iterator[Feature]:
    files = {"prior": folder / "prior", "labels": folder / "rtstruct.dcm", "device": device}
    estimating = files | {"kspace": folder / "scan.mrd", "output": folder / "result"}
    yield _job("estimate", lambda: library.estimate_files(library.EstimateJob(**estimating)), estimating, "Estimate")

    @cache
    def inputs():
        prior = library.read_volume(folder / "prior.nrrd")
        return prior, library.read_scan(folder / "scan.mrd"), library.read_contours(folder / "labels.nrrd", prior)

    @cache
    def found():
        return fitted(STAGES["default"], load_model("general", torch.device(device)), *inputs())

    result = cache(lambda: library.estimate(*inputs(), device=device))
    yield Feature("Estimate, in memory", lambda: library.estimate(*inputs(), device=device), prepare=inputs)
    yield Feature(
        "Of which verdict, warped prior and contours",
        computing()(lambda: result_of(found(), *inputs()[::2])),
        prepare=found,
    )
    yield Feature("Report", lambda: result_page(result()), prepare=result)
    tracking = files | {"kspace": folder / "series.mrd", "output": folder / "series", "calibration_frames": CALIBRATING}
    label = f"Track {FRAMES} frames"
    yield _job("track", lambda: library.track_files(library.TrackJob(**tracking)), tracking, label, folder=folder)


def _reading(folder: Path) -> Iterator[Feature]:
    """The commands and the worker also describe or convert what they read."""
    loading = {"folder": folder / "loaded", "labels": "", "series": 1, "scan_options": {}}
    loading["folder"].mkdir(parents=True, exist_ok=True)
    for kind, name in {
        "NRRD": "prior.nrrd",
        "NIfTI": "prior.nii.gz",
        "MetaImage": "prior.mha",
        "DICOM": "prior",
    }.items():
        path = folder / name
        task = ("load", loading | {"prior": path})
        yield Feature(f"Read {kind}", partial(library.read_volume, path), ["inspect", path].copy, task)
    prior = cache(lambda: library.read_volume(folder / "prior"))
    for kind, path in {"label map": folder / "labels.nrrd", "RTSTRUCT": folder / "rtstruct.dcm"}.items():
        task = ("load", loading | {"prior": folder / "prior", "labels": path})
        yield Feature(
            f"Read {kind}", lambda path=path: library.read_contours(path, prior()), ["inspect", path].copy, task
        )
    placed = {"geometry_from": str(folder / "prior.nrrd")}
    arrays = placed | {"axes": "samples,spokes,partitions,coils", "trajectory_unit": "cycles-per-voxel"}
    for kind, name, options in (
        ("ISMRMRD", "scan.mrd", {}),
        ("BART", "ksp.cfl", placed | {"trajectory": str(folder / "traj.cfl")}),
        ("MATLAB", "scan.mat", arrays),
        ("NumPy", "scan.npz", arrays),
        ("HDF5", "scan.h5", arrays),
    ):
        yield Feature(
            f"Read {kind}",
            partial(library.read_scan, folder / name, library.ScanOptions(**options)),
            ["inspect", folder / name, *_flags(options)].copy,
            ("inspect", {"path": folder / name, "scan_options": options, "prior": None}),
        )


def _writing(folder: Path, coils: int) -> Iterator[Feature]:
    for kind in ("nrrd", "nifti", "itk", "dicom"):
        options = {"format": kind, "output": folder / "exported"}
        yield Feature(
            f"Export {kind}",
            lambda options=options: library.export(folder / "result", reviewed=True, **options),
            ["export", folder / "result", "--reviewed", *_flags(options)].copy,
            ("export", options | {"result_dir": folder / "result", "reviewed": True}),
        )
    image = folder / "onboard.nrrd"
    yield Feature(
        "Simulate",
        lambda: library.simulate(library.read_volume(image), coils=coils),
        ["simulate", *_flags({"image": image, "coils": coils, "output": folder / "simulated"})].copy,
    )


def _training(folder: Path, device: str) -> Iterator[Feature]:
    """Subjects are crops, so the cohort's size counts only while it is read."""
    cohort, image = folder / "cohort", folder / "onboard.nrrd"
    settings = {"cohort": cohort, "steps": 1, "meta_steps": 0, "validate_every": 0}
    models = (folder / f"{os.getpid()}-{number}.safetensors" for number in itertools.count())
    if not cohort.exists():
        cohort.mkdir()
        (cohort / image.name).hardlink_to(image)
    trainer, patients = RegNetTrainer(Model().regnet.to(device), True), [read_patient("a", [(image, None)])]

    def step() -> None:
        trainer.step(draw_batch(np.random.default_rng(0), 4, patients, 0, torch.device(device)), 1e-3)

    yield Feature("A training step", step)
    yield Feature(
        "Train one step, validate and save",
        lambda: library.train(library.TrainingSettings(**settings), next(models), device),
        lambda: ["train", *_flags(settings | {"output": next(models), "device": device})],
    )


def features(folder: Path, coils: int, device: str) -> Iterator[Feature]:
    """`folder` holds what `Testing.clinic` writes."""
    return itertools.chain(
        _estimating(folder, device), _reading(folder), _writing(folder, coils), _training(folder, device)
    )
