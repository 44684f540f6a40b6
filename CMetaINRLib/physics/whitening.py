"""Weighing a residual as the error of a model deserves, rather than as white noise."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

LONGEST_WAVE_MM, PIVOT_MM = 200.0, 30.0  # the emphasis levels off at the first, and is 1 at the second


class Colour(NamedTuple):
    """This says how the error of a model is correlated.

    Attributes:
        reach_mm: the distance across slices at which its correlation has fallen to 1 / e.
        slope: the power of the frequency with which its spectrum falls in plane.
    """

    reach_mm: float
    slope: float


WHITE = Colour(0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Whitening:
    """This removes from each slice's residual what the slice before it foretells, and weighs the samples.

    What a warped prior fails to explain is smooth, and goes on from slice to slice. Left so, it would outvote the
    edges, which are what fix the motion.

    Attributes:
        weights: (samples,) of the squared, decorrelated residual.
        correlation: of the residuals of neighbouring slices.
    """

    weights: Tensor
    correlation: float

    @classmethod
    def of(cls, colour: Colour, weights: Tensor, frequencies: np.ndarray, slice_mm: float) -> "Whitening":
        """Undo a colour, given the (samples,) weights of the misfit and (samples, axes) cycles per mm."""
        emphasis = ((np.linalg.norm(frequencies, axis=1) + 1 / LONGEST_WAVE_MM) * PIVOT_MM) ** colour.slope
        correlation = float(np.exp(-slice_mm / colour.reach_mm)) if colour.reach_mm else 0.0
        return cls(weights * weights.new_tensor(emphasis), correlation)

    def __call__(self, residual: Tensor) -> Tensor:
        """Decorrelate (coils, planes, samples)."""
        first = residual[:, :1] * (1 - self.correlation**2) ** 0.5
        return torch.cat([first, torch.sub(residual[:, 1:], residual[:, :-1], alpha=self.correlation)], 1)

    def adjoint(self, samples: Tensor) -> Tensor:
        """Apply the adjoint of that to (coils, planes, samples)."""
        result = samples.clone()
        result[:, 0] *= (1 - self.correlation**2) ** 0.5
        result[:, :-1] -= self.correlation * samples[:, 1:]
        return result
