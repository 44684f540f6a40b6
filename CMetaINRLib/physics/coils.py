"""Noise and the coil axis."""

from dataclasses import replace

import numpy as np

from ..scan import Scan

MOST_COILS = 3  # every step's cost grows with them, and accuracy barely does
KEPT_ENERGY = 0.99


def noise_variance(scan: Scan) -> float:
    """The variance of one complex sample, averaged over coils.

    With no noise scan it comes from the emptiest part of the readouts' projections, or from their ends if
    that is less: either may hold some signal.
    """
    if scan.noise is not None:
        return float(np.mean(abs(scan.noise) ** 2))
    window = np.hanning(scan.data.shape[-1] + 2)[1:-1]
    some = scan.data[:, :: max(scan.data.shape[1] // 64, 1)]
    power = (abs(np.fft.fft(some * window)) ** 2).mean((0, 1)) / (window**2).sum()
    radius = np.linalg.norm(scan.trajectory[:: max(scan.data.shape[1] // 64, 1)], axis=-1)
    return float(min(np.quantile(power, 0.15), np.mean(abs(some[:, radius >= np.quantile(radius, 0.9)]) ** 2)))


def virtual_coils(scan: Scan, most: int = MOST_COILS) -> np.ndarray:
    """(virtual coils, coils): whitens the noise, then keeps the strongest combinations."""
    coils = len(scan.data)
    whitening = np.eye(coils, dtype=complex)
    if scan.noise is not None and scan.noise.shape[1] > 2 * coils and scan.noise.any():
        covariance = scan.noise.astype(complex) @ scan.noise.conj().T
        covariance /= np.trace(covariance).real / coils
        whitening = np.linalg.inv(np.linalg.cholesky(covariance + 1e-4 * np.eye(coils)))  # a dead coil stays quiet
    # Weighting by radius stops the few samples at the centre from deciding alone.
    stride = max(scan.data[0].size // 100_000, 1)
    radius = np.linalg.norm(scan.trajectory[::stride], axis=-1)
    samples = whitening @ (scan.data[:, ::stride] * np.sqrt(radius)).reshape(coils, -1)
    energies, vectors = np.linalg.eigh(samples @ samples.conj().T)
    needed = np.searchsorted(np.cumsum(energies[::-1]), KEPT_ENERGY * energies.sum()) + 1
    return vectors[:, ::-1][:, : min(needed, most)].conj().T @ whitening


def mix_coils(scan: Scan, matrix: np.ndarray) -> Scan:
    """The scan that the coils of a (virtual coils, coils) matrix would have measured."""
    single = matrix.astype(np.complex64)
    noise, maps = (None if each is None else np.tensordot(single, each, 1) for each in (scan.noise, scan.coil_maps))
    return replace(scan, data=np.tensordot(single, scan.data, 1), noise=noise, coil_maps=maps)
