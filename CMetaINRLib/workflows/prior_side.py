"""Reading what a job knows before the scan, and recording what it was given."""

import hashlib
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..catalogue import model_path
from ..contours import Contours
from ..errors import unused
from ..identity import ANONYMOUS, Identity
from ..io.contours import read_contours
from ..io.guard import REPORT, Guard
from ..io.images import read_field
from ..io.kspace import is_kspace
from ..io.transforms import read_rigid
from ..reference import Reference
from ..volume import Field, Volume
from .inputs import read_prior
from .jobs import Job

FILE_OPTIONS = ("geometry_from", "trajectory", "coil_maps", "group", "data")


@dataclass(frozen=True)
class PriorSide:
    """This is the prior, and what comes with it. `assumptions` are those that neither it nor its contours carry."""

    prior: Volume
    contours: Contours | None
    initial_transform: np.ndarray | None
    distortion: Field | None
    assumptions: list[str]
    reference: Reference | None = None


def guard_of(job: Job) -> Guard:
    """Return the guard of a job's result. One that could not be saved is refused now, before any work."""
    options = (getattr(job.scan_options, name) for name in FILE_OPTIONS)
    guard = Guard(Path(job.output), [*job.files().values(), *options, *(getattr(job, "check_landmarks", None) or ())])
    guard.displaced([REPORT])
    return guard


def read_prior_side(job: Job, onboard: Identity = ANONYMOUS) -> PriorSide:
    """Read and check each file. The on-board frame of reference tells which way a DICOM registration runs."""
    prior = read_prior(job.prior, job.series, job.prior_options)
    prior = replace(prior, identity=job.prior_identity or prior.identity)
    frames = onboard.frame_of_reference, prior.identity.frame_of_reference
    return PriorSide(
        prior,
        read_contours(job.labels, prior) if job.labels else None,
        read_rigid(job.initial_transform, *frames) if job.initial_transform else None,
        read_field(job.distortion) if job.distortion else None,
        _unused(job),
    )


def _unused(job: Job) -> list[str]:
    sentences = []
    if job.prior_options.spoke_range and not is_kspace(job.prior):
        sentences.append(unused("prior_spoke_range", "the prior is an image"))
    if getattr(job, "onboard_image", None):
        # A prior or a reference scan that is k-space takes the conventions, but not the choice of readouts.
        shared = any(map(is_kspace, (job.prior, job.reference_scan or "")))
        taken = asdict(job.scan_options.for_whole_scan()) if shared else {}
        names = [each.name for each in fields(job.scan_options) if taken.get(each.name) is None]
        sentences += job.scan_options.unused(names, "the scan is an image")
    return sentences


def _sha256(path: Path) -> str:
    """Of a file; of a folder, the hash of its files' hashes in order of name."""
    if path.is_dir():
        return hashlib.sha256("".join(_sha256(each) for each in sorted(path.iterdir())).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def given(job: Job) -> dict[str, dict[str, Any]]:
    """Return the provenance. It holds no file's name, since names often identify the patient."""
    paths = {name: Path(path) for name, path in job.files().items()} | {"model": model_path(job.model)}
    options = {name: value for name, value in asdict(job.scan_options).items() if value is not None}
    return {
        "scan_options": {name: "given" if name in FILE_OPTIONS else value for name, value in options.items()},
        "sha256": {name: _sha256(path) for name, path in paths.items() if path.exists()},
    }
