"""The default preset's motion model: what KS-RegNet knows, plus a smooth part that the data decide."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..grid import Grid
from ..physics.resampling import blurred
from . import penalties
from .splines import Splines
from .strain import strain_mask

BENDING = 8000.0
DETAIL_COST = 10.0  # lets the data drop detail that does not help
BROAD_MM = 28.0
DETAIL_PER_UNIT = 0.1  # how fast the detail's gain may change, beside the splines' coefficients


def roughness(smooth: Tensor, knots: Grid) -> Tensor:
    """Return the penalty on the smooth part."""
    return BENDING * penalties.bending(smooth, knots.spacing)


@dataclass(frozen=True, eq=False)
class Correction:
    """This splits KS-RegNet's field, and keeps its sharp detail where it sees strong strain, as in a contracting heart.

    That detail is knowledge which the data cannot supply, so it is not penalised; the data may only scale it.
    Elsewhere the network's ripples come from streaks, and just its broad motion is kept, as a start.
    The parameters are the detail's gain, then the splines' coefficients.

    Attributes:
        broad: (3, *splines.knots.shape) mm, to which the splines add.
        detail: (3, *lattice.shape) mm.
        strain_mask: (*lattice.shape) from 0 to 1; how much of the detail was kept.
    """

    splines: Splines
    broad: Tensor
    detail: Tensor
    detail_cost: Tensor
    strain_mask: Tensor

    @classmethod
    def of(cls, displacement: Tensor, lattice: Grid) -> "Correction":
        """Split KS-RegNet's (3, *lattice.shape) mm."""
        splines, mask = Splines(lattice, displacement.device), strain_mask(displacement, lattice)
        broad = blurred(splines.from_lattice(displacement), splines.knots, BROAD_MM)
        detail = (displacement - splines.to_lattice(broad)) * mask
        return cls(splines, broad, detail, DETAIL_COST * penalties.smoothness(detail, lattice.spacing), mask)

    def start(self) -> Tensor:
        """Return the parameters that change nothing."""
        return self.broad.new_zeros(1 + self.splines.size)

    def __call__(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        smooth = self.broad + self.splines(parameters[1:])
        gain = 1 + DETAIL_PER_UNIT * parameters[0]
        field = torch.addcmul(self.splines.to_lattice(smooth), self.detail, gain)
        return field, roughness(smooth, self.splines.knots) + self.detail_cost * gain.square()
