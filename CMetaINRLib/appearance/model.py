"""The appearance: all that differs between the prior and the scan, but is not motion.

The scan sees coil maps S_c(x) times the image  A(x + u(x)) + B(x).  A is the prior P in the scan's appearance, and B is
anatomy that the prior lacks. With the tissue classes H_k of P, the linear fit gives

    L = (1 + m(x)) |P| + Σ_k (c_k + c_k(x)) H_k

for complex splines m and c_k. L can also paint anatomy where motion should have put it, so it is split into parts, and
each is believed only as far as it stands out from what remains unexplained:

    A = sgn(P) sgn(1 + b_phase (sgn L - 1)) (|P| + b_contrast (C - |P|) + b_local (|L| - C))

C = s(x) Σ_k f_k H_k is the one contrast curve f, under broad shading s, that comes nearest to |L|.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from ..grid import Grid
from ..physics.resampling import Separable, low_pass
from ..physics.warping import Warp, sample
from ..physics.whitening import Colour
from .prior import Level
from .sensitivities import SmoothMaps

ALIKE = Colour(reach_mm=10.0, slope=0.0)  # of what is left unexplained where the appearance is the prior's own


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

    @cached_property
    def without_local_magnitude(self) -> "Appearance":
        """This is the appearance with b_local = 0."""
        return replace(self, belief=self.belief._replace(local=0.0))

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
