"""Fitting a series: learning the patient's motion from some frames together, and then solving each frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..motion.correction import DETAIL_PER_UNIT, Correction, roughness
from ..motion.low_rank import LowRankMotion, principal_fields
from ..physics.forward_model import ForwardModel
from ..progress import Monitor
from .objective import fidelity
from .optimisers import Adam, lbfgs
from .state import FitState


@dataclass(frozen=True)
class LearnMotion:
    """This fits all calibration frames together, with a few shared fields.

    Attributes:
        rank: breathing, its hysteresis and a heartbeat take two or three; the rest is spare.
    """

    pixel_mm: float
    rank: int = 5
    steps: int = 40
    rate_mm: float = 0.5

    def __call__(self, frames: Sequence[FitState], monitor: Monitor) -> tuple[LowRankMotion, Tensor]:
        """Return the motion model, and its (frames, parameters), starting from each frame's displacement."""
        models = [each.signal.at(self.pixel_mm) for each in frames]
        corrections = [Correction.of(each.displacement, models[0].lattice) for each in frames]
        guesses, splines = torch.stack([each(each.start())[0] for each in corrections]), corrections[0].splines
        components, weights = principal_fields(guesses, self.rank)
        sizes = weights.square().mean(0).sqrt().clamp(min=1e-3)
        # Each component moves by as much per step, whatever its size, and a weight by a fraction of a millimetre.
        counts, units = [len(components), len(components) * splines.size, weights.numel()], (weights / sizes)
        broad = torch.tensordot(units.T, torch.stack([each.broad for each in corrections]), 1) / len(units)
        detail = components * sizes[:, None, None, None, None] - splines.to_lattice(broad)

        def fields(parameters: Tensor) -> tuple[Tensor, Tensor]:
            gains, shapes, nudges = parameters.split(counts)
            smooth = broad + splines(shapes.view(len(components), -1))
            changed = splines.to_lattice(smooth) + detail * (1 + DETAIL_PER_UNIT * gains[:, None, None, None, None])
            penalty = torch.stack([roughness(each, splines.knots) for each in smooth]).sum()
            return torch.tensordot(units + nudges.view(weights.shape) / (1 + sizes) * 0.3, changed, 1), penalty

        def loss(parameters: Tensor) -> Tensor:
            displacements, penalty = fields(parameters)
            misfits = map(ForwardModel.whitened_misfit, models, map(ForwardModel.predicted, models, displacements))
            return torch.stack([*map(fidelity, misfits)]).mean() + penalty

        steps = Adam(loss, weights.new_zeros(sum(counts)), self.steps, self.rate_mm, damping=0.15)
        *_, parameters = monitor.over(steps, self.steps, "Learning this patient's motion")
        components, weights = principal_fields(fields(parameters)[0], self.rank)
        motion = LowRankMotion(components, models[0].lattice)
        return motion, torch.stack([*map(motion.without_drift, weights)])


@dataclass(frozen=True, eq=False)
class SolveFrame:
    """This stage finds the parameters of a `LowRankMotion` that best explain a frame, near those that it is given.

    Its objective is the default one with the log replaced by its tangent, plus a penalty on the parameters' change.

    Attributes:
        usual: the misfit of a plane in a well-fitted frame, against which the penalties are weighed.
        whitening: (parameters, parameters); it makes the objective's curvature about the identity.
        recent: the (planes,) misfit of a recent frame, by which the planes are weighed.
        evaluations: few are needed, since the curvature hardly differs between frames.
    """

    pixel_mm: float
    motion: LowRankMotion
    usual: float
    whitening: Tensor
    recent: Tensor
    evaluations: int = 6

    @classmethod
    def like(cls, frames: Sequence[FitState], motion: LowRankMotion, pixel_mm: float, usual: float) -> "SolveFrame":
        """Measure the curvature on some frames, of which the first is the most recent."""
        usual, curvature = max(usual, 1e-5), torch.diag(2 * (motion.change_cost + motion.size_cost)).double()
        identity = torch.eye(len(curvature), device=curvature.device)
        steps, misfits = identity[:3, :3, None, None, None] / 2, []
        for frame in frames:
            model, displacement = frame.signal.at(pixel_mm), frame.displacement
            gradient = torch.stack([model.warped(displacement + h) - model.warped(displacement - h) for h in steps])
            misfits.append(model.misfit_of(displacement))
            root = (2 * model.weights * _plane_weights(misfits[-1], usual)[:, None] / len(frames)).sqrt()
            changes = ((gradient * model.warp.upsample(motion(unit)[0])).sum(0) for unit in identity)
            columns = torch.stack([torch.view_as_real(model.encoding(change) * root).flatten() for change in changes])
            curvature += (columns @ columns.T).double()
        return cls(pixel_mm, motion, usual, torch.linalg.inv(torch.linalg.cholesky(curvature)).T.float(), misfits[0])

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        model, start, weights = (
            state.signal.at(self.pixel_mm),
            state.parameters,
            _plane_weights(self.recent, self.usual),
        )

        def loss(whitened: Tensor) -> Tensor:
            step = self.whitening @ whitened
            displacement, penalty = self.motion(start + step)
            return weights @ model.misfit_of(displacement) + penalty + self.motion.change_cost @ step.square()

        *_, best = lbfgs(loss, torch.zeros_like(start), self.evaluations)
        return replace(state, parameters=start + self.whitening @ best)


def _plane_weights(misfit: Tensor, usual: float) -> Tensor:
    """Return (planes,) weights that discount the planes which fit worst, such as the slab's ends."""
    return 1 / ((misfit / misfit.median().clamp(min=1e-12)).clamp(min=1) * usual * len(misfit))
