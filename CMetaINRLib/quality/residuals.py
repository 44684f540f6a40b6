"""What a fit leaves of the data unexplained."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..fitting.state import FitState
from ..physics.encoding import squared
from ..physics.forward_model import ForwardModel
from ..physics.resampling import Separable, axis_matrix, blurred, gaussian, linear

BLUR_MM = 4.0
DETAIL_MM = 15.0  # the coarse fit sees no shorter wave
TISSUE = 0.1  # of the prior's bright tissue


class HeldOutCheck(NamedTuple):
    """This says how well a fit foretold the data that it had not seen.

    Attributes:
        errors: (planes,) RMS beyond the noise, as shares of the signal. None if the scan has no lines to spare.
        noise: its RMS, as a share of the signal.
        missing_detail_percent: how much of the predicted fine detail the data lack.
    """

    errors: np.ndarray | None
    noise: float
    missing_detail_percent: float


def held_out_check(state: FitState) -> HeldOutCheck:
    """Compare a state's prediction with the data that it has not seen: the held-out lines, and the finest detail."""
    model = state.signal.finest
    noise, warped = state.signal.noise_variance(model), model.warped(state.displacement)
    predicted = model.encoding(warped)
    held, weights = state.signal.measurement.on(model.grid).held_out, model.encoding.sampling.weights
    signal = float((squared(model.measured).mean(0) @ weights).mean() / weights.sum())
    errors, known = None, state.signal.prior.at(state.signal.finest_mm).known > 0.99
    if held.any():
        excess = squared(predicted - model.measured).mean(0) @ (weights * held) / weights[held].sum() - noise
        errors = (excess.clamp(min=0) / signal).sqrt().cpu().numpy()
    missing = np.clip(1 - _detail_found(model, warped, predicted, known), 0, 1)
    return HeldOutCheck(errors, (noise / signal) ** 0.5, 100 * float(missing))


def _detail_found(model: ForwardModel, warped: Tensor, predicted: Tensor, known: Tensor) -> float:
    """Return the share of the predicted fine detail that the data hold, counting every part of the tissue alike.

    A free appearance can match the broad shapes and the outline of any body, but only the right anatomy foretells the
    detail within. This is a regression and no correlation, so noise and anatomy that the prior lacks do not lower it.
    """
    grid, sampling = model.grid, model.encoding.sampling
    in_plane = np.array([grid.spacing[0], DETAIL_MM, DETAIL_MM])
    detail = warped - blurred(warped, grid, in_plane / 3)
    energy, tissue = blurred(squared(detail), grid, in_plane), (blurred(warped.abs(), grid, DETAIL_MM) > TISSUE) & known
    typical = (energy * tissue).sum() / (tissue.sum() + 1)
    radius = np.linalg.norm(sampling.frequencies[:, -2:], axis=1)
    weights = sampling.weights * sampling.weights.new_tensor(radius > min(1 / DETAIL_MM, radius.max() / 2))
    probe = model.encoding(detail * tissue / (energy + 0.05 * typical + 1e-12)).conj() * weights
    return float((probe * model.measured).real.sum() / ((probe * predicted).real.sum() + 1e-30))


def residual_image(state: FitState) -> Tensor:
    """Return the gridded data less the gridded prediction, lightly blurred, on the lattice.

    Slices that disagree all over are faded: their streaks come from tissue beyond the prior, and point nowhere.
    """
    model = state.signal.finest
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
