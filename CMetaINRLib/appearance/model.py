"""All that is not motion, and the signal model that it completes."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from ..networks.ksregnet import VOXEL_MM
from ..physics.encoding import Encoding
from ..physics.forward_model import ForwardModel
from ..physics.measurement import Measurement
from ..physics.resampling import Separable, lanczos
from .prior import Level, PreparedPrior
from .sensitivities import SmoothMaps

WEIGHT_CAP = 0.8  # the ends of the spokes have the largest density weights, and the least signal


@dataclass(frozen=True, eq=False)
class Appearance:
    """This says how the scan would show the prior if nothing had moved."""

    gain: Tensor
    maps: SmoothMaps | None = None
    curve: Tensor | None = None
    background: Tensor | None = None
    _rendered: dict[Level, tuple[Tensor, Tensor | None]] = field(default_factory=dict, init=False)

    @property
    def is_plain(self) -> bool:
        """Whether one gain is all that differs."""
        return self.maps is None and self.curve is None and self.background is None

    def at(self, level: Level) -> tuple[Tensor, Tensor | None]:
        """Return the sharpened prior in this contrast, and the fitted maps."""
        if level not in self._rendered:
            prior = level.sharpened
            if self.curve is not None:
                prior = level.warp.sharpened(torch.tensordot(self.curve.to(level.ramps), level.ramps, 1))
            self._rendered[level] = prior, None if self.maps is None else self.maps.on(level.grid)
        return self._rendered[level]


@dataclass(frozen=True, eq=False)
class SignalModel:
    """This joins a prior, a measurement and an appearance, and gives their forward model at any resolution.

    Attributes:
        holds_out: the measurement's held-out lines have no weight.
    """

    prior: PreparedPrior
    measurement: Measurement
    appearance: Appearance
    holds_out: bool = False
    _models: dict[float, ForwardModel] = field(default_factory=dict, init=False)

    def at(self, pixel_mm: float = VOXEL_MM) -> ForwardModel:
        """Return the forward model for pixels of about this size; by default KS-RegNet's."""
        if pixel_mm not in self._models:
            level, appearance = self.prior.at(pixel_mm), self.appearance
            prior, maps = appearance.at(level)
            encoding, measured = self.encoding(level, maps), self.measurement.on(level.grid).data / appearance.gain
            if appearance.background is not None:
                resample = Separable.between(self.prior.grid, level.grid, self.prior.device, lanczos(8))
                measured = measured - encoding(resample(appearance.background))
            contours = self.prior.contour_channels if pixel_mm == VOXEL_MM else None
            self._models[pixel_mm] = ForwardModel(level.warp, prior, encoding, measured, contours, WEIGHT_CAP)
        return self._models[pixel_mm]

    def encoding(self, level: Level, fitted: Tensor | None) -> Encoding:
        """Return the encoding with (coils, *level.grid.shape) fitted maps, times those that were known before."""
        samples, maps = self.measurement.on(level.grid), fitted
        for known in (samples.coil_maps, None if level.still_phase is None else level.still_phase[None]):
            if known is not None:
                maps = known if maps is None else known * maps
        used = (~samples.held_out).float()
        return Encoding(samples.sampling, maps, used / used.mean() if self.holds_out else None)

    def noise_variance(self, pixel_mm: float = VOXEL_MM) -> float:
        """Return that of one measured sample of the forward model."""
        scale = self.measurement.on(self.prior.at(pixel_mm).grid).noise_scale
        return self.measurement.noise_variance * scale / float(self.appearance.gain.abs()) ** 2
