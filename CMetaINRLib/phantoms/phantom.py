"""A breathing torso with a known answer, for the demo and for checking an installation."""

import numpy as np
import torch

from ..contours import Contours
from ..grid import Grid
from ..physics.labels import LabelSampler
from ..physics.resampling import Separable
from ..physics.warping import Warp, sample, vectors_at
from ..volume import Field, Volume
from .motion import breathing
from .randomness import smooth_noise
from .torso import CONTOURED, synthetic_torso

DEMO_GRID = Grid.around((32, 144, 176), (5, 2, 2), (0, 0, -10))
MARGIN_MM = 30


class Phantom:
    """One random torso. `prior` and `contours` show it at rest.

    Attributes:
        breath: (3, *grid.shape) LPS mm of one full breath in.
    """

    def __init__(self, grid: Grid = DEMO_GRID, seed: int = 0, excursion: float = 14.0) -> None:
        random, self.grid = np.random.default_rng(seed), grid
        margin = np.ceil([MARGIN_MM / grid.spacing[0], 0, 0])
        padded = grid.window(-margin, grid.shape + margin)
        self._canvas = padded.resized(np.multiply(padded.shape, (2, 1, 1)))
        torso = synthetic_torso(random, self._canvas, variety=0)
        self._image = torch.nn.functional.avg_pool3d(torso.image[None], (3, 1, 1), 1, (1, 0, 0))  # a slice's thickness
        self._labels = np.zeros(self._canvas.shape, np.uint8)
        for value, name in enumerate(CONTOURED, 1):
            self._labels[torso.masks[name].numpy() > 0.5] = value
        depth = Separable.between(self._canvas, grid)(torso.depth)
        self.breath = breathing(random, grid, depth, excursion) + excursion / 20 * smooth_noise(random, grid, 70, 3)
        self.prior, self.contours, _ = self.moved(0 * self.breath)

    def moved(self, displacement: torch.Tensor | None = None) -> tuple[Volume, Contours, Field]:
        """Image, contours and true field under a (3, *grid.shape) LPS displacement; by default a full breath."""
        displacement = self.breath if displacement is None else displacement
        at = Warp(self._canvas, self.grid, components=np.eye(3)).coordinates(displacement)
        return (
            Volume(1000 * sample(self._image, at)[0].numpy(), self.grid),
            Contours.from_label_map(LabelSampler(self._labels)(at), self.grid, CONTOURED),
            Field(displacement.movedim(0, -1).contiguous().numpy(), self.grid),
        )


def field_error(found: Field, truth: Field, contours: Contours) -> np.ndarray:
    """mm between two fields at the voxels of on-board `contours` whose tissue the prior shows."""
    points = contours.grid.points(np.argwhere(contours.layers.any(0)))
    true = vectors_at(truth, points)
    return np.linalg.norm(vectors_at(found, points) - true, axis=1)[truth.grid.contains(points + true)]
