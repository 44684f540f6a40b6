"""The stage that finds the shift between the prior and the scan, in whatever contrast the scan has."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..appearance.prior import Level
from ..physics.encoding import squared
from ..physics.resampling import blurred
from ..progress import Monitor
from .state import FitState


@dataclass(frozen=True)
class FindSetUp:
    """This finds the shift at which some contrast curve of the prior best matches the gridded scan's magnitude.

    A large shift places the prior anew. A small one becomes the displacement, as a start.

    Attributes:
        large_mm: along slices, rows and columns. Smaller shifts are within KS-RegNet's reach, and may be breathing.
        reach: the largest shift, as a share of the field of view.
        detail_mm: only finer detail is compared, which leaves the coils' shading out.
        curve_terms: cosines over the tissue classes; three let the curve rise, fall and rise again.
    """

    pixel_mm: float
    large_mm: tuple[float, float, float] = (22.0, 10.0, 10.0)
    reach: float = 0.35
    detail_mm: float = 20.0
    curve_terms: int = 3

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        monitor(0, "Finding the set-up")
        prior, level = state.signal.prior, state.signal.prior.at(self.pixel_mm)
        samples = state.signal.measurement.on(level.grid)
        onboard = squared(samples.sampling.adjoint(samples.data * samples.sampling.weights)).sum(0).sqrt()
        shift = _peak(self._explained(level, onboard)) * level.grid.spacing
        if np.linalg.norm(shift / self.large_mm) > 1:
            whole_voxels = np.round(shift / prior.scan.spacing)  # so nothing is blurred
            signal = replace(state.signal, prior=prior.shifted(whole_voxels @ prior.scan.steps))
            state, shift = FitState.at_rest(signal, state.networks), shift - whole_voxels * prior.scan.spacing
        return state.moved(state.displacement + state.displacement.new_tensor(shift)[:, None, None, None])

    def _explained(self, level: Level, onboard: Tensor) -> np.ndarray:
        """Return how much of the scan's detail the best curve explains, for each shift in the order of an FFT."""
        classes = level.warp(level.sharpened_classes, level.warp.at_rest())
        middles = (np.arange(len(classes)) + 0.5) / len(classes)
        cosines = classes.new_tensor(np.cos(np.pi * np.outer(np.arange(1, self.curve_terms + 1), middles)))
        features, _ = self._detail(torch.tensordot(cosines, classes, 1), level.known > 0.9, level)
        detail, brightness = self._detail(onboard, (level.in_scan > 0.9).expand(onboard.shape), level)
        energies, directions = torch.linalg.eigh(features.flatten(1) @ features.flatten(1).T)
        features = torch.tensordot((directions / (energies + 1e-3 * energies.max() + 1e-9).sqrt()).T, features, 1)
        reaches = [int(self.reach * size) for size in onboard.shape]
        padded = np.add(onboard.shape, reaches).tolist()
        relative = detail / (brightness + 0.5 * onboard.mean())
        spectra = torch.fft.rfftn(features, padded) * torch.fft.rfftn(relative, padded).conj()
        explained = torch.fft.irfftn(spectra, padded).square().sum(0).cpu().numpy()
        return explained[np.ix_(*(np.r_[: reach + 1, -reach:0] for reach in reaches))]

    def _detail(self, images: Tensor, where: Tensor, level: Level) -> tuple[Tensor, Tensor]:
        """Return the detail and the local mean within a field of view, whose own edge must not count as detail."""
        share = blurred(where.float(), level.grid, self.detail_mm)
        mean = blurred(images * where, level.grid, self.detail_mm) / (share + 1e-3)
        return (images - mean) * where, mean


def _peak(values: np.ndarray) -> np.ndarray:
    """Return the (3,) signed, fractional index of the greatest of some positive values in the order of an FFT."""
    shape, peak = np.array(values.shape), np.array(np.unravel_index(values.argmax(), values.shape))
    before, top, after = (
        np.log(values[*((peak + step * np.eye(3, dtype=int)) % shape).T] + 1e-30) for step in (-1, 0, 1)
    )
    return (peak + shape // 2) % shape - shape // 2 + (after - before) / (4 * top - 2 * (before + after) + 1e-9)
