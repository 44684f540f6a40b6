"""What a fit leaves of the data unexplained."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..fitting.state import FitState
from ..networks.ksregnet import VOXEL_MM
from ..physics.encoding import squared
from ..physics.resampling import Separable, axis_matrix, blurred, gaussian, linear

BLUR_MM = 4.0
DETAIL_MM, NOISE_MM = 15.0, 6.0  # wavelengths below the first are detail, and below the second mostly noise
BODY = 0.05  # of the prior's bright tissue
WALL_MM = 25.0


def held_out_errors(state: FitState) -> tuple[np.ndarray | None, float]:
    """Return how far the held-out lines lie from their prediction beyond the noise, (planes,), and the noise itself.

    Both are root mean squares, as shares of the signal. The first is None if the scan has no lines to spare.
    """
    model = state.signal.finest
    noise, predicted = state.signal.noise_variance(model), model.predicted(state.displacement)
    held, weights = state.signal.measurement.on(model.grid).held_out, model.encoding.sampling.weights
    signal = float((squared(model.measured).mean(0) @ weights).mean() / weights.sum())
    errors = None
    if held.any():
        excess = squared(predicted - model.measured).mean(0) @ (weights * held) / weights[held].sum() - noise
        errors = (excess.clamp(min=0) / signal).sqrt().cpu().numpy()
    return errors, (noise / signal) ** 0.5


def detail_mismatch_percent(state: FitState) -> float:
    """Return 100 (1 - β √r), for the slope β and the correlation r of measured against predicted fine detail.

    A free appearance can match the broad shapes and the wall of any body, but only the right anatomy foretells the
    detail within. So β counts each part of the interior alike, and is hardly lowered by noise or by anatomy that the
    prior lacks. r guards against the few structures that match by chance.
    """
    model = state.signal.without_local_magnitude.at()
    sampling, warped = model.encoding.sampling, model.warped(state.displacement)
    predicted, probe = model.encoding(warped), model.encoding(_interior_detail(state, warped))
    radius = sampling.weights.new_tensor(np.linalg.norm(sampling.frequencies[:, -2:], axis=1))
    fine = sampling.weights * (radius > (radius.max() / 2).clamp(max=1 / DETAIL_MM))
    clear = fine * (radius < 1 / NOISE_MM)

    def inner(first: Tensor, second: Tensor, weights: Tensor) -> Tensor:
        return ((first.conj() * second).real @ weights).sum() + 1e-12

    slope = inner(probe, model.measured, fine) / inner(probe, predicted, fine)
    energies = inner(predicted, predicted, clear).sqrt() * inner(model.measured, model.measured, clear).sqrt()
    correlation = inner(predicted, model.measured, clear) / energies
    return 100 * float(1 - slope.clamp(0, 1) * correlation.clamp(0, 1).sqrt())


def _interior_detail(state: FitState, warped: Tensor) -> Tensor:
    """Return the detail of a predicted image, scaled to one strength throughout the body, and faded near air."""
    level = state.signal.prior.at(VOXEL_MM)

    def smoothed(image: Tensor, size_mm: float) -> Tensor:
        return blurred(image, level.grid, np.array([level.grid.spacing[0], size_mm, size_mm]))

    body = (smoothed(level.warp(level.sharpened[None], state.displacement)[0].abs(), DETAIL_MM / 3) > BODY).float()
    interior = body * smoothed(body, WALL_MM) ** 8 * (level.known > 0.99)
    detail = warped - smoothed(warped, DETAIL_MM / 3)
    energy = smoothed(squared(detail), DETAIL_MM)
    floor = 0.05 * (energy * interior).sum() / (interior.sum() + 1) + 1e-12  # uniform tissue has nothing to say
    return detail * interior / (energy + floor)


def residual_image(state: FitState) -> Tensor:
    """Return the gridded data less the gridded prediction, lightly blurred, on the lattice.

    The prediction has no local magnitude, which would hide a lesion. Slices that disagree all over are faded: their
    streaks come from tissue beyond the prior, and point nowhere.
    """
    model = state.signal.without_local_magnitude.finest
    encoding, grid = replace(model.encoding, used=None), model.grid
    warped = model.warped(state.displacement)
    residual = encoding.gridded(model.measured - encoding(warped))
    residual = (residual * warped.sgn().conj() if warped.is_complex() else residual).real  # brighter or darker
    blurs = [axis_matrix(grid, grid, axis, gaussian(BLUR_MM / grid.spacing[axis])) for axis in range(3)]
    shrink = [axis_matrix(grid, model.lattice, axis, linear) @ blurs[axis] for axis in (1, 2)]
    residual = Separable([np.eye(len(residual)), *shrink], residual.device)(residual.contiguous())
    spread = residual.abs().flatten(1).median(1).values
    faded = residual * (1.5 * spread.median() / spread.clamp(min=1e-12)).clamp(max=1).square()[:, None, None]
    return torch.tensordot(faded.new_tensor(blurs[0]), faded, 1)
