"""A job's reference scan, which is prepared once however many jobs name it."""

import hashlib
import pickle
from dataclasses import replace
from pathlib import Path

from ..errors import InputError, about
from ..io.images import read_volume
from ..io.kspace import is_kspace, read_scan
from ..io.reference import read_reference
from ..progress import Monitor
from ..reference import Reference
from ..scan import Scan
from ..volume import Volume
from .jobs import Job
from .prior_side import PriorSide

_LATEST: dict[bytes, Reference] = {}  # one at most, and only in memory


def _digest(*inputs: object) -> bytes:
    return hashlib.sha256(pickle.dumps(inputs, pickle.HIGHEST_PROTOCOL)).digest()  # it is never loaded


def with_reference(job: Job, side: PriorSide, monitor: Monitor) -> PriorSide:
    """Add the job's reference, which is read or prepared unless the latest job had the same one."""
    path = Path(job.reference_scan or "")
    if job.reference_spoke_range and not is_kspace(path):
        raise InputError("--reference-spoke-range needs k-space as --reference-scan.")
    stored = path.suffix.lower() == ".safetensors"
    if job.reference_series and (stored or is_kspace(path) or not job.reference_scan):
        raise InputError("--reference-series needs an image as --reference-scan.")
    if not job.reference_scan:
        return side
    if stored:
        return replace(side, reference=read_reference(path))
    scan: Scan | Volume
    if is_kspace(path):
        scan = read_scan(path, job.scan_options.for_whole_scan(job.reference_spoke_range))
    else:
        scan = read_volume(path, job.reference_series, option="reference_series")
    # By content, since the panel writes its inputs anew for each job, and a file may change under one name.
    key = _digest(side.prior, scan, side.initial_transform, side.distortion, str(job.model), job.device)
    if key not in _LATEST:
        from ..pipelines.reference import prepare_reference

        reference = prepare_reference(
            side.prior,
            scan,
            model=job.model,
            device=job.device,
            initial_transform=side.initial_transform,
            distortion=side.distortion,
            progress=monitor,
        )
        _LATEST.clear()
        _LATEST[key] = reference
    assumptions = side.assumptions + about("The reference scan", scan.assumptions)
    return replace(side, reference=_LATEST[key], initial_transform=None, assumptions=assumptions)
