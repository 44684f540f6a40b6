"""Golden-angle radial sampling. Frequencies are in cycles per voxel, in array order (slice, row, column)."""

import numpy as np

GOLDEN_ANGLE = np.pi * (np.sqrt(5) - 1) / 2
# The two-dimensional golden means: the real root of x^3 + x - 1, and its square.
GOLDEN_MEAN_2 = 0.6823278038280193
GOLDEN_MEAN_1 = GOLDEN_MEAN_2**2


def _through_centre(directions: np.ndarray, samples: int) -> np.ndarray:
    radii = (np.arange(samples) - samples // 2) / samples
    return radii[None, :, None] * directions[:, None, :]


def star(spokes: int, samples: int, first_spoke: int = 0) -> np.ndarray:
    """Return (spokes, samples, 3) spokes in the plane kz = 0; spoke 0 runs along the columns."""
    angles = (first_spoke + np.arange(spokes)) * GOLDEN_ANGLE
    return _through_centre(np.stack([np.zeros(spokes), np.sin(angles), np.cos(angles)], -1), samples)


def stack_of_stars(spokes: int, samples: int, partitions: int, first_spoke: int = 0) -> np.ndarray:
    """Return (spokes * partitions, samples, 3); every partition of a spoke is read before the next spoke."""
    stack = np.repeat(star(spokes, samples, first_spoke)[:, None], partitions, 1)
    stack[..., 0] = ((np.arange(partitions) - partitions // 2) / partitions)[:, None]
    return stack.reshape(-1, samples, 3)


def koosh_ball(readouts: int, samples: int, first_readout: int = 0) -> np.ndarray:
    """Return (readouts, samples, 3) 3D radial spokes, spread over the sphere by the golden means."""
    counter = first_readout + np.arange(readouts)
    height, azimuth = counter * GOLDEN_MEAN_1 % 1, 2 * np.pi * (counter * GOLDEN_MEAN_2 % 1)
    ring = np.sqrt(1 - height**2)
    return _through_centre(np.stack([height, ring * np.sin(azimuth), ring * np.cos(azimuth)], -1), samples)
