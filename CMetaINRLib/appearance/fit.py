"""Fitting all that is not motion, with the anatomy where a displacement puts it."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..grid import Grid
from ..physics.encoding import squared
from ..physics.forward_model import ForwardModel
from ..physics.resampling import Separable, blurred
from ..physics.warping import Warp, sample
from ..physics.whitening import Colour
from .model import ALIKE, Appearance, Parts, Tissue, split_phase, towards_onboard
from .prior import Level
from .sensitivities import fit_gain, fit_maps
from .signal import SignalModel
from .terms import Term, fit_terms

STORAGE_MM = (6.0, 8.0, 8.0)  # of the grid on which the fitted splines move with the tissue
# Coil maps are as stiff as the misfit is large, up to this. The first are stiffer still, since no motion is known.
MOST_MAP_MISFIT, FIRST_MAP_MISFIT = 0.05, 2.0


@dataclass(frozen=True)
class AppearanceFit:
    """These are the settings of the fit. Each spline has its knot spacing in mm and the spread of a coefficient.

    Attributes:
        fine: m, which follows a phase that wraps. Few spokes support no finer knots.
        regional: each c_k(x), since one intensity in the prior can be another tissue elsewhere.
        background: the scales of B. Nothing is known of it, so its finest knots are nearly pixels.
        shading_mm: the size of the detail that s may have.
        doubt: the size that misplaced anatomy can give each part, over the signal that stays unexplained.
        sure: a part of this size is not doubted, however much stays unexplained. A deep breath causes less.
        local_with: the parts that bring the local magnitude with them. Its own size says nothing, since it can
            match any residual; before the motion is roughly known, it would stand in for that.
        trifle: a smaller part moves no field.
        unlike: the colour of what is left unexplained, where the appearance differs wholly.
        fitting: a milder one for this fit itself, which must match the broad shapes too.
    """

    fine: tuple[tuple[float, float, float], float] = ((10.0, 16.0, 16.0), 1.5)
    regional: tuple[float, float] = (45.0, 1.2)
    background: tuple[tuple[float, float], ...] = ((30.0, 1.0), (9.0, 0.5))
    shading_mm: float = 60.0
    iterations: int = 10
    doubt: Parts = Parts(phase=1.2, contrast=0.6, background=1.0)
    sure: Parts = Parts(phase=0.25, contrast=0.22, background=0.15)
    local_with: Parts = Parts(phase=1.0, contrast=1.0)
    trifle: float = 0.05
    unlike: Colour = Colour(reach_mm=100.0, slope=1.3)
    fitting: Colour = Colour(reach_mm=25.0, slope=1.0)

    def __call__(self, signal: SignalModel, displacement: Tensor, pixel_mm: float) -> Appearance:
        """Fit the coils under the appearance so far, and then the rest afresh under those coils."""
        level, earlier, coils = signal.prior.at(pixel_mm), signal.appearance, fit_coils(signal, displacement, pixel_mm)
        bare = Appearance(coils.gain, coils.maps, colour=_between(self.fitting, earlier.belief))
        model = replace(signal, appearance=bare).at(pixel_mm)
        image = model.warped(displacement)
        (phase, size), predicted = split_phase(image), model.encoding(image)
        classes = level.warp(level.sharpened_classes, displacement) * level.window
        terms = self._terms(size, classes, level)

        noise = model.whitened_misfit(predicted)
        if any(earlier.belief):  # what the appearance so far leaves is nearer to what this one will
            noise = (so_far := signal.at(pixel_mm)).whitened_misfit(so_far.predicted(displacement))
        residual = model.measured - predicted
        coefficients = fit_terms(terms, phase, model, residual, (noise + noise.median()) / 2, self.iterations)
        parts = torch.stack([torch.complex(*term(each)) for term, each in zip(terms, coefficients, strict=True)])
        linear, background = size + parts[:3].sum(0), parts[3:].sum(0)
        magnitude, turn = linear.abs(), 1 if phase is None else phase

        curve, shading = self._nearest_contrast(magnitude, classes, level.grid)
        contrast = shading * torch.tensordot(curve, classes, 1)
        scaled = size * (contrast * size).sum() / size.square().sum()
        departures = (linear - magnitude, contrast - scaled, magnitude - contrast, background)
        sizes = Parts(*(torch.stack([each.norm() for each in departures]) / magnitude.norm()).tolist())
        unexplained = model.misfit(model.encoding((linear.sgn() * contrast + background) * turn)).median().sqrt()
        belief = self._belief(sizes, float(unexplained))

        tissue = None
        if belief.phase or belief.contrast:
            tissue = _tissue(terms[:3], coefficients[:3], curve, shading, displacement, model)
        beside = (belief.background * background * turn, level.grid) if belief.background else None
        return Appearance(coils.gain, coils.maps, tissue, beside, sizes, belief, _between(self.unlike, belief))

    def _terms(self, size: Tensor, classes: Tensor, level: Level) -> list[Term]:
        """Return m, the constants c_k, the splines c_k(x), and then any scales of B."""
        grid, unknown = level.grid, (level.in_scan.clamp(0, 1) - level.known).clamp(min=0)
        terms = [
            Term(size[None], grid, *self.fine),
            Term(classes, grid, np.inf, 1.0),
            Term(classes, grid, *self.regional),
        ]
        return terms + [Term(unknown[None], grid, *scale) for scale in self.background if unknown.max() > 0.5]

    def _nearest_contrast(self, magnitude: Tensor, classes: Tensor, grid: Grid) -> tuple[Tensor, Tensor]:
        """Return the (classes,) curve and the (*grid.shape) shading whose product is nearest to a magnitude."""
        shading = torch.ones_like(magnitude)
        for _ in range(2):
            shaded = (classes * shading).flatten(1)
            normal = shaded @ shaded.T
            ridge = 1e-4 * normal.diagonal().mean() * torch.eye(len(normal), device=normal.device)
            curve = torch.linalg.solve(normal + ridge, shaded @ magnitude.flatten())
            plain = torch.tensordot(curve, classes, 1)
            sums = blurred(torch.stack([magnitude, plain]) * plain, grid, self.shading_mm)
            floor = 0.02 * plain.square().mean()  # makes the shading 1 in air
            shading = (sums[0] + floor) / (sums[1] + floor)
        return curve, shading

    def _belief(self, sizes: Parts, unexplained: float) -> Parts:
        """Shrink each part to nothing as its size falls to what misplaced anatomy could cause."""
        doubts = np.multiply(self.doubt, unexplained).clip(self.trifle, np.maximum(self.sure, self.trifle))
        belief = Parts(*(1 - (doubts / np.maximum(sizes, doubts)) ** 4).tolist())
        return belief._replace(local=float(np.multiply(belief, self.local_with).max()))


def fit_coils(signal: SignalModel, displacement: Tensor, pixel_mm: float) -> Appearance:
    """Return the appearance with its gain fitted again, and its maps if there are several coils."""
    level, appearance, model = signal.prior.at(pixel_mm), signal.appearance, signal.at(pixel_mm)
    data, encoding = signal.measurement.on(level.grid).data, signal.encoding(level, None)
    image = model.warped(displacement)
    if (background := appearance.at(level).background) is not None:
        image = image + background
    if appearance.tissue is None:  # a fitted tissue takes up any change in gain
        predicted = encoding(image)
        gain = fit_gain(predicted, data, encoding.weights)
        if len(predicted) == len(data):
            planes = _plane_weights(squared(gain * predicted - data).sum(0) @ encoding.weights)
            gain = fit_gain(predicted, data, encoding.weights * planes[:, None])
        appearance = replace(appearance, gain=gain)
    if len(data) == 1:
        return appearance
    planes, stiffness = torch.full_like(data[0, :, 0].real, 0.5), FIRST_MAP_MISFIT
    if appearance.maps is not None:
        misfit = model.misfit_of(displacement)
        planes, stiffness = _plane_weights(misfit), min(float(misfit.median()), MOST_MAP_MISFIT)
    return replace(appearance, maps=fit_maps(encoding, image, level.grid, data / appearance.gain, planes, stiffness))


def _between(unlike: Colour, belief: Parts) -> Colour:
    """Return a colour as far from `ALIKE` towards `unlike` as the appearance is believed to differ."""
    return Colour(*np.add(ALIKE, max(belief) * np.subtract(unlike, ALIKE)).tolist())


def _plane_weights(misfit: Tensor) -> Tensor:
    """Return (planes,) weights that discount slices which fit far worse than the rest."""
    return 1 / (1 + misfit / misfit.median().clamp(min=1e-12))


def _tissue(
    terms: list[Term],
    coefficients: list[Tensor],
    curve: Tensor,
    shading: Tensor,
    displacement: Tensor,
    model: ForwardModel,
) -> Tissue:
    """Move what was fitted on board back to where its tissue lies in the prior."""
    device, onboard = model.warp.device, model.grid.coarsened(STORAGE_MM)
    stored = model.warp.source.coarsened(STORAGE_MM)
    fine, constant, regional = (term.splines(each, onboard) for term, each in zip(terms, coefficients, strict=True))
    maps = [
        torch.cat([fine, constant + regional], 1).flatten(0, 1),
        Separable.between(model.grid, onboard, device)(shading[None]),
    ]
    inverse = towards_onboard(displacement, model.lattice, stored)
    moved = sample(torch.cat(maps), Warp(onboard, stored, device).coordinates(inverse))
    return Tissue(moved[:-1].unflatten(0, (2, -1)), curve, moved[-1], stored)
