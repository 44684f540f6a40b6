"""The steps from readouts to a `Scan` that every k-space format shares."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..errors import InputError, flag
from ..scan import Scan
from .scan_options import ScanOptions
from .spaces import Spaces, placed
from .units import UNIT_REMEDY, is_stack

FEWEST_SAMPLES = 4
NYQUIST_SLACK = 0.56  # cycles per voxel; measured trajectories pass 0.5 a little
MEMORY_REMEDY = f"Use part of it, with {flag('frame')} or {flag('spoke_range')}."


@dataclass(frozen=True, eq=False)
class Readouts:
    """Imaging readouts as a file gives them.

    Attributes:
        data: (coils, readouts, samples) complex64.
        trajectory: (readouts, samples, 2 or 3) kx, ky and perhaps kz, in cycles per mm.
        partitions: (readouts,) counters, which give kz if the trajectory does not.
        centre_partitions: the file's claims for the counter at kz = 0.
        frames: (readouts,) as `chosen_readouts` gives.
        centre, directions: where the file puts the scan, as `placed` takes them, but counted from the isocentre.
        isocentre: (3,) LPS mm.
    """

    data: np.ndarray
    trajectory: np.ndarray
    partitions: np.ndarray
    centre_partitions: Sequence[int]
    frames: np.ndarray
    centre: np.ndarray | None = None
    directions: np.ndarray | None = None
    isocentre: np.ndarray = field(default_factory=lambda: np.zeros(3))


def running_count(groups: np.ndarray) -> np.ndarray:
    """How many earlier elements have the same value as each."""
    order = np.argsort(groups, kind="stable")
    counts = np.empty(len(groups), int)
    counts[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return counts


def chosen_readouts(spokes: np.ndarray, frames: np.ndarray, options: ScanOptions) -> tuple[np.ndarray, np.ndarray]:
    """The indices and frames of the readouts that the options ask for. `spokes` rises through the whole scan."""
    kept = np.arange(len(spokes))
    if options.spokes_per_frame:
        frames = np.unique(spokes, return_inverse=True)[1] // options.spokes_per_frame
    if options.frame is not None:
        kept = np.flatnonzero(frames == options.frame)
        if not len(kept):
            raise InputError(
                f"The scan has no frame {options.frame}. "
                f"Give {flag('frame')} a number from {frames.min()} to {frames.max()}."
            )
    if options.spoke_range:
        first, stop = options.spoke_range
        present, ranks = np.unique(spokes[kept], return_inverse=True)
        if not 0 <= first < stop <= len(present):
            raise InputError(
                f"The scan has {len(present)} spokes. Give a {flag('spoke_range')} within 0 {len(present)}."
            )
        kept = kept[(ranks >= first) & (ranks < stop)]
    return kept, frames[kept]


def require_samples(count: int) -> None:
    """Refuse readouts that are too short to be a line through k-space."""
    if count < FEWEST_SAMPLES:
        raise InputError(
            f"The scan's readouts have {max(count, 0)} usable samples. Give imaging data, or check {flag('axes')}."
        )


def _energies(data: np.ndarray) -> np.ndarray:
    """(readouts,) signal energy, having refused data that is not a signal."""
    parts = data.view(np.float32)
    with np.errstate(all="ignore"):
        energies = np.einsum("crs,crs->r", parts, parts)
    if not np.isfinite(energies).all():
        raise InputError("The k-space data holds NaN or infinite values. Export the scan again.")
    if not energies.any():
        raise InputError("The k-space data is all zero. Export the scan again.")
    return energies


def _centre_partition(readouts: Readouts, energies: np.ndarray, notes: list[str]) -> int:
    """The claim that the signal bears out; headers can be wrong under partial Fourier."""
    counts = np.bincount(readouts.partitions)
    means = np.bincount(readouts.partitions, energies) / np.maximum(counts, 1)
    brightest = int(means.argmax())
    first = readouts.centre_partitions[0]
    centre = min(readouts.centre_partitions, key=lambda claim: abs(claim - brightest))
    if centre < len(means) and first < len(means) and means[centre] < 1.2 * means[first]:  # the signal cannot tell
        centre = first
    if centre != first:
        notes.append(f"Partition {centre} is taken for kz = 0, as the readouts and the signal say, against the header.")
    if abs(centre - brightest) > 1 and centre < len(means) and 0 < 4 * means[centre] < means[brightest]:
        raise InputError(
            f"The signal peaks in partition {brightest}, but kz = 0 should be partition {centre}. "
            f"Say which is right with {flag('centre_partition')}."
        )
    return centre


def _kz_steps(
    readouts: Readouts, energies: np.ndarray, spaces: Spaces, options: ScanOptions, notes: list[str]
) -> np.ndarray:
    """(readouts,) partitions from kz = 0."""
    stated = spaces.encoded.matrix[2]
    if readouts.trajectory.shape[-1] == 3:
        steps = np.round(readouts.trajectory[:, 0, 2] * spaces.encoded.extent[2]).astype(int)
    elif stated == 1:
        steps = readouts.partitions - readouts.partitions[0]
    elif options.centre_partition is None:
        steps = readouts.partitions - _centre_partition(readouts, energies, notes)
    else:
        steps = readouts.partitions - options.centre_partition
    first, last = int(steps.min()), int(steps.max())
    if last - first > stated or not first <= 0 <= last or (stated == 1) != (first == last):
        raise InputError(
            f"The readouts lie in partitions {first} to {last} from kz = 0, which does not suit {stated:g} slices. "
            f"Check {flag('matrix')} and {flag('centre_partition')}."
        )
    return steps


def assemble(readouts: Readouts, spaces: Spaces, options: ScanOptions, conjugate: bool, notes: list[str]) -> Scan:
    """Check the readouts, and bring them to the axes, sign and phase origin of a `Scan`."""
    energies, columns = _energies(readouts.data), readouts.trajectory.shape[-1]
    trajectory = np.empty((*readouts.trajectory.shape[:2], 3), np.float32)
    trajectory[..., 3 - columns :] = readouts.trajectory[..., ::-1]
    least_partitions = 1
    if columns == 3 or spaces.encoded.matrix[2] == 1:
        notes += options.unused(["centre_partition"], "kz does not come from a partition counter")
    if is_stack(readouts.trajectory):
        steps = _kz_steps(readouts, energies, spaces, options, notes)
        trajectory[..., 0] = steps[:, None] / spaces.encoded.extent[2]
        # Under partial Fourier a header may count only the measured partitions.
        least_partitions = 2 * int(np.abs(steps).max())
    centre = None if readouts.centre is None else readouts.centre + readouts.isocentre
    grid, positioned = placed(spaces.image(least_partitions), centre, readouts.directions, options, notes)
    reach = max(np.abs(trajectory[..., axis]).max() * grid.spacing[axis] for axis in range(3))
    if not 0.02 < reach < NYQUIST_SLACK:
        raise InputError(
            f"The trajectory reaches {reach:.3g} cycles per voxel, where about 0.5 is expected. "
            f"Check {flag('matrix')}. {UNIT_REMEDY}"
        )
    data = readouts.data
    if conjugate:
        data = data.conj()
    if options.fov_shift:
        if not positioned:
            raise InputError(
                f"{flag('fov_shift')} needs the scan's place. Give both {flag('centre')} and {flag('directions')}."
            )
        shift = grid.axes @ (grid.centre - readouts.isocentre)
        data = data * np.exp(2j * np.pi * trajectory @ shift).astype(np.complex64)
        notes.append("The phase origin is moved from the isocentre to the centre of the scan.")
    frames = readouts.frames if np.ptp(readouts.frames) else None
    return Scan(
        data, trajectory, grid, frames, positioned=positioned, assumptions=tuple(notes), isocentre=readouts.isocentre
    )
