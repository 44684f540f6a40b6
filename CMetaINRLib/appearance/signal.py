"""The signal model: from a prior, a measurement and an appearance to their forward models."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

from torch import Tensor

from ..networks.ksregnet import VOXEL_MM
from ..physics.encoding import Encoding
from ..physics.forward_model import ForwardModel
from ..physics.image_measurement import ImageMeasurement
from ..physics.measurement import Measurement
from .model import Appearance
from .prior import Level, PreparedPrior

WEIGHT_CAP = 0.8  # the ends of the spokes have the largest density weights, and the least signal
MOST_VOXELS = 4e6  # of an image that is compared at its own resolution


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
        """Return the forward model for pixels of about this size; by default KS-RegNet's. B is taken off its data."""
        if pixel_mm not in self._models:
            level, appearance = self.prior.at(pixel_mm), self.appearance
            prior, maps, background = appearance.at(level)
            encoding, measured = self.encoding(level, maps), self.measurement.on(level.grid).data / appearance.gain
            if background is not None:
                measured = measured - encoding(background)
            contours = self.prior.contour_channels if pixel_mm == VOXEL_MM else None
            self._models[pixel_mm] = ForwardModel(
                level.warp, prior, encoding, measured, contours, WEIGHT_CAP, level.window, appearance.colour
            )
        return self._models[pixel_mm]

    @property
    def finest_mm(self) -> float:
        """The finest pixel is KS-RegNet's for k-space, of which few spokes show no more, or an image's own."""
        if not isinstance(self.measurement, ImageMeasurement):
            return VOXEL_MM
        affordable = VOXEL_MM * (math.prod(self.prior.grid.shape) / MOST_VOXELS) ** 0.5
        return min(max(float(self.measurement.grid.spacing[1:].min()), affordable), VOXEL_MM)

    @property
    def finest(self) -> ForwardModel:
        """This is the forward model at the finest pixels."""
        return self.at(self.finest_mm)

    @cached_property
    def _without_local_magnitude(self) -> "SignalModel":
        return replace(self, appearance=self.appearance.without_local_magnitude)

    @property
    def without_local_magnitude(self) -> "SignalModel":
        """This lacks the one part of the appearance that can stand in for motion, or for a lesion."""
        return self._without_local_magnitude if self.appearance.belief.local else self

    def encoding(self, level: Level, fitted: Tensor | None) -> Encoding:
        """Return the encoding with (coils, *level.grid.shape) fitted maps, times any that the user supplied."""
        samples = self.measurement.on(level.grid)
        maps = fitted if samples.coil_maps is None else samples.coil_maps * (1 if fitted is None else fitted)
        used = (~samples.held_out).float()
        return Encoding(samples.sampling, maps, used / used.mean() if self.holds_out else None)

    def noise_variance(self, model: ForwardModel) -> float:
        """Return that of one measured sample of one of the forward models."""
        scale = self.measurement.on(model.grid).noise_scale
        return self.measurement.noise_variance * scale / float(self.appearance.gain.abs()) ** 2
