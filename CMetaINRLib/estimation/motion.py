"""The method itself: KS-RegNet, then the modulated template, in the order that a recipe gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from ..networks.model import Model
from ..progress import Monitor
from .adaptation import step_b_loss, steps_a_and_b
from .correction import Correction, fidelity, strained
from .evidence import HeldOut, predict_held_out
from .losses import discrepancy
from .optimisers import Adam, lbfgs
from .presets import Recipe
from .problem import Problem
from .reference import reference_field, refined_locally
from .template import Conditioning, Inr, condition
from .unfolding import unfolded
from .workspace import COARSE, FINE, Workspace

RATE_MM, POLISH_MM = 1.5, 0.075  # first steps of the coarse and the fine fit
FULL_RATE_MISFIT = 0.1  # below this the coarse steps shrink, since little motion can be left to find
ADAPTING, FITTING = "Adapting the template", "Fitting k-space"


@dataclass(frozen=True)
class Motion:
    """`displacement` is (3, *lattice) mm, from the scan's raw coordinates to the placed prior."""

    displacement: Tensor
    held_out: HeldOut
    convergence: list[float]


@torch.no_grad()
def find_motion(workspace: Workspace, model: Model, recipe: Recipe, monitor: Monitor) -> Motion:
    """Some lines stay out of the fit until it has predicted them, and then join its last steps."""
    workspace.use_all_lines(False)
    workspace.calibrate()
    problem, reference = workspace.problem(), None
    conditioning = condition(model.modulator, problem.inputs(), problem.grid)
    for done in range(recipe.passes):
        monitor(0.35 * done / recipe.passes, "Running KS-RegNet")
        if reference is None or not recipe.adds_to_reference or (done == 1 and workspace.is_calibrated):
            reference = reference_field(model.regnet, workspace.problem(), 1, reference)
        else:  # elsewhere only its broad motion is kept, and the first pass finds that
            reference = refined_locally(
                model.regnet, workspace.problem(), reference, strained(reference, problem.lattice)
            )
        if workspace.is_calibrated and done in (0, recipe.passes - 1):
            workspace.calibrate(reference, explore=done == 0)
    fit = _Fit(workspace, model, recipe, conditioning, monitor.part(0.35, 1))
    adapt = fit.correct if recipe.adds_to_reference else fit.imitate
    displacement, held_out = adapt(problem.at_rest() if reference is None else reference)
    if len(displacement[0]) == 1:  # one slice shows nothing of motion through it
        displacement[0] = held_out.displacement[0] = 0
    return Motion(displacement, held_out, torch.stack(fit.convergence).tolist())


class _Fit:
    """What follows KS-RegNet. Within a run of steps nothing is read back from the device."""

    def __init__(
        self, workspace: Workspace, model: Model, recipe: Recipe, conditioning: Conditioning, monitor: Monitor
    ) -> None:
        self._workspace, self._model, self._recipe = workspace, model, recipe
        self._conditioning, self._monitor = conditioning, monitor
        self._misfit = torch.zeros((), device=workspace.device)  # the median plane's, when it was last worked out
        self.convergence: list[Tensor] = []

    def _note(self, misfit: Tensor) -> Tensor:
        self._misfit.copy_(misfit.detach().median())
        return misfit

    def _fidelity(self, problem: Problem, displacement: Tensor) -> Tensor:
        return fidelity(self._note(problem.misfit_of(displacement)))

    def _run(self, steps: Iterable[Tensor], start: Tensor, count: int, span: tuple[float, float], task: str) -> Tensor:
        """The last point of `count` steps, which take up `span` of the progress."""
        latest = start
        for point in self._monitor.part(*span).over(steps, count, task):
            self.convergence.append(self._misfit.clone())
            latest = point
        return latest

    def imitate(self, reference: Tensor) -> tuple[Tensor, HeldOut]:
        """The paper: the template learns KS-RegNet's field, and then the data."""
        problem, siren, schedule = self._workspace.problem(), self._model.template, self._recipe.schedule
        inr = Inr(siren, self._conditioning, problem.lattice, self._recipe.point_spacing)
        loss_b = step_b_loss(problem, self._model.regnet, self._note)
        steps = steps_a_and_b(inr, siren.weights.data, partial(discrepancy, reference), loss_b, schedule)
        displacement = inr(self._run(steps, siren.weights.data, schedule.steps_a + schedule.steps_b, (0, 1), ADAPTING))
        self.convergence = [*self.convergence[schedule.steps_a :], problem.misfit_of(displacement).median()]
        return displacement, predict_held_out(self._workspace, displacement)

    def correct(self, reference: Tensor) -> tuple[Tensor, HeldOut]:
        """The template's change, and then splines, are added to what is kept of KS-RegNet's field."""
        workspace, recipe, coarse = self._workspace, self._recipe, self._workspace.problem(COARSE)
        at_rest = self._fidelity(coarse, 0 * reference)
        self.convergence.append(self._misfit.clone())
        helps = self._fidelity(coarse, reference) < at_rest  # never start worse than with no model
        correction = Correction(reference * helps, coarse.lattice)

        def loss(problem: Problem, base: Tensor, parameters: Tensor) -> Tensor:
            displacement, penalty = correction.displacement(parameters, base)
            return self._fidelity(problem, displacement) + penalty

        def fitted(start: Tensor, count: int, span: tuple[float, float]) -> tuple[Tensor, Tensor]:
            rate = RATE_MM * (self._misfit.sqrt() / FULL_RATE_MISFIT).clamp(0.1, 1)
            steps = Adam(partial(loss, workspace.problem(COARSE), base), start, count, rate, damping=0.1)
            return self._run(steps, start, count, span, FITTING), steps.spread

        def polished(start: Tensor, spread: Tensor, span: tuple[float, float]) -> Tensor:
            fine, still = workspace.problem(FINE), torch.zeros_like(start)
            unit = (POLISH_MM / spread).sqrt()  # evens out the curvature
            steps = lbfgs(lambda trial: loss(fine, base, start + unit * trial), still, recipe.fine_steps)
            return start + unit * self._run(steps, still, recipe.fine_steps - 1, span, FITTING)

        template, schedule, parameters = self._model.template.weights.data, recipe.schedule, correction.start()
        inr = Inr(self._model.template, self._conditioning, correction.splines.knots, recipe.point_spacing)
        offset = correction.broad - inr(template)
        steps = Adam(
            lambda trial: loss(coarse, offset + inr(trial), parameters), template, schedule.steps_b, schedule.rate_b
        )
        base = offset + inr(self._run(steps, template, schedule.steps_b, (0, 0.1), ADAPTING))

        parameters, spread = fitted(parameters, recipe.coarse_steps, (0.1, 0.45))
        further_steps = recipe.coarse_steps // (2 if workspace.is_calibrated else 1)  # a first calibration changes more
        workspace.calibrate(correction.displacement(parameters, base)[0])
        if workspace.is_calibrated:
            parameters, spread = fitted(parameters, further_steps, (0.45, 0.5))
            workspace.calibrate(correction.displacement(parameters, base)[0], explore=False)
        held_out = predict_held_out(workspace, correction.displacement(parameters, base)[0])
        workspace.use_all_lines(True)
        fit = correction.displacement(polished(parameters, spread, (0.5, 1)), base)[0]
        # Under strong strain, matching intensities misleads, so there the network has the last word.
        fit = refined_locally(self._model.regnet, workspace.problem(), fit, correction.strained)
        return unfolded(fit, coarse.lattice.spacing), held_out
