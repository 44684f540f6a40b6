"""The rows of the comparison, as settings of this project's parts.

Those named after other methods are our k-space versions of their ideas, not their code.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from CMetaINRLib import Field
from CMetaINRLib.fitting.adaptation import Schedule, step_b_loss, steps_a_and_b
from CMetaINRLib.fitting.optimisers import Adam
from CMetaINRLib.fitting.state import FitState
from CMetaINRLib.motion.penalties import discrepancy
from CMetaINRLib.motion.regnet import regnet_field
from CMetaINRLib.motion.template import Inr, condition
from CMetaINRLib.networks.model import Model
from CMetaINRLib.physics.resampling import cubic_spline, linear
from CMetaINRLib.physics.warping import Warp, sample
from CMetaINRLib.pipelines.outcome import field_of
from CMetaINRLib.pipelines.presets import PAPER
from CMetaINRLib.training.batches import draw_batch
from CMetaINRLib.training.cohort import Patient
from CMetaINRLib.training.meta_stage import MetaTrainer

B_ONLY, RATES = Schedule(0, 60), (5e-4, 1e-3, 2e-3)
CYCLE_WEIGHT = 0.02  # per mm^2
TEMPLATES, META_STEPS = ("plain", "pooled", "tokens"), 300


@dataclass(frozen=True)
class Row:
    """Attributes:
    model: "random", one of `TEMPLATES`, or a model's name or path.
    reference: KS-RegNet's field is "unused", "imitated" in step A, or "added" to.
    rates: of step B; the best on training patients is used.
    """

    model: str
    schedule: Schedule = B_ONLY
    reference: str = "unused"
    embedding: bool = False
    splines: bool = False
    cycle: bool = False
    rates: tuple[float, ...] = RATES

    def with_b(self, **changes: float) -> "Row":
        return replace(self, schedule=replace(self.schedule, **changes))


AS_PAPER = Row("cardiac", PAPER.schedule, "imitated", True, rates=(PAPER.schedule.rate_b,))
ROWS = {
    "KS-RegNet alone": Row("cardiac", Schedule(0, 0), "added", rates=(0,)),
    "INR from random weights (IDIR)": Row("random"),
    "INR on spline points (SINR)": Row("random", splines=True),
    "Cycle-consistent pair (ccIDIR)": Row("random", cycle=True),
    "Reptile, no modulator": Row("plain"),
    "Pooled modulation (REINDIR)": Row("pooled"),
    "Token-aware modulation": Row("tokens"),
    "cMeta-INR without step A": replace(AS_PAPER.with_b(steps_a=0), rates=(1e-3,)),
    "cMeta-INR without the embedding loss": replace(AS_PAPER, embedding=False),
    "cMeta-INR as in the paper": AS_PAPER,
}


class MeanToken(nn.Module):
    """In place of the token attention: every generator gets the same plain embedding."""

    def forward(self, queries: Tensor, tokens: Tensor) -> Tensor:
        return tokens.mean(0).expand(len(queries), -1)


def untrained(name: str) -> Model:
    torch.manual_seed(0)
    model = Model()
    if name == "pooled":
        model.modulator.token_attention = MeanToken()
    return model


def learn_templates(guide: Model, patients: list[Patient]) -> dict[str, Model]:
    """Each of `TEMPLATES` from random weights, on the same examples, under the KS-RegNet of `guide`."""
    trainers = {name: MetaTrainer(untrained(name)) for name in TEMPLATES}
    trainers["plain"].optimisers[0].param_groups[0]["params"] = []  # a new modulator changes nothing, and stays new
    for step in range(META_STEPS):
        batch = draw_batch(np.random.default_rng(step), 1, patients, 1.0, torch.device("cpu"))
        references = [regnet_field(guide.regnet, batch[0].forward)]
        for trainer in trainers.values():
            trainer.model.regnet = guide.regnet
            trainer.step(batch, references, min(1 - step / META_STEPS, 0.5))
    return {name: trainer.model for name, trainer in trainers.items()}


@torch.no_grad()
def field_of_row(row: Row, start: FitState) -> Field:
    model = start.networks
    forward, template, schedule = start.signal.at(), model.template.weights.data, row.schedule
    reference = start.displacement if row.reference == "unused" else regnet_field(model.regnet, forward)
    spacing, kernel = (1.3 * PAPER.point_spacing, cubic_spline) if row.splines else (PAPER.point_spacing, linear)
    inr = Inr(
        model.template,
        condition(model.modulator, forward.resting_inputs, forward.grid),
        forward.lattice,
        spacing,
        kernel,
    )
    offset = reference - inr(template) if row.reference == "added" else 0
    loss_b, warp = step_b_loss(forward, model.regnet if row.embedding else None), Warp(forward.lattice, forward.lattice)

    def cycle_loss(pair: Tensor) -> Tensor:
        there, back = map(inr, pair)
        return loss_b(there) + CYCLE_WEIGHT * (there + sample(back, warp.coordinates(there))).square().sum(0).mean()

    if row.cycle:
        steps = (pair[0] for pair in Adam(cycle_loss, torch.stack([template] * 2), schedule.steps_b, schedule.rate_b))
    else:
        loss_a = partial(discrepancy, reference)
        steps = steps_a_and_b(inr, template, loss_a, lambda field: loss_b(offset + field), schedule)
    return field_of(start.moved(offset + inr([template, *steps][-1])))
