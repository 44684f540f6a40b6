"""Trajectories for files that hold none."""

import numpy as np

from ..errors import InputError, flag
from ..physics.trajectories import GOLDEN_ANGLE, koosh_ball
from .scan_options import SCHEMES, ScanOptions
from .spaces import Spaces

SCHEME_REMEDY = f"Name the sampling with {flag('scheme')} {'|'.join(SCHEMES)}."
ANGLES, OF_STORED = ("first_angle", "angle_step"), ("trajectory_unit", "third_column", "trajectory_order", "trajectory")


def are_spokes(data: np.ndarray, offsets: np.ndarray, lines: np.ndarray, partitions: np.ndarray) -> bool:
    """Whether lines are spokes. Cartesian data fade across the lines as they do along one, but spokes share k = 0.

    Args:
        data: (coils, readouts, samples).
        offsets: (readouts, samples) steps from the middle of each line.
        lines, partitions: (readouts,) counters.
    """
    middles = np.linalg.norm(data[:, np.arange(len(lines)), abs(offsets).argmin(1)], axis=0)
    brightest = middles.argmax()
    own = partitions == partitions[brightest]
    along = np.linalg.norm(data[:, brightest], axis=0)
    fading_across, fading_along = middles[brightest] - np.median(middles[own]), along.max() - np.median(along)
    return bool(len(np.unique(lines[own])) > 2 and fading_across < 0.4 * fading_along)


def spoke_numbers(counters: np.ndarray, frames: np.ndarray, options: ScanOptions) -> np.ndarray:
    """(readouts,) each readout's place in the sequence of angles, from counters that may restart in each frame."""
    restarts = len(np.unique(counters)) < np.unique([frames, counters], axis=1).shape[1]
    if restarts and options.frame_angles is None and str(options.scheme).startswith("golden"):
        raise InputError(
            "The spoke numbers restart in each frame, and the file does not say whether the angles do. "
            f"Say so with {flag('frame_angles')} repeat|continue."
        )
    return counters + frames * (counters.max() + 1) if options.frame_angles == "continue" else counters


def computed_trajectory(
    spokes: np.ndarray, offsets: np.ndarray, spoke_count: int, spaces: Spaces, options: ScanOptions, notes: list[str]
) -> np.ndarray:
    """(readouts, samples, 2 or 3) kx, ky and perhaps kz of radial spokes, in cycles per mm.

    Args:
        spokes: (readouts,) as `spoke_numbers` gives.
        offsets: (readouts, samples) steps from k = 0.
        spoke_count: how many spokes a uniform scheme spreads out.
    """
    notes += options.unused(OF_STORED, "the trajectory is computed")
    if options.scheme == "golden-means":
        notes += options.unused(ANGLES, "the scheme is golden-means")
        directions = -2 * koosh_ball(int(spokes.max()) + 1, 2)[spokes, 0, ::-1]
        notes.append("The trajectory is computed: 3D radial spokes spread by the golden means.")
    else:
        steps = {"uniform-180": 180 / spoke_count, "uniform-360": 360 / spoke_count}
        step = options.angle_step or steps.get(str(options.scheme), np.degrees(GOLDEN_ANGLE))
        first = options.first_angle or 0.0
        angles = np.radians(first + step * spokes)
        directions = np.stack([np.cos(angles), np.sin(angles)], -1)
        notes.append(
            f"The trajectory is computed: spoke n lies at {first:g} + {step:.6f} n degrees from the read axis."
        )
    voxel = spaces.recon.voxel[: directions.shape[-1]]
    directions *= spaces.readout_step(np.abs(offsets).max()) * voxel[0] / voxel
    return (offsets[..., None] * directions[:, None]).astype(np.float32)


def cartesian_trajectory(
    lines: np.ndarray, offsets: np.ndarray, spaces: Spaces, options: ScanOptions, notes: list[str]
) -> np.ndarray:
    """(readouts, samples, 2) cycles per mm of phase-encoding `lines`, counted from the centre."""
    notes += options.unused([*OF_STORED, *ANGLES, "frame_angles"], "Cartesian lines are computed")
    notes.append("The trajectory is computed: Cartesian lines.")
    kx, ky = offsets * spaces.readout_step(np.abs(offsets).max()), lines[:, None] / spaces.encoded.extent[1]
    return np.stack(np.broadcast_arrays(kx, ky), -1).astype(np.float32)
