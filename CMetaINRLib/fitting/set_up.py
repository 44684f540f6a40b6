"""The stage that finds a large shift between a prior from another day and the scan."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..grid import Grid
from ..physics.encoding import squared
from ..physics.resampling import blurred
from ..progress import Monitor
from .state import FitState


def _unshaded(image: Tensor, grid: Grid) -> Tensor:
    """Return the relative detail, free of the coils' shading."""
    level = blurred(image, grid, 40)
    return (image - level) / (level + 0.5 * image.mean())


@dataclass(frozen=True)
class FindSetUp:
    """This places the prior where it best matches the gridded scan, if that is far away.

    Attributes:
        worth_mm: along slices, rows and columns. Smaller shifts are within KS-RegNet's reach, and may be breathing.
        largest: the largest shift, as a share of the field of view.
    """

    pixel_mm: float
    worth_mm: tuple[float, float, float] = (22.0, 10.0, 10.0)
    largest: float = 0.35

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        monitor(0, "Finding the set-up")
        prior, level = state.signal.prior, state.signal.prior.at(self.pixel_mm)
        grid, samples = level.grid, state.signal.measurement.on(level.grid)
        onboard = squared(samples.sampling.adjoint(samples.data * samples.sampling.weights)).sum(0).sqrt()
        padded = [size + int(self.largest * size) for size in grid.shape]
        resting = level.warp(level.sharpened[None], level.warp.at_rest())[0].abs()
        spectra = [torch.fft.rfftn(_unshaded(image, grid), padded) for image in (resting, onboard)]
        match = torch.fft.irfftn(spectra[0] * spectra[1].conj(), padded).cpu().numpy()
        lags = [np.r_[: reach + 1, -reach:0] for reach in np.subtract(padded, grid.shape)]
        peak = np.unravel_index(match[np.ix_(*lags)].argmax(), [len(each) for each in lags])
        shift = np.array([each[index] for each, index in zip(lags, peak, strict=True)]) * grid.spacing
        if np.linalg.norm(shift / self.worth_mm) <= 1:
            return state
        whole_voxels = np.round(shift / prior.scan.spacing) @ prior.scan.steps  # so nothing is blurred
        return FitState.at_rest(replace(state.signal, prior=prior.shifted(whole_voxels)), state.networks)
