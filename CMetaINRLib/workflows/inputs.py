"""The prior, from an image or from a fully sampled scan."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..io.images import read_volume
from ..io.kspace import is_kspace, read_scan
from ..io.reading import choose
from ..io.scan_options import AS_STORED, ScanOptions
from ..physics.coverage import require_coverage
from ..volume import Volume


def read_prior(path: Path | str, series: int | str | None = None, options: ScanOptions = AS_STORED) -> Volume:
    """An image, as `read_volume` takes it, or the reconstruction of a fully sampled scan.

    Args:
        series: which volume or frame, counted from 1, if there are several.
        options: how to read the prior if it is k-space.
    """
    path = Path(path)
    if not is_kspace(path):
        return read_volume(path, series)
    scan = read_scan(path, options)
    frames = [0] if scan.frames is None else np.unique(scan.frames).tolist()
    chosen = frames[choose(path, [f"frame {frame}" for frame in frames], series)]
    if scan.frames is not None:
        scan = scan.select(scan.frames == chosen)
    require_coverage(scan, str(path), "a prior")
    from ..physics.reconstruction import reconstruct

    return replace(reconstruct(scan, keep_phase=True), assumptions=scan.assumptions)
