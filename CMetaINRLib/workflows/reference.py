"""A job's reference scan, which is prepared once however many jobs name it."""

import hashlib
import pickle
from pathlib import Path

from ..errors import InputError
from ..io.images import read_volume
from ..io.kspace import is_kspace, read_scan
from ..io.reference import read_reference
from ..progress import Monitor
from ..reference import Reference
from .jobs import Job
from .prior_side import PriorSide

_LATEST: dict[bytes, Reference] = {}  # one at most, and only in memory


def _digest(*inputs: object) -> bytes:
    return hashlib.sha256(pickle.dumps(inputs, pickle.HIGHEST_PROTOCOL)).digest()  # it is never loaded


def reference_of(job: Job, side: PriorSide, monitor: Monitor) -> Reference | None:
    """Read or prepare the job's reference, unless the latest job had the same one."""
    if job.reference_spoke_range and not is_kspace(job.reference_scan or ""):
        raise InputError("--reference-spoke-range needs k-space as --reference-scan.")
    if not job.reference_scan:
        return None
    if Path(job.reference_scan).suffix.lower() == ".safetensors":
        return read_reference(job.reference_scan)
    options = job.scan_options.for_whole_scan(job.reference_spoke_range)
    scan = read_scan(job.reference_scan, options) if is_kspace(job.reference_scan) else read_volume(job.reference_scan)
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
    return _LATEST[key]
