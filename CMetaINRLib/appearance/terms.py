"""Linear terms of an image, and their fit to k-space by ridge regression."""

from collections.abc import Sequence
from functools import reduce

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..grid import Grid
from ..physics.encoding import squared
from ..physics.forward_model import ForwardModel
from ..physics.least_squares import conjugate_gradients
from ..physics.resampling import Separable, smoothing_matrices

INDEPENDENT_SHARE = 0.25  # of the samples; readouts are oversampled, and what the model misses is correlated


class Term:
    """This is a sum of real (features, *grid.shape) images, each times its own complex spline.

    Coefficients are (2, features, *knots.shape), real and then imaginary, in units of `spread`.

    Args:
        knot_mm: the splines' knot spacing, along all axes or along each.
        spread: the standard deviation of a coefficient before any data are seen.
    """

    def __init__(self, features: Tensor, grid: Grid, knot_mm: ArrayLike, spread: float) -> None:
        self.features, self.knots, self.spread = features, grid.coarsened(knot_mm), spread
        self.shape = torch.Size((2, len(features), *self.knots.shape))
        matrices, device = smoothing_matrices(self.knots, grid), features.device
        self._up, self._down = Separable(matrices, device), Separable([each.T for each in matrices], device)
        self._squares = Separable([each.T**2 for each in matrices], device)

    def __call__(self, coefficients: Tensor) -> Tensor:
        """Return the real and imaginary parts of the sum, (2, *grid.shape)."""
        if self.knots.shape == (1, 1, 1):
            return torch.tensordot(coefficients.flatten(1) * self.spread, self.features, 1)
        return self._up(coefficients * self.spread).mul(self.features).sum(1)

    def adjoint(self, parts: Tensor) -> Tensor:
        """Map (2, *grid.shape) to coefficients."""
        if self.knots.shape == (1, 1, 1):
            return (parts.flatten(1) @ self.features.flatten(1).T * self.spread).view(self.shape)
        return self._down(parts[:, None] * self.features) * self.spread

    def energies(self, weights: Tensor) -> Tensor:
        """Return the energy of each coefficient's image, under (*grid.shape) weights."""
        return (self._squares(self.features.square() * weights) * self.spread**2).expand(self.shape)

    def splines(self, coefficients: Tensor, grid: Grid) -> Tensor:
        """Return the (2, features, *grid.shape) splines on any grid with the same axes."""
        return Separable(smoothing_matrices(self.knots, grid), coefficients.device)(coefficients * self.spread)


def fit_terms(
    terms: Sequence[Term], phase: Tensor | None, model: ForwardModel, residual: Tensor, noise: Tensor, iterations: int
) -> list[Tensor]:
    """Return the coefficients under which the terms' sum, times `phase`, most probably explains a residual.

    Args:
        residual: (coils, planes, samples).
        noise: (planes,) the whitened misfit that each plane is expected to keep.
    """
    encoding, sizes = model.encoding, [term.shape.numel() for term in terms]
    precision = INDEPENDENT_SHARE * len(model.weights) / noise[:, None]
    weights = model.whitening.weights * precision

    def split(flat: Tensor) -> list[Tensor]:
        return [part.view(term.shape) for part, term in zip(flat.split(sizes), terms, strict=True)]

    def gathered(samples: Tensor) -> Tensor:
        image = encoding.adjoint(model.whitening.adjoint(weights * model.whitening(samples)))
        image = image if phase is None else image * phase.conj()
        parts = torch.stack([image.real, image.imag])
        return torch.cat([term.adjoint(parts).flatten() for term in terms])

    def normal(flat: Tensor) -> Tensor:
        image = torch.complex(*reduce(torch.add, map(Term.__call__, terms, split(flat))))
        return gathered(encoding(image if phase is None else image * phase)) + flat

    # Under density weights the encoding is nearly a projection, so the diagonal follows from the terms' energies.
    response = precision[..., None] * (model.whitening.weights.sum() / encoding.weights.sum())
    response = response if encoding.maps is None else response * squared(encoding.maps).sum(0)
    diagonal = 1 + torch.cat([term.energies(response).flatten() for term in terms])
    return split(conjugate_gradients(normal, gathered(residual), iterations, diagonal))
