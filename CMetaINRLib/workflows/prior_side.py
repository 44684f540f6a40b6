"""Reading what a job knows before the scan, and recording what it was given."""

import hashlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..catalogue import model_path
from ..contours import Contours
from ..errors import InputError
from ..io.contours import read_contours
from ..io.images import read_field
from ..io.results import OWNED
from ..io.transforms import read_rigid
from ..volume import Field, Volume
from .inputs import read_prior
from .jobs import Job

HASHED = (
    "prior",
    "kspace",
    "onboard_image",
    "reference_scan",
    "labels",
    "initial_transform",
    "distortion",
    "check_labels",
)
FILE_OPTIONS = ("geometry_from", "trajectory", "coil_maps", "group", "data")


@dataclass(frozen=True)
class PriorSide:
    """The prior, and what comes with it."""

    prior: Volume
    contours: Contours | None
    initial_transform: np.ndarray | None
    distortion: Field | None


def read_prior_side(job: Job) -> PriorSide:
    """Read and check each file."""
    output, taken = (
        Path(job.output).resolve(),
        [Path(path).resolve() for name in HASHED if (path := getattr(job, name, None))],
    )
    if clash := next((path for path in taken if path.parent == output and path.name in OWNED), None):
        raise InputError(f"The result would take the place of the input {clash}. Name another --output folder.")
    if output.is_file():
        raise InputError(f"{output} is a file. Name a folder as --output.")
    prior = read_prior(job.prior, job.series, job.prior_options)
    return PriorSide(
        replace(prior, identity=job.prior_identity or prior.identity),
        read_contours(job.labels, prior) if job.labels else None,
        read_rigid(job.initial_transform) if job.initial_transform else None,
        read_field(job.distortion) if job.distortion else None,
    )


def _sha256(path: Path) -> str:
    """Of a file; of a folder, the hash of its files' hashes in order of name."""
    if path.is_dir():
        return hashlib.sha256("".join(_sha256(each) for each in sorted(path.iterdir())).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def given(job: Job) -> dict[str, dict[str, Any]]:
    """Provenance. It holds no file's name, since names often identify the patient."""
    paths = {name: Path(path) for name in HASHED if (path := getattr(job, name, None))} | {
        "model": model_path(job.model)
    }
    options = {name: value for name, value in asdict(job.scan_options).items() if value is not None}
    return {
        "scan_options": {name: "given" if name in FILE_OPTIONS else value for name, value in options.items()},
        "sha256": {name: _sha256(path) for name, path in paths.items() if path.exists()},
    }
