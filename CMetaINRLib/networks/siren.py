"""The INR template: a SIREN from a position to a displacement."""

import math

import torch
from torch import Tensor, nn

HIDDEN_LAYERS = 3
FIRST_FREQUENCY = 1 / 9  # radians per mm for an input weight of 1
HIDDEN_FREQUENCY = 10.0
OUTPUT_MM = 30.0


class Siren(nn.Module):
    """An input layer, three modulated hidden layers and an output layer.

    All weights live in one vector, `weights`, which adaptation copies and Reptile averages.
    """

    def __init__(self, width: int = 96) -> None:
        super().__init__()
        self.width = width
        self._shapes = [
            (width, 4),
            *[(width, width + 1)] * HIDDEN_LAYERS,
            (3, width + 1),
        ]  # the last column is the bias
        self.weights = nn.Parameter(self.random_weights(torch.Generator().manual_seed(0)), requires_grad=False)

    def random_weights(self, generator: torch.Generator) -> Tensor:
        """Sitzmann's initialisation, with an output of zero."""
        hidden = math.sqrt(6 / self.width) / HIDDEN_FREQUENCY
        layers = [torch.empty(shape).uniform_(-1, 1, generator=generator) for shape in self._shapes]
        scales = [1 / HIDDEN_FREQUENCY, *[hidden] * HIDDEN_LAYERS, 0]
        layers[0][:, -1] *= math.pi / FIRST_FREQUENCY  # any phase
        return torch.cat([(layer * scale).flatten() for layer, scale in zip(layers, scales, strict=True)])

    def forward(self, weights: Tensor, points: Tensor, modulation: Tensor) -> Tensor:
        """(3, ...) mm from the middle of the grid to a (3, ...) displacement in mm.

        Args:
            weights: like `self.weights`.
            modulation: (3 layers, 2, width); gamma and beta of h' = sin(gamma (W h + b) + beta).
        """
        first, *hidden, last = (
            part.view(shape)
            for part, shape in zip(weights.split([*map(math.prod, self._shapes)]), self._shapes, strict=True)
        )
        features = torch.sin(_affine(HIDDEN_FREQUENCY * FIRST_FREQUENCY * first, points.flatten(1)))
        for layer, (gamma, beta) in zip(hidden, modulation, strict=True):
            features = torch.sin(_affine(HIDDEN_FREQUENCY * gamma[:, None] * layer, features, beta[:, None]))
        return _affine(OUTPUT_MM * last, features).view(points.shape)


def _affine(layer: Tensor, features: Tensor, shift: Tensor | float = 0.0) -> Tensor:
    return torch.addmm(layer[:, -1:] + shift, layer[:, :-1], features)
