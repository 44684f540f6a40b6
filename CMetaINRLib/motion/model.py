"""What every motion model offers."""

from typing import Protocol

from torch import Tensor


class MotionModel(Protocol):
    """A motion model maps parameters θ to a displacement u(θ) and to the penalty R(θ) of the objective."""

    def __call__(self, parameters: Tensor, /) -> tuple[Tensor, Tensor]:
        """Return (3, *lattice.shape) mm along the lattice's axes, and a scalar."""


def free_field(displacement: Tensor) -> tuple[Tensor, Tensor]:
    """This motion model's parameters are the displacement itself, and it penalises nothing."""
    return displacement, displacement.new_zeros(())
