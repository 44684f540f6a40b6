"""Stage two: meta-learn the template by Reptile, and its modulator by backpropagation."""

import torch
from torch import Tensor, nn

from ..fitting.adaptation import Schedule, step_b_loss, steps_a_and_b
from ..fitting.optimisers import Loss
from ..motion.template import Inr, condition
from ..networks.model import Model
from .batches import Example
from .distributed import average, average_gradients

INNER = Schedule(steps_a=4, steps_b=1, rate_a=1e-3, rate_b=1e-4)
POINT_SPACING_MM = 11.0
REPTILE_RATE, MODULATOR_RATE = 0.25, 5e-4


def _squared_discrepancy(reference: Tensor) -> Loss:
    """Step A's absolute difference would teach the template the still surroundings, rather than what moves."""
    size = reference.square().mean() + 1
    return lambda displacement: (displacement - reference).square().mean() / size


class MetaTrainer:
    """KS-RegNet stays frozen."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.optimisers = [torch.optim.Adam(model.modulator.parameters(), betas=(0.9, 0.98))]

    def step(self, batch: list[Example], references: list[Tensor], share: float) -> dict[str, float]:
        """Adapt to each example, then move the template towards the mean result.

        Args:
            references: KS-RegNet's field for each example.
            share: of the full learning rates.
        """
        model, template, adapted, terms = self.model, self.model.template.weights.data, [], []
        model.regnet.requires_grad_(False)
        model.modulator.zero_grad()
        for (forward, _), reference in zip(batch, references, strict=True):
            conditioning = condition(model.modulator, forward.resting_inputs, forward.grid)
            fixed = conditioning._replace(modulation=conditioning.modulation.detach())
            inner, outer = (
                Inr(model.template, each, forward.lattice, POINT_SPACING_MM) for each in (fixed, conditioning)
            )
            loss_a = _squared_discrepancy(reference)
            *_, weights = steps_a_and_b(inner, template, loss_a, step_b_loss(forward, model.regnet), INNER)
            adapted.append(weights)
            # A modulation is good if it starts near the answer and ends nearer.
            terms.append(torch.stack([loss_a(outer(each)) for each in (template, weights)]))
            (terms[-1].sum() / len(batch)).backward()
        average_gradients(model.modulator)
        nn.utils.clip_grad_norm_(model.modulator.parameters(), 1.0)
        self.optimisers[0].param_groups[0]["lr"] = MODULATOR_RATE * share
        self.optimisers[0].step()
        average([mean := torch.stack(adapted).mean(0)])
        template.lerp_(mean, REPTILE_RATE * share)
        return dict(zip(("unadapted", "adapted"), torch.stack(terms).mean(0).tolist(), strict=True))
