"""The stages that add the template's change, and then splines, to what is kept of KS-RegNet's field."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..motion.correction import Correction
from ..motion.template import Inr, condition
from ..progress import Monitor
from .objective import Objective
from .optimisers import Adam, lbfgs
from .state import FitState, descend

FITTING = "Fitting k-space"


@dataclass(frozen=True)
class StartCorrection:
    """This splits KS-RegNet's field into a `Correction`.

    The modulated template then takes some steps, and its change is added to the broad motion.

    Attributes:
        point_spacing: mm between the points at which the template is evaluated.
    """

    pixel_mm: float
    template_steps: int = 0
    rate: float = 6e-4
    point_spacing: float = 24.0

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        model, networks = state.signal.at(self.pixel_mm), state.networks
        correction = Correction.of(state.displacement, model.lattice)
        start = correction.start()
        if not self.template_steps:
            return replace(state, motion=correction, parameters=start)
        fine, template = state.signal.without_local_magnitude.at(), networks.template.weights.data
        conditioning = condition(networks.modulator, fine.resting_inputs, fine.grid)
        inr = Inr(networks.template, conditioning, correction.splines.knots, self.point_spacing)
        offset = correction.broad - inr(template)

        def adapted(weights: Tensor) -> Correction:
            return replace(correction, broad=offset + inr(weights))

        objective = Objective(model, lambda weights: adapted(weights)(start))
        steps = Adam(objective, template, self.template_steps, self.rate)
        weights, misfits = descend(
            steps, template, self.template_steps, objective.misfit, monitor, "Adapting the template"
        )
        return replace(state, motion=adapted(weights), parameters=start, convergence=state.convergence + misfits)


@dataclass(frozen=True)
class FitSplines:
    """This takes Adam's steps down the objective.

    Attributes:
        rate_mm: the size of the first steps.
        full_rate_misfit: a share of the signal. Below it the steps shrink, since little motion can be left to find.
    """

    pixel_mm: float
    steps: int
    rate_mm: float = 1.5
    full_rate_misfit: float = 0.1

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        objective = Objective(state.signal.at(self.pixel_mm), state.motion)
        objective(state.parameters)  # sets its misfit
        rate = self.rate_mm * (objective.misfit.sqrt() / self.full_rate_misfit).clamp(0.1, 1)
        steps = Adam(objective, state.parameters, self.steps, rate, damping=0.1)
        parameters, misfits = descend(steps, state.parameters, self.steps, objective.misfit, monitor, FITTING)
        convergence = state.convergence + misfits
        return replace(state, parameters=parameters, gradient_sizes=steps.spread, convergence=convergence)


@dataclass(frozen=True)
class PolishSplines:
    """This follows `FitSplines` at the finest pixels with L-BFGS, which settles where Adam would circle.

    Attributes:
        first_step_mm: about how far the first step goes.
    """

    evaluations: int
    first_step_mm: float = 0.075

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        assert state.gradient_sizes is not None
        objective, start = Objective(state.signal.finest, state.motion), state.parameters
        unit, still = (self.first_step_mm / state.gradient_sizes).sqrt(), torch.zeros_like(start)  # evens out curvature
        steps = lbfgs(lambda trial: objective(start + unit * trial), still, self.evaluations)
        change, misfits = descend(steps, still, self.evaluations - 1, objective.misfit, monitor, FITTING)
        return replace(state, parameters=start + unit * change, convergence=state.convergence + misfits)
