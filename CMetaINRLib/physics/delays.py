"""Gradient delays of radial spokes, found from the data alone.

A delay moves a spoke with sample step s by D s, for a symmetric matrix D in samples. Spokes in one plane
cross, and must agree where they do; that fixes D whatever the anatomy (the idea of RING, Rosenzweig 2019).
"""

import itertools
from dataclasses import replace

import numpy as np

from .hybrid import HybridSpace
from .resampling import lanczos

MOST_SPOKES = 24
LARGEST_DELAY = 4.0  # samples
HALF_WINDOW = 16  # samples on each side of the centre


def find_delay(hybrid: HybridSpace) -> np.ndarray:
    """(axes, axes) D in samples; zero unless the lines are spokes and a delay clearly explains their disagreement.

    3D spokes miss each other under unequal delays, so they get one delay for all axes.
    """
    axes, samples = hybrid.frequencies.shape[-1], hybrid.frequencies.shape[1]
    none = np.zeros((axes, axes))
    some = np.unique(np.linspace(0, len(hybrid.frequencies) - 1, MOST_SPOKES).astype(int))
    lines = hybrid.frequencies[some]
    steps = (lines[:, -1] - lines[:, 0]) / max(samples - 1, 1)
    lengths = np.linalg.norm(steps, axis=1)
    if len(lines) < 3 or not lengths.all():
        return none
    centres = -(lines[:, 0] * steps).sum(1) / lengths**2
    off_spoke = lines - (np.arange(samples) - centres[:, None])[..., None] * steps[:, None]
    if (
        abs(off_spoke).max() > 0.05 * lengths.min()
        or not HALF_WINDOW <= centres.min() <= centres.max() < samples - HALF_WINDOW - 1
    ):
        return none

    window = np.round(centres).astype(int)[:, None] + np.arange(-HALF_WINDOW, HALF_WINDOW + 1)
    signals = hybrid.data[:, :, some[:, None], window].reshape(-1, window.size).astype(complex)
    signals = (np.linalg.eigh(signals @ signals.conj().T)[1][:, -6:].conj().T @ signals).T.reshape(*window.shape, -1)
    cosines = steps @ steps.T / np.outer(lengths, lengths)
    first, second = np.nonzero(np.triu(abs(cosines) < 0.8, 1))
    if len(first) < 2:
        return none
    inverse = np.linalg.pinv(np.stack([steps[first], -steps[second]], -1))
    fine = np.arange(-HALF_WINDOW + 6, HALF_WINDOW - 6, 0.05)
    table = lanczos(6)(fine[:, None] - (window - centres[:, None])[:, None]) @ signals
    shapes = np.array([np.eye(2), [[1, 0], [0, -1]], [[0, 1], [1, 0]]]) if axes == 2 else np.eye(3)[None]

    def disagreement(parameters: np.ndarray) -> np.ndarray:
        gap = (steps[second] - steps[first]) @ np.tensordot(parameters, shapes, 1)
        place = (((inverse @ gap[..., None])[..., 0] - fine[0]) / 0.05).clip(0, len(fine) - 1.001)
        below, part, line = place.astype(int), place[..., None] % 1, np.stack([first, second], 1)
        values = table[line, below] * (1 - part) + table[line, below + 1] * part
        # Relative, or a large delay would win by moving the crossings out to where there is no signal.
        return (values[:, 0] - values[:, 1]).view(float).ravel() / (np.linalg.norm(values) + 1e-30)

    def cost(parameters: np.ndarray) -> float:
        return float(np.square(disagreement(parameters)).sum())

    unit = np.eye(len(shapes))
    best = min((unit[0] * delay for delay in np.arange(-LARGEST_DELAY, LARGEST_DELAY + 0.1, 0.25)), key=cost)
    if axes == 2:
        best = min(
            (best + step for step in itertools.product((-0.5, 0, 0.5), (-1, -0.5, 0, 0.5, 1), (-0.4, 0, 0.4))), key=cost
        )
    for _ in range(6):  # Gauss-Newton
        residual = disagreement(best)
        jacobian = np.stack([(disagreement(best + 0.02 * each) - residual) / 0.02 for each in unit], 1)
        change = np.linalg.lstsq(jacobian, residual, rcond=None)[0]
        best = min((best - length * change for length in (0, 0.5, 1, 2)), key=cost)
    clear = cost(best) < 0.5 * cost(0 * best) and 0.02 < abs(best).max() <= LARGEST_DELAY
    return np.tensordot(best, shapes, 1) if clear else none


def with_delay(hybrid: HybridSpace, delay: np.ndarray) -> HybridSpace:
    """Return the same data, at the frequencies where a delay D put them."""
    steps = hybrid.frequencies[:, 1:2] - hybrid.frequencies[:, :1]
    return replace(hybrid, frequencies=hybrid.frequencies + steps @ delay)
