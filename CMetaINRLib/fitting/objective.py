"""The objective of the default fit.

    L(θ) = mean over planes z of log(m_z + 0.03 mean(m)) + R(θ)
    m_z  = Σ_coils Σ_k w_k |r_z(k) - a r_{z-1}(k)|²
    r    = y - F S [A(x + u(x; θ)) + B(x)]

The motion model gives the displacement u and the penalty R. The appearance gives the coil maps S, the prior A as the
scan would show it, and the anatomy B that the prior lacks. F samples k-space, where the data are y. The whitening gives
the correlation a of neighbouring slices, and w: density weights, which stress detail more if the appearance differs.
"""

import torch
from torch import Tensor

from ..motion.model import MotionModel
from ..physics.forward_model import ForwardModel

FLOOR = 0.03  # stops an empty plane from taking over


def fidelity(misfit: Tensor) -> Tensor:
    """Return the mean log of (planes,) misfits.

    The log weighs the data by how well a warped prior can explain it: heavily where it fits down to the noise, and
    lightly where flowing blood, or tissue that the prior lacks, leaves a misfit that no motion should chase.
    """
    return torch.log(misfit + FLOOR * misfit.mean() + 1e-9).mean()


class Objective:
    """This is L(θ) for one forward model and one motion model.

    Attributes:
        misfit: the median plane's at the latest call. It changes in place, so that a replayed step sets it too.
    """

    def __init__(self, model: ForwardModel, motion: MotionModel) -> None:
        self._model, self._motion = model, motion
        self.misfit = torch.zeros((), device=model.warp.device)

    def __call__(self, parameters: Tensor) -> Tensor:
        displacement, penalty = self._motion(parameters)
        predicted = self._model.predicted(displacement)
        self.misfit.copy_(self._model.misfit(predicted.detach()).median())
        return fidelity(self._model.whitened_misfit(predicted)) + penalty
