"""Fitting all that is not motion: coils, gain, contrast, and anatomy that the prior lacks."""

from dataclasses import replace

import torch
from torch import Tensor

from ..networks.ksregnet import VOXEL_MM
from ..physics.encoding import squared
from ..physics.least_squares import conjugate_gradients
from ..physics.warping import Warp, is_inside
from . import contrast
from .model import SignalModel
from .sensitivities import fit_gain, fit_maps

# Free terms can always explain some motion away, so each is kept only if it cuts the misfit to a share. The more
# freedom a term has, the lower that share.
CONTRAST_SHARE, MAPS_SHARE, OUTSIDE_SHARE = 0.9, 0.7, 0.6
# While no motion is known, all of it is there to be explained away: the shares are then stricter, the maps stiffer.
UNMOVED_SHARE, UNMOVED_STIFFNESS = 0.4, 40.0


def fit_appearance(
    signal: SignalModel, displacement: Tensor, pixel_mm: float, moved: bool, explore: bool
) -> SignalModel:
    """Return the signal model with its appearance fitted, with the anatomy where `displacement` puts it."""
    caution, stiffness = (1, 1) if moved else (UNMOVED_SHARE, UNMOVED_STIFFNESS)
    level = signal.prior.at(pixel_mm)
    data = signal.measurement.on(level.grid).data

    def changed(signal: SignalModel, **terms: object) -> SignalModel:
        return replace(signal, appearance=replace(signal.appearance, **terms))  # type: ignore[arg-type]

    def coils(signal: SignalModel, smoothly: bool) -> SignalModel:
        plain, image = signal.encoding(level, None), signal.at(pixel_mm).warped(displacement)
        if signal.appearance.background is not None:
            image = image + _outside(signal, displacement, pixel_mm)
        predicted = plain(image)
        one_factor = len(predicted) == len(data)
        gain = fit_gain(predicted, data, plain.weights)
        if one_factor:
            trust = _plane_weights(squared(gain * predicted - data).sum(0) @ plain.weights)
            gain = fit_gain(predicted, data, plain.weights * trust[:, None])
        if not smoothly:
            return changed(signal, gain=gain)
        model = replace(signal.at(pixel_mm), measured=data / gain)
        if signal.appearance.maps is not None:
            misfit = model.misfit(model.encoding(image))
        else:
            misfit = model.misfit(predicted) if one_factor else torch.full_like(predicted[0, :, 0].real, 0.05)
        doubt = min(float(misfit.median()), 0.05) * stiffness
        maps = fit_maps(plain, image, level.grid, model.measured, _plane_weights(misfit), doubt)
        smooth = model.misfit(signal.encoding(level, maps.on(level.grid))(image))
        keep = not one_factor or _convinces(smooth, model.misfit(predicted), MAPS_SHARE * caution)
        return changed(signal, gain=gain, maps=maps if keep else None)

    def curve(signal: SignalModel) -> Tensor | None:
        model, ramps = signal.at(pixel_mm), level.warp(level.warp.sharpened(level.ramps), displacement)
        plain = model.encoding(ramps[0])
        before = model.misfit(plain * fit_gain(plain, model.measured, model.weights).abs())
        found = contrast.fit_curve(model.encoding, ramps, model.measured, _plane_weights(before))
        image = torch.tensordot(found.to(ramps), ramps, 1)
        keep = _convinces(model.misfit(model.encoding(image)), before, CONTRAST_SHARE * caution)
        return found * ramps[0].norm() / image.norm() if keep else None

    def lacks_anatomy(signal: SignalModel) -> bool:
        model = signal.at(pixel_mm)
        image = model.warped(displacement)
        filled = image + _outside(signal, displacement, pixel_mm).clamp(min=0)
        after, before = (model.misfit(model.encoding(each)) for each in (filled, image))
        return _convinces(after, before, OUTSIDE_SHARE * caution)

    # Smooth maps could pass for a contrast curve or for missing anatomy, so one coil tries those two first.
    earlier = signal.appearance
    smooth_first = len(data) > 1 or earlier.maps is not None
    signal = coils(signal, smooth_first)
    if explore or earlier.curve is not None:
        signal = changed(signal, curve=curve(signal))
    fills = earlier.background is not None or (explore and lacks_anatomy(signal))
    if fills:
        signal = changed(signal, background=_outside(signal, displacement, VOXEL_MM))
    if fills or signal.appearance.curve is not earlier.curve or not smooth_first:
        signal = coils(signal, True)
    return changed(signal, background=_outside(signal, displacement, VOXEL_MM)) if fills else signal


def _outside(signal: SignalModel, displacement: Tensor, pixel_mm: float) -> Tensor:
    """Return the image that best explains the data where the scan sees and the prior does not."""
    level, model = signal.prior.at(pixel_mm), signal.at(pixel_mm)
    unknown = is_inside(Warp(signal.prior.scan, level.grid, level.warp.device).at_rest) & ~level.known
    if not unknown.any():
        return unknown.float()
    residual = signal.measurement.on(level.grid).data / signal.appearance.gain - model.predicted(displacement)

    def gathered(samples: Tensor) -> Tensor:
        return model.encoding.adjoint(samples * model.encoding.weights).real * unknown

    return conjugate_gradients(lambda image: gathered(model.encoding(image)), gathered(residual), 8)


def _plane_weights(misfit: Tensor) -> Tensor:
    """Return (planes,) weights that discount slices which fit far worse than the rest."""
    return 1 / (1 + misfit / misfit.median().clamp(min=1e-12))


def _convinces(after: Tensor, before: Tensor, share: float) -> bool:
    weights = _plane_weights(before)
    return bool(after @ weights < share * (before @ weights))
