"""Each feature, as each interface asks for it. Later ones use the result of the first."""

import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import CMetaINRLib as library

FRAMES, CALIBRATING = 8, 6
TRAINING_STEPS = 5


@dataclass(frozen=True)
class Feature:
    """`command` gives the command's arguments, and `task` is the worker's; None where an interface lacks it."""

    name: str
    python: Callable[[], object]
    command: Callable[[], list] | None = None
    task: tuple[str, dict] | None = None


def _flags(options: dict) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def _job(name: str, run: Callable[[], object], options: dict, label: str, **extra: object) -> Feature:
    task = {"job": options | {"scan_options": {}}, "sources": {}, **extra}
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
        from CMetaINRLib.estimation import devices, estimator, motion, presets
        from CMetaINRLib.networks.model import load_model
        from CMetaINRLib.progress import SILENT

        where = devices.choose_device(device)
        workspace = estimator.open_workspace(*inputs()[:2], None, None, where)
        return workspace, motion.find_motion(
            workspace, load_model("general", where), presets.RECIPES["default"], SILENT
        )

    def assess():
        from CMetaINRLib.estimation.assessment import assess

        return assess(*found(), *inputs()[::2])

    def page():
        from CMetaINRLib.reporting.page import result_page

        return result_page(result())

    result = cache(lambda: library.estimate(*inputs(), device=device))
    yield Feature("Estimate, in memory", lambda: library.estimate(*inputs(), device=device))
    yield Feature("Of which verdict, warped prior and contours", assess)
    yield Feature("Report", page)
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


def _writing(folder: Path, coils: int, device: str) -> Iterator[Feature]:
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
    # Training crops its subjects, so the cohort's size counts only while it is read.
    (cohort := folder / "cohort").mkdir(exist_ok=True)
    settings = {"cohort": cohort, "steps": TRAINING_STEPS, "meta_steps": 0, "validate_every": 0}
    models = (folder / f"{os.getpid()}-{number}.safetensors" for number in itertools.count())

    def train() -> None:
        if not (cohort / image.name).exists():
            (cohort / image.name).hardlink_to(image)
        library.train(library.TrainingSettings(**settings), next(models), device)

    yield Feature(
        f"Train {TRAINING_STEPS} steps",
        train,
        lambda: ["train", *_flags(settings | {"output": next(models), "device": device})],
    )


def features(folder: Path, coils: int, device: str) -> list[Feature]:
    """`folder` holds what `Testing.clinic` writes."""
    return [*_estimating(folder, device), *_reading(folder), *_writing(folder, coils, device)]
