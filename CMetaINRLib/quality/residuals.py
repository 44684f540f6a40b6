"""What a fit leaves of the data unexplained."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..fitting.state import FitState
from ..physics.encoding import squared
from ..physics.resampling import Separable, axis_matrix, gaussian, linear

BLUR_MM = 4.0


def held_out_errors(state: FitState) -> tuple[np.ndarray | None, float]:
    """Return how far the held-out lines lie from their prediction beyond the noise, (planes,), and the noise itself.

    Both are root mean squares, as shares of the signal. The first is None if the scan has no lines to spare.
    """
    model, noise = state.signal.at(), state.signal.noise_variance()
    held, weights = state.signal.measurement.on(model.grid).held_out, model.encoding.sampling.weights
    signal = float((squared(model.measured).mean(0) @ weights).mean() / weights.sum())
    errors = None
    if held.any():
        residual = squared(model.predicted(state.displacement) - model.measured).mean(0)
        excess = residual @ (weights * held) / weights[held].sum() - noise
        errors = (excess.clamp(min=0) / signal).sqrt().cpu().numpy()
    return errors, (noise / signal) ** 0.5


def residual_image(state: FitState) -> Tensor:
    """Return the gridded data less the gridded prediction, lightly blurred, on the lattice.

    Slices that disagree all over are faded: their streaks come from tissue beyond the prior, and point nowhere.
    """
    model = state.signal.at()
    encoding, grid = replace(model.encoding, used=None), model.grid
    residual = encoding.gridded(model.measured - model.predicted(state.displacement)).real
    blurs = [axis_matrix(grid, grid, axis, gaussian(BLUR_MM / grid.spacing[axis])) for axis in range(3)]
    shrink = [axis_matrix(grid, model.lattice, axis, linear) @ blurs[axis] for axis in (1, 2)]
    residual = Separable([np.eye(len(residual)), *shrink], residual.device)(residual.contiguous())
    spread = residual.abs().flatten(1).median(1).values
    faded = residual * (1.5 * spread.median() / spread.clamp(min=1e-12)).clamp(max=1).square()[:, None, None]
    return torch.tensordot(faded.new_tensor(blurs[0]), faded, 1)
