"""The prior, from an image or from a fully sampled scan."""

from pathlib import Path

import numpy as np

from ..errors import InputError
from ..io.images import read_volume
from ..io.kspace import is_kspace, read_scan
from ..io.reading import choose
from ..io.scan_options import AS_STORED, ScanOptions
from ..scan import Scan
from ..volume import Volume

LEAST_COVERAGE = 0.6  # about a third of the spokes that Nyquist's rule asks for
CENTRE, LEAST_CENTRE_COVERAGE = 0.25, 0.95  # gaps here fold the image over, instead of streaking it


def coverage(scan: Scan, radius: float = 1.0) -> float:
    """The share of Nyquist cells that hold a sample, within `radius` times the trajectory's reach."""
    shape = np.array(scan.grid.shape)
    cells = np.rint(scan.trajectory.reshape(-1, 3) * scan.grid.extent.astype(np.float32)).astype(np.int32)
    sampled = np.zeros(shape, bool)
    sampled[*((cells + shape // 2) % shape).T] = True
    reach = np.array([shape[0] / 2, *np.maximum(np.abs(cells[:, 1:]).max(0), 1)])
    offsets = np.ogrid[*(slice(-(size // 2), size - size // 2) for size in shape)]
    inside = sum((offset / half) ** 2 for offset, half in zip(offsets, reach, strict=True)) <= radius**2
    return float(sampled[inside].mean())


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
    if scan.frames is not None:
        frames = np.unique(scan.frames)
        scan = scan.select(scan.frames == frames[choose(path, [f"frame {frame}" for frame in frames], series)])
    whole, centre = coverage(scan), coverage(scan, CENTRE)
    if whole < LEAST_COVERAGE or centre < LEAST_CENTRE_COVERAGE:
        raise InputError(
            f"{path} is too undersampled for a prior: it covers {whole:.0%} of k-space and {centre:.0%} of its centre, "
            f"where {LEAST_COVERAGE:.0%} and {LEAST_CENTRE_COVERAGE:.0%} are needed. Give a full scan or an image."
        )
    from ..physics.reconstruction import reconstruct

    return reconstruct(scan, keep_phase=True)
