"""Learning how the scan shows the anatomy from many frames at once, which then serve as a reference scan."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..physics.encoding import Sampling
from ..physics.warping import Warp, sample
from .model import towards_onboard
from .signal import SignalModel

ROUNDS = 3  # of gridding what is left; density weights bring each most of the way


def learn_image(frames: Sequence[tuple[SignalModel, Tensor]], pixel_mm: float) -> Tensor:
    """Return the frames' motion-compensated reconstruction, on the source grid of the level with these pixels.

    It starts from their common A, which stays wherever the frames leave gaps in k-space.

    Args:
        frames: each frame's signal model and (3, *lattice.shape) displacement.
    """
    level, appearance = frames[0][0].prior.at(pixel_mm), frames[0][0].appearance
    grid, device, models = level.grid, level.warp.device, [signal.at(pixel_mm) for signal, _ in frames]
    frequencies = [model.encoding.sampling.frequencies for model in models]
    pooled = Sampling.for_whole(grid, np.concatenate(frequencies), device)
    weights, to_onboard = pooled.weights.split([*map(len, frequencies)]), Warp(grid, level.warp.source, device)
    places = [
        to_onboard.coordinates(towards_onboard(each, level.warp.lattice, level.warp.source)) for _, each in frames
    ]
    image = appearance.image(level).to(torch.complex64)
    for _ in range(ROUNDS):
        sharpened = level.warp.sharpened(image)
        for model, own, (_, displacement), at in zip(models, weights, frames, places, strict=True):
            residual = model.measured - replace(model, prior=sharpened).predicted(displacement)
            image = image + sample(model.encoding.combined(residual * own)[None], at)[0]
    return image
