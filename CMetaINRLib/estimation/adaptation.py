"""Adapting the modulated template to one patient: the paper's steps A and B."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from ..networks.ksregnet import KSRegNet, reduced_precision
from . import losses
from .optimisers import Adam, Loss
from .problem import Problem, as_channels
from .template import Inr

KSPACE_WEIGHT, EMBEDDING_WEIGHT, SMOOTHNESS_WEIGHT = 1.0, 0.5, 0.5
# The paper omits the normalisation of its k-space loss. Here it is 1 when this share of the energy is unexplained.
KSPACE_UNIT = 0.04


@dataclass(frozen=True)
class Schedule:
    """How long and how fast each step runs."""

    steps_a: int
    steps_b: int
    rate_a: float = 1.5e-3
    rate_b: float = 3e-4


def step_b_loss(problem: Problem, regnet: KSRegNet | None, on_misfit: Callable[[Tensor], object] | None = None) -> Loss:
    """k-space fidelity, embedding similarity and smoothness of a displacement; no `regnet`, no embedding.

    Each call passes the (planes,) misfit to `on_misfit`.
    """
    dissimilarity = None if regnet is None else _embedding_loss(problem, regnet)

    def loss(displacement: Tensor) -> Tensor:
        predicted = problem.encoding(problem.warped(displacement))
        misfit = problem.misfit(predicted)
        if on_misfit:
            on_misfit(misfit)
        total = KSPACE_WEIGHT * misfit.mean() / KSPACE_UNIT
        if dissimilarity:
            total = total + EMBEDDING_WEIGHT * dissimilarity(predicted)
        return total + SMOOTHNESS_WEIGHT * losses.smoothness(displacement, problem.lattice.spacing)

    return loss


def _embedding_loss(problem: Problem, regnet: KSRegNet) -> Loss:
    """Of predicted k-space, which is gridded and takes the place of the on-board data."""
    prior, inputs = problem.warped(problem.at_rest()), problem.inputs()

    def embedded(channels: Tensor) -> Tensor:
        with reduced_precision(problem.device):
            return regnet.embed(channels[None], problem.spacing[None]).float()

    target = embedded(inputs).detach()
    return lambda predicted: losses.dissimilarity(
        embedded(torch.cat([inputs[:4], as_channels(prior, problem.encoding.gridded(predicted))])), target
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
