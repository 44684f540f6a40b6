"""All that is not motion, and the signal model that it completes.

The scan sees coil maps S_c(x) times the image  A(x + u(x)) + B(x).  A is the prior P in the scan's appearance, and B is
anatomy that the prior lacks. With the tissue classes H_k of P, the linear fit gives

    L = (1 + m(x)) |P| + Σ_k (c_k + c_k(x)) H_k

for complex splines m and c_k. L can also paint anatomy where motion should have put it, so it is split into parts, and
each is believed only as far as it stands out from what remains unexplained:

    A = sgn(P) sgn(1 + b_phase (sgn L - 1)) (|P| + b_contrast (C - |P|) + b_local (|L| - C))

C = s(x) Σ_k f_k H_k is the one contrast curve f, under broad shading s, that comes nearest to |L|.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from ..grid import Grid
from ..networks.ksregnet import VOXEL_MM
from ..physics.encoding import Encoding
from ..physics.forward_model import ForwardModel
from ..physics.image_measurement import ImageMeasurement
from ..physics.measurement import Measurement
from ..physics.resampling import Separable, low_pass
from ..physics.warping import Warp, sample
from ..physics.whitening import Colour
from .prior import Level, PreparedPrior
from .sensitivities import SmoothMaps

WEIGHT_CAP = 0.8  # the ends of the spokes have the largest density weights, and the least signal
ALIKE = Colour(reach_mm=10.0, slope=0.0)  # of what is left unexplained where the appearance is the prior's own
MOST_VOXELS = 4e6  # of an image that is compared at its own resolution


class Parts(NamedTuple):
    """This holds one number for each part of the appearance."""

    phase: float = 0.0
    contrast: float = 0.0
    local: float = 0.0
    background: float = 0.0


NOTHING = Parts()


@dataclass(frozen=True, eq=False)
class Tissue:
    """This is how tissue looks in the scan. It moves with the tissue, so it lies on a coarse grid over the prior.

    Attributes:
        splines: (2, 1 + classes, *grid.shape) real and imaginary parts of m, and of each c_k + c_k(x).
        curve: (classes,) f.
        shading: (*grid.shape) s.
    """

    splines: Tensor
    curve: Tensor
    shading: Tensor
    grid: Grid

    def applied(self, level: Level, belief: Parts) -> Tensor:
        """Return A on the level's source grid."""
        upsample = Separable.between(self.grid, level.warp.source, level.warp.device)
        phase, size = split_phase(level.image)
        image = size.lerp(upsample(self.shading) * torch.tensordot(self.curve, level.classes, 1), belief.contrast)
        if belief.phase or belief.local:
            parts = torch.stack([size, torch.zeros_like(size)])
            for splines, feature in zip(self.splines.unbind(1), [size, *level.classes], strict=True):
                parts.addcmul_(upsample(splines), feature)
            linear = torch.complex(*parts)
            image = image.lerp(linear.abs(), belief.local)
            if belief.phase:
                image = image * (1 + belief.phase * (linear.sgn() - 1)).sgn()
        return image if phase is None else image * phase


def split_phase(image: Tensor) -> tuple[Tensor | None, Tensor]:
    """Return a complex image's phase factors and magnitude, or None and a real image as it is."""
    return (torch.exp(1j * image.angle()), image.abs()) if image.is_complex() else (None, image)


def towards_onboard(displacement: Tensor, lattice: Grid, grid: Grid) -> Tensor:
    """Return about the (3, *grid.shape) mm from the prior to on-board; two rounds are near enough for an appearance."""
    warp = Warp(lattice, grid, displacement.device)
    return -sample(displacement, warp.coordinates(-sample(displacement, warp.at_rest)))


class Rendered(NamedTuple):
    """This is an appearance at one level: A, ready for the warp, and on the level's grid the fitted maps and B."""

    prior: Tensor
    maps: Tensor | None
    background: Tensor | None


@dataclass(frozen=True, eq=False)
class Appearance:
    """This says how the scan would show the prior if nothing had moved.

    Attributes:
        gain: the complex scalar from the forward model to the data.
        maps: fitted coil maps, if the scan has several coils.
        background: B as a complex image with its grid, if it is believed at all.
        sizes: the root mean square of each part, as a share of the image's.
        belief: from 0 to 1, how much of each part is used.
        colour: of what this appearance leaves unexplained.
        learned: A as many frames show it, in place of `tissue`. It serves the one level on whose source grid it lies.
    """

    gain: Tensor
    maps: SmoothMaps | None = None
    tissue: Tissue | None = None
    background: tuple[Tensor, Grid] | None = None
    sizes: Parts = NOTHING
    belief: Parts = NOTHING
    colour: Colour = ALIKE
    learned: Tensor | None = None
    _rendered: dict[Level, Rendered] = field(default_factory=dict, init=False)

    @property
    def is_plain(self) -> bool:
        """Whether one gain is all that differs."""
        return self.maps is None and self.learned is None and not any(self.belief)

    def image(self, level: Level) -> Tensor:
        """Return A on the level's source grid."""
        if self.learned is not None:
            return self.learned
        return level.image if self.tissue is None else self.tissue.applied(level, self.belief)

    def at(self, level: Level) -> Rendered:
        """Return the appearance at one resolution."""
        if level not in self._rendered:
            image, background = self.image(level), None
            if self.background is not None:
                background = low_pass(self.background[1], level.grid, level.warp.device)(self.background[0])
            self._rendered[level] = Rendered(
                level.sharpened if image is level.image else level.warp.sharpened(image),
                None if self.maps is None else self.maps.on(level.grid),
                background,
            )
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
        return replace(self, appearance=replace(self.appearance, belief=self.appearance.belief._replace(local=0.0)))

    @property
    def without_local_magnitude(self) -> "SignalModel":
        """This lacks the one part of the appearance that can stand in for motion."""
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
