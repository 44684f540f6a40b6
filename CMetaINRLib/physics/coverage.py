"""Whether a scan is sampled well enough to be reconstructed by itself."""

import numpy as np

from ..errors import InputError
from ..scan import Scan

LEAST_COVERAGE = 0.6  # about a third of the spokes that Nyquist's rule asks for
CENTRE, LEAST_CENTRE_COVERAGE = 0.25, 0.95  # gaps here fold the image over, instead of streaking it


def coverage(scan: Scan, radius: float = 1.0) -> float:
    """Return the share of Nyquist cells that hold a sample, within `radius` times the trajectory's reach."""
    shape = np.array(scan.grid.shape)
    cells = np.rint(scan.trajectory.reshape(-1, 3) * scan.grid.extent.astype(np.float32)).astype(np.int32)
    sampled = np.zeros(shape, bool)
    sampled[*((cells + shape // 2) % shape).T] = True
    reach = np.array([shape[0] / 2, *np.maximum(np.abs(cells[:, 1:]).max(0), 1)])
    offsets = np.ogrid[*(slice(-(size // 2), size - size // 2) for size in shape)]
    inside = sum((offset / half) ** 2 for offset, half in zip(offsets, reach, strict=True)) <= radius**2
    return float(sampled[inside].mean())


def require_coverage(scan: Scan, name: str, role: str, pixel_mm: float = 0.0) -> None:
    """Refuse a scan that leaves gaps in the k-space of its own pixels, or of larger ones."""
    radius = min(scan.grid.spacing[1:].min() / max(pixel_mm, 1e-9), 1)
    whole, centre = coverage(scan, radius), coverage(scan, CENTRE * radius)
    if whole < LEAST_COVERAGE or centre < LEAST_CENTRE_COVERAGE:
        raise InputError(
            f"{name} is too undersampled for {role}: it covers {whole:.0%} of k-space and {centre:.0%} of its centre, "
            f"where {LEAST_COVERAGE:.0%} and {LEAST_CENTRE_COVERAGE:.0%} are needed. Give a full scan or an image."
        )
