"""The default preset's field: what KS-RegNet knows, plus a smooth part that the data decide."""

import torch
from torch import Tensor

from ..grid import Grid
from ..measures.jacobian import slopes
from ..physics.resampling import blurred
from . import losses
from .splines import Splines

BENDING = 8000.0
DETAIL_COST = 10.0  # lets the data drop detail that does not help
BROAD_MM, STRAIN_MM, BREATH_MM = 28.0, 20.0, 80.0
TELLING_STRAIN, STRAIN_PER_MM, STILL_MM = 0.2, 0.4, 0.6
DETAIL_PER_UNIT = 0.1  # how fast the detail's gain may change, beside the splines' coefficients


def fidelity(misfit: Tensor) -> Tensor:
    """The mean log of (planes,) misfits.

    The log weighs the data by how well a warped prior can explain it: heavily where it fits down to the noise, and
    lightly where flowing blood, or tissue that the prior lacks, leaves a misfit that no motion should chase.
    """
    return torch.log(misfit + 0.03 * misfit.mean() + 1e-9).mean()  # the floor stops an empty plane from taking over


def roughness(smooth: Tensor, knots: Grid) -> Tensor:
    """The penalty on the smooth part."""
    return BENDING * losses.bending(smooth, knots.spacing)


def strained(displacement: Tensor, lattice: Grid) -> Tensor:
    """(*lattice.shape) from 0 to 1, as the in-plane strain rises past what breathing causes."""
    strain = blurred(slopes(displacement[1:], lattice.spacing, (1, 2)).square().sum((0, 1)), lattice, STRAIN_MM)
    # The network's errors strain tissue too, and grow with the broad motion, of which a heartbeat has almost none.
    breath = blurred(displacement, lattice, BREATH_MM).var((1, 2, 3), correction=0).sum().sqrt()
    telling = TELLING_STRAIN + STRAIN_PER_MM * (breath - STILL_MM).clamp(min=0)
    return 1 - 1 / (1 + (strain / telling**2) ** 2)


class Correction:
    """Splits KS-RegNet's field. Its sharp detail is kept where it sees strong strain, as in a contracting heart.

    That detail is knowledge which the data cannot supply, so it is not penalised; the data may only scale it.
    Elsewhere the network's ripples come from streaks, and just its broad motion is kept, as a start.

    Attributes:
        strained: (*lattice.shape) from 0 to 1; how much of the detail is kept.
        broad: (3, *splines.knots.shape) mm.
    """

    def __init__(self, reference: Tensor, lattice: Grid) -> None:
        self.splines = Splines(lattice, reference.device)
        self.broad = blurred(self.splines.from_lattice(reference), self.splines.knots, BROAD_MM)
        self.strained = strained(reference, lattice)
        self._detail = (reference - self.splines.to_lattice(self.broad)) * self.strained

        self._cost = DETAIL_COST * losses.smoothness(self._detail, lattice.spacing)

    def start(self) -> Tensor:
        """The parameters that change nothing: the detail's gain, then the splines' coefficients."""
        return self.broad.new_zeros(1 + self.splines.size)

    def displacement(self, parameters: Tensor, base: Tensor) -> tuple[Tensor, Tensor]:
        """(3, *lattice.shape) mm, and the penalty on its smooth part, which is `base` plus the splines."""
        smooth = base + self.splines(parameters[1:])
        gain = 1 + DETAIL_PER_UNIT * parameters[0]
        field = torch.addcmul(self.splines.to_lattice(smooth), self._detail, gain)
        return field, roughness(smooth, self.splines.knots) + self._cost * gain.square()
