"""Where a field strains tissue as only a beating heart does."""

from torch import Tensor

from ..grid import Grid
from ..measures.jacobian import displacement_gradient
from ..physics.resampling import blurred

STRAIN_MM, BREATH_MM = 20.0, 80.0  # the sizes of a ventricle's wall with its surroundings, and of a breathing organ
TELLING_STRAIN, STRAIN_PER_MM, STILL_MM = 0.2, 0.4, 0.6
BEATING = 0.85  # a `strain_mask` that breathing does not reach


def strain_mask(displacement: Tensor, lattice: Grid) -> Tensor:
    """Return (*lattice.shape) values that go from 0 to 1 as the in-plane strain rises past what breathing causes."""
    gradient = displacement_gradient(displacement[1:], lattice.spacing, (1, 2))
    strain = blurred(gradient.square().sum((0, 1)), lattice, STRAIN_MM)
    # The network's errors strain tissue too, and grow with the broad motion, of which a heartbeat has almost none.
    breath = blurred(displacement, lattice, BREATH_MM).var((1, 2, 3), correction=0).sum().sqrt()
    telling = TELLING_STRAIN + STRAIN_PER_MM * (breath - STILL_MM).clamp(min=0)
    return 1 - 1 / (1 + (strain / telling**2) ** 2)
