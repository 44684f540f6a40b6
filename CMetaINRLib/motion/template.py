"""The template, placed and modulated for one patient."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..grid import Grid
from ..networks.modulator import VIEW, Modulator
from ..networks.siren import Siren
from ..physics.resampling import Kernel, Separable, linear
from ..physics.warping import centred_points, sample

WINDOW_MM = 160.0  # the side of what the modulator sees; training crops are about as wide
FADE_MM = 30.0


class Conditioning(NamedTuple):
    """This fits the template to one patient.

    Attributes:
        focus: (3,) mm from the middle of the grid to the template's origin.
        modulation: (3 layers, gamma and beta, width).
    """

    focus: Tensor
    modulation: Tensor


def _focus(difference: Tensor, grid: Grid) -> Tensor:
    """Return the (3,) mm to the middle of where a (*grid.shape) difference is strongest in plane, by mean shift."""
    points = centred_points(grid.resized((1, *grid.shape[1:])), difference.device).flatten(1)
    weights = strength = difference.square().mean(0).square().flatten()  # the fourth power favours edges over streaks
    for _ in range(4):
        focus = points @ weights / (weights.sum() + 1e-12)
        weights = strength * torch.exp(-(points - focus[:, None]).square().sum(0) / (WINDOW_MM / 2) ** 2)
    return focus


def condition(modulator: Modulator, inputs: Tensor, grid: Grid) -> Conditioning:
    """Centre the template where data and prior disagree most, and modulate it by what lies around there.

    A modulation cannot shift a SIREN, so without this the template would have to learn a heart in every place.

    Args:
        inputs: (6, *grid.shape) with no motion applied.
    """
    device, coarse = inputs.device, grid.resized((VIEW[0], grid.shape[1] // 2, grid.shape[2] // 2))
    emphasised = torch.cat([inputs[:4], 10 * (inputs[4:] - inputs[2:4])]).clamp(-2, 2)
    shrunk = Separable.between(grid, coarse, device)(emphasised)
    focus = _focus(shrunk[4], coarse)
    window = Grid.around(VIEW, [coarse.spacing[0], WINDOW_MM / VIEW[1], WINDOW_MM / VIEW[2]])
    points = centred_points(window, device)
    at = (points + focus[:, None, None, None]) / inputs.new_tensor(grid.extent / 2)[:, None, None, None]
    return Conditioning(focus, modulator(sample(shrunk, at.flip(0), "zeros"), inputs.new_tensor(window.extent)))


class Inr:
    """This is the template as a displacement on a lattice, evaluated at points `spacing` mm apart and upsampled.

    It starts at rest outside the modulator's window, where it has learned nothing.
    """

    def __init__(
        self, siren: Siren, conditioning: Conditioning, lattice: Grid, spacing: float, kernel: Kernel = linear
    ) -> None:
        self._siren, self._modulation = siren, conditioning.modulation
        coarse, device = lattice.coarsened(spacing), conditioning.focus.device
        self._points = centred_points(coarse, device) - conditioning.focus[:, None, None, None]
        self._upsample = Separable.between(coarse, lattice, device, kernel)
        outside = ((self._points[1:].square().sum(0).sqrt() - WINDOW_MM / 2) / FADE_MM + 0.5).clamp(0, 1)
        self._unlearned = outside * siren(siren.weights.data, self._points, self._modulation)

    def __call__(self, weights: Tensor) -> Tensor:
        """Return (3, *lattice.shape) mm."""
        return self._upsample(self._siren(weights, self._points, self._modulation) - self._unlearned)
