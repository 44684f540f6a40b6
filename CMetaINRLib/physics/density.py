"""Density weights for any trajectory."""

import numpy as np
import torch
from torch import Tensor

from .nufft import Nufft

ITERATIONS = 3


def _ramp(frequencies: np.ndarray, side: int) -> np.ndarray:
    """A power of the radius that undoes the crowding at the centre: 1 for spokes in a plane, 2 in 3D, 0 if even."""
    radius = np.linalg.norm(frequencies, axis=1)
    inner, outer = np.quantile(radius, [0.05, 0.2])
    growth = np.log(4) / np.log(outer / inner) if 0 < inner < outer else frequencies.shape[1]
    return np.hypot(radius, 1 / (8 * side)) ** max(round(frequencies.shape[1] - growth), 0)


def density_weights(
    frequencies: np.ndarray, reach: np.ndarray, side: int, device: torch.device | str = "cpu"
) -> Tensor:
    """Return (samples,) weights under which the adjoint NUFFT keeps the intensity of an object of a given size.

    Pipe and Menon's iteration with a Gaussian kernel. On spokes the weights rise with the radius, and
    level off where the spokes are too far apart for such an object, which keeps streaks down.

    Args:
        frequencies: (samples, axes) in cycles per voxel.
        reach: (axes,) the object's Gaussian width in voxels.
        side: the image's size in voxels.
    """
    shape = 2 * np.ceil(3.2 * reach).astype(int)
    offsets = np.meshgrid(*[(np.arange(n) - n // 2) / r for n, r in zip(shape, reach, strict=True)], indexing="ij")
    window = torch.tensor(np.exp(-0.5 * np.square(offsets).sum(0)), dtype=torch.float32, device=device)
    nufft = Nufft(window.shape, frequencies, device, neighbours=4 if len(shape) == 2 else 3)
    # The iteration cannot see detail finer than its kernel, so it starts from the right shape at the centre.
    weights = torch.tensor(_ramp(frequencies, side), dtype=torch.float32, device=device)
    for _ in range(ITERATIONS):
        weights = weights / nufft(window * nufft.adjoint(weights + 0j)).abs()
    return weights
