"""Adapting the modulated template to one patient: the paper's steps A and B."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from ..motion import penalties
from ..motion.template import Inr, condition
from ..networks.ksregnet import KSRegNet, reduced_precision
from ..physics.forward_model import ForwardModel, as_channels
from ..progress import Monitor
from .optimisers import Adam, Loss
from .state import FitState, descend

KSPACE_WEIGHT, EMBEDDING_WEIGHT, SMOOTHNESS_WEIGHT = 1.0, 0.5, 0.5
# The paper omits the normalisation of its k-space loss. Here it is 1 when this share of the energy is unexplained.
KSPACE_UNIT = 0.04


@dataclass(frozen=True)
class Schedule:
    """This says how long and how fast each step runs."""

    steps_a: int
    steps_b: int
    rate_a: float = 1.5e-3
    rate_b: float = 3e-4


def step_b_loss(
    model: ForwardModel, regnet: KSRegNet | None, on_misfit: Callable[[Tensor], object] | None = None
) -> Loss:
    """Return the loss of a displacement: k-space fidelity, embedding similarity and smoothness.

    Without a `regnet` there is no embedding. Each call passes the (planes,) misfit to `on_misfit`.
    """
    dissimilarity = None if regnet is None else _embedding_loss(model, regnet)

    def loss(displacement: Tensor) -> Tensor:
        predicted = model.predicted(displacement)
        misfit = model.misfit(predicted)
        if on_misfit:
            on_misfit(misfit)
        total = KSPACE_WEIGHT * misfit.mean() / KSPACE_UNIT
        if dissimilarity:
            total = total + EMBEDDING_WEIGHT * dissimilarity(predicted)
        return total + SMOOTHNESS_WEIGHT * penalties.smoothness(displacement, model.lattice.spacing)

    return loss


def _embedding_loss(model: ForwardModel, regnet: KSRegNet) -> Loss:
    """Return a loss of predicted k-space, which is gridded and takes the place of the on-board data."""
    prior, inputs = model.warped(model.warp.at_rest()), model.resting_inputs

    def embedded(channels: Tensor) -> Tensor:
        with reduced_precision(model.warp.device):
            return regnet.embed(channels[None], model.spacing[None]).float()

    target = embedded(inputs).detach()
    return lambda predicted: penalties.dissimilarity(
        embedded(torch.cat([inputs[:4], as_channels(prior, model.encoding.gridded(predicted))])), target
    )


def steps_a_and_b(inr: Inr, weights: Tensor, loss_a: Loss, loss_b: Loss, schedule: Schedule) -> Iterator[Tensor]:
    """Yield the weights after every step: first down `loss_a` of the displacement, then down `loss_b`."""
    phases = (
        (lambda trial: loss_a(inr(trial)), schedule.steps_a, schedule.rate_a),
        (lambda trial: loss_b(inr(trial)), schedule.steps_b, schedule.rate_b),
    )
    for loss, steps, rate in phases:
        for point in Adam(loss, weights, steps, rate):
            weights = point  # B starts where A ended
            yield point


@dataclass(frozen=True)
class AdaptTemplate:
    """This is the paper's stage: the template learns the displacement so far in step A, and then the data in step B.

    Attributes:
        point_spacing: mm between the points at which the template is evaluated.
    """

    schedule: Schedule
    point_spacing: float

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        model, networks, schedule = state.signal.at(), state.networks, self.schedule
        conditioning = condition(networks.modulator, model.resting_inputs, model.grid)
        inr = Inr(networks.template, conditioning, model.lattice, self.point_spacing)
        template, latest = networks.template.weights.data, torch.zeros((), device=model.warp.device)
        loss_b = step_b_loss(model, networks.regnet, lambda misfit: latest.copy_(misfit.detach().median()))
        steps = steps_a_and_b(inr, template, partial(penalties.discrepancy, state.displacement), loss_b, schedule)
        count = schedule.steps_a + schedule.steps_b
        weights, misfits = descend(steps, template, count, latest, monitor, "Adapting the template")
        displacement = inr(weights)
        convergence = (*misfits[schedule.steps_a :], model.misfit_of(displacement).median())
        return replace(state.moved(displacement), convergence=convergence)
