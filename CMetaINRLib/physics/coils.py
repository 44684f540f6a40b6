"""Noise and the coil axis."""

from dataclasses import replace

import numpy as np

from ..scan import Scan

KEPT_ENERGY = 0.93  # every step's cost grows with the coils, and the weakest add no accuracy


def noise_variance(scan: Scan) -> float:
    """Return the variance of one complex sample, averaged over coils.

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


def virtual_coils(scan: Scan, kept_energy: float = KEPT_ENERGY) -> np.ndarray:
    """Return the (virtual coils, coils) matrix that whitens the noise, and keeps the strongest combinations.

    It keeps as many as hold a share of the signal's energy. Noise is not counted, or a noisy scan would keep them all.
    """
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
    energies = energies - energies[0] * (coils > 2)  # the weakest combination of many holds only noise
    needed = np.searchsorted(np.cumsum(energies[::-1]), kept_energy * energies.sum()) + 1
    return vectors[:, ::-1][:, :needed].conj().T @ whitening


def mix_coils(scan: Scan, matrix: np.ndarray) -> Scan:
    """Return the scan that the coils of a (virtual coils, coils) matrix would have measured."""
    single = matrix.astype(np.complex64)
    noise, maps = (None if each is None else np.tensordot(single, each, 1) for each in (scan.noise, scan.coil_maps))
    return replace(scan, data=np.tensordot(single, scan.data, 1), noise=noise, coil_maps=maps)
