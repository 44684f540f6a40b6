"""From a stored trajectory, (readouts, samples, columns) with columns kx, ky and perhaps kz, to cycles per mm."""

from collections.abc import Iterator

import numpy as np

from ..errors import InputError, flag
from .scan_options import UNITS, ScanOptions
from .spaces import Spaces

MOST_EXAMINED = 64  # readouts; enough to meet every direction
EXACT = 1e-3
UNIT_REMEDY = f"Name the unit with {flag('trajectory_unit')} {'|'.join(UNITS)}."
ORDER_NOTE = "The trajectory's columns are taken to be kx, ky and any kz, along the read, phase and slice axes."


def frequency_columns(stored: np.ndarray, options: ScanOptions, notes: list[str]) -> np.ndarray:
    """The trajectory without a third column that is constant or a density weight, and without further ones."""
    if not np.isfinite(stored).all():
        raise InputError(
            f"The trajectory holds NaN or infinite values. Export it again, or compute it with {flag('scheme')}."
        )
    notes += options.unused(["first_angle", "angle_step", "frame_angles", "centre_sample"], "the trajectory is stored")
    stored = _in_our_order(stored, options)
    if stored.shape[-1] == 2:
        notes += options.unused(["third_column"], "the trajectory has two columns")
    if stored.shape[-1] == 2 or options.third_column:
        return stored[..., : 3 if options.third_column == "kz" else 2]
    third = stored[..., 2]
    if third.min() == third.max():
        return stored[..., :2]
    if third.min() < 0 or is_stack(stored):
        return stored[..., :3]
    some = _some(stored)
    if np.corrcoef(np.hypot(some[..., 0], some[..., 1]).ravel(), some[..., 2].ravel())[0, 1] > 0.9:
        notes.append("The trajectory's third column grows with the radius, so it is taken for a density weight.")
        return stored[..., :2]
    raise InputError(
        "The trajectory's third column is never negative, so it may be a density weight and not kz. "
        f"Say which with {flag('third_column')} kz|weight."
    )


def _in_our_order(stored: np.ndarray, options: ScanOptions) -> np.ndarray:
    if options.trajectory_order == "zyx":
        return stored[..., 1::-1] if stored.shape[-1] == 2 else stored[..., 2::-1]
    looks_reversed = stored.shape[-1] > 2 and is_stack(stored[..., 2::-1]) and not is_stack(stored)
    if looks_reversed and options.trajectory_order is None:
        raise InputError(
            "The trajectory's first column is constant along each readout, so the columns may run kz, ky, kx. "
            f"Say which with {flag('trajectory_order')} xyz|zyx."
        )
    return stored


def is_stack(trajectory: np.ndarray) -> bool:
    """Whether every readout keeps to one kz."""
    return trajectory.shape[-1] == 2 or bool(np.ptp(trajectory[..., 2], axis=1).max() <= 1e-6 * np.ptp(trajectory))


def _some(stored: np.ndarray) -> np.ndarray:
    return stored[np.linspace(0, len(stored) - 1, min(len(stored), MOST_EXAMINED)).astype(int)].astype(float)


def _typical_steps(some: np.ndarray) -> np.ndarray:
    """(readouts, columns); a median, since the ends of a readout may be sampled on the gradient's ramp."""
    return np.median(np.diff(some, axis=1), axis=1)


def reach_in_samples(stored: np.ndarray) -> float:
    """How many steps the readouts go from their point nearest to k = 0. It is 0 if they are not straight and even."""
    some = _some(stored)
    steps = _typical_steps(some)
    lengths = np.linalg.norm(steps, axis=-1)
    departures = np.median(np.linalg.norm(np.diff(some, axis=1) - steps[:, None], axis=-1), axis=1)
    if not (departures < 0.05 * lengths).all():
        return 0.0
    return float(np.median(np.abs(np.einsum("rsc,rc->rs", some, steps)).max(1) / lengths**2))


def _readings(spaces: Spaces, step: float) -> Iterator[tuple[str, np.ndarray]]:
    """Each unit with the mm along kx, ky and kz that writers have meant by it, the most usual first."""
    encoded, recon = spaces.encoded, spaces.recon
    for voxel in (recon.voxel, encoded.voxel[[0, 0, 2]]):
        yield "cycles-per-voxel", voxel
        yield "radians", 2 * np.pi * voxel
    across_readout = recon.voxel / recon.voxel[0]
    for extent in (recon.extent, np.append(recon.extent[:2], encoded.extent[2]), recon.extent[0] * across_readout):
        yield "reconstructed-fov", extent
    # A spoke is oversampled whichever way it points, though the header says so of x alone.
    for extent in (np.append(across_readout[:2] / step, encoded.extent[2]), encoded.extent, across_readout / step):
        yield "encoded-fov", extent
    yield "per-metre", np.full(3, 1000.0)


def _disagreement(steps: np.ndarray, expected: float, voxel: np.ndarray) -> float:
    """The worst relative error of the readouts' steps, which may be equal in cycles per mm or in cycles per voxel."""
    metrics = (1.0, voxel[: steps.shape[-1]] / voxel[0])
    return min(np.abs(np.linalg.norm(steps * metric, axis=-1) / expected - 1).max() for metric in metrics)


def _on_partitions(kz: np.ndarray, spaces: Spaces) -> bool:
    partitions = kz * spaces.encoded.extent[2]
    whole = np.allclose(partitions, np.round(partitions), atol=0.01)
    return bool(whole and np.abs(partitions).max() <= spaces.encoded.matrix[2])


def in_cycles_per_mm(stored: np.ndarray, spaces: Spaces, unit: str | None, notes: list[str]) -> np.ndarray:
    """Convert from `unit`, or from the one unit in which the samples lie as far apart as the header implies."""
    columns, reach = stored.shape[-1], reach_in_samples(stored)
    expected, steps = spaces.readout_step(reach), _typical_steps(_some(stored))
    readings = [(name, mm[:columns]) for name, mm in _readings(spaces, expected) if unit in (None, name)]
    if columns == 3 and is_stack(stored):
        readings = [(name, mm) for name, mm in readings if _on_partitions(stored[:, 0, 2] / mm[2], spaces)]
        if not readings:
            raise InputError(
                "The trajectory's kz does not fall on the scan's partitions. "
                f"Check {flag('trajectory_unit')} and {flag('matrix')}, "
                f"or take kz from the counters with {flag('third_column')} weight."
            )
    errors = [_disagreement(steps / mm, expected, spaces.recon.voxel) if reach else np.inf for _, mm in readings]
    # N samples may span the range in N - 1 steps.
    tolerance = EXACT if min(errors) < EXACT else max(0.005, 1.5 / stored.shape[1])
    agreeing = [reading for reading, error in zip(readings, errors, strict=True) if error < tolerance]
    name, mm = (agreeing or readings)[0]
    if unit is None:
        if not reach:
            raise InputError(
                f"The trajectory's unit cannot be checked, as its readouts are not straight and even. {UNIT_REMEDY}"
            )
        if not agreeing:
            raise InputError(
                f"The trajectory's unit is unknown: its samples lie {np.linalg.norm(steps[0]):.4g} apart, which fits "
                f"the matrix and field of view in no usual unit. {UNIT_REMEDY}"
            )
        rivals = [other for other, other_mm in agreeing if not np.allclose(other_mm, mm, rtol=2 * EXACT)]
        if set(rivals) - {name}:
            raise InputError(f"The trajectory's unit could be {name} or {rivals[-1]}. {UNIT_REMEDY}")
        notes.append(f"The trajectory's unit is taken to be {name}, since the spacing of its samples then fits.")
    return stored / mm.astype(np.float32)
