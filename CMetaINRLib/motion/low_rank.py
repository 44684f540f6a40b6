"""The motion model of tracking: a few learned fields plus a smooth drift."""

import numpy as np
import torch
from torch import Tensor

from ..grid import Grid
from ..physics.resampling import Separable

DRIFT_TERMS = (3, 4, 4)  # cosines along slices, rows and columns
# Penalties, in units of the log misfit per mm^2.
DRIFT_CHANGE, DRIFT_SIZE, WEIGHT_CHANGE = 0.01, 0.0005, 0.0005


def principal_fields(fields: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """Split (frames, 3, *lattice) mm into (rank, 3, *lattice) fields of 1 mm RMS, and (frames, rank) weights."""
    flat = fields.flatten(1)
    directions = torch.linalg.eigh(flat.double() @ flat.double().T)[1].flip(1)[:, :rank].float()
    components = directions.T @ flat
    sizes = components.square().mean(1).sqrt().clamp(min=1e-6)
    return (components / sizes[:, None]).unflatten(1, fields.shape[1:]), directions * sizes


class LowRankMotion:
    """The parameters are the weights of (rank, 3, *lattice) `components`, then those of the drift, all in mm.

    The drift is what follows motion that calibration never showed, such as a shift of the whole patient.

    Attributes:
        size_cost, change_cost: (parameters,) penalties on their squares, and on their squared change since a frame.
    """

    def __init__(self, components: Tensor, lattice: Grid) -> None:
        self.components, device = components, components.device
        self._terms = (3, *np.minimum(DRIFT_TERMS, lattice.shape).tolist())
        cosines = [
            np.cos(np.pi * np.outer((np.arange(n) + 0.5) / n, np.arange(terms)))
            for n, terms in zip(lattice.shape, self._terms[1:], strict=True)
        ]
        self._drift = Separable(cosines, device)
        wiggles = torch.from_numpy(1 + np.indices(self._terms)[1:].sum(0) / 2).float().flatten().to(device)
        rank = len(components)
        self.change_cost = torch.cat([wiggles.new_full((rank,), WEIGHT_CHANGE), DRIFT_CHANGE * wiggles])
        self.size_cost = torch.cat([wiggles.new_zeros(rank), DRIFT_SIZE * wiggles])

    def without_drift(self, weights: Tensor) -> Tensor:
        """Return the parameters that have these (rank,) weights."""
        return torch.nn.functional.pad(weights, (0, len(self.size_cost) - len(weights)))

    def __call__(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        rank = len(self.components)
        learned = torch.tensordot(parameters[:rank], self.components, 1)
        return learned + self._drift(parameters[rank:].view(self._terms)), self.size_cost @ parameters.square()
