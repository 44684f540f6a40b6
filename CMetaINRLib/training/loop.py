"""Both training stages, with validation, checkpoints and resumption."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..errors import InputError, flag
from ..motion.regnet import regnet_field
from ..networks.model import Model
from ..progress import Monitor
from .batches import draw_batch
from .checkpoints import load_checkpoint, save_checkpoint
from .cohort import Patient
from .distributed import rank
from .meta_stage import MetaTrainer
from .regnet_stage import RegNetTrainer, regnet_loss
from .settings import TrainingSettings

CHECKPOINT_SECONDS = 60
VALIDATIONS, VALIDATION_BATCHES = 12, 10
Curves = list[dict[str, Any]]


def _rate(step: int, steps: int) -> float:
    """A short warm-up, a plateau, and a straight fall to zero."""
    return min((step + 1) / 20, 1, (steps - step) / (0.7 * steps))


@torch.no_grad()
def _validation_loss(model: Model, patients: list[Patient], settings: TrainingSettings, device: torch.device) -> float:
    totals = []
    for index in range(min(VALIDATION_BATCHES, settings.steps)):
        for example in draw_batch(
            np.random.default_rng([index, 0, 0, 1]), 2, patients, settings.measured_share, device
        ):
            terms = regnet_loss(example, regnet_field(model.regnet, example.forward), settings.supervised)
            totals.append(float(sum(terms.values())))
    return float(np.mean(totals))


def run_stages(
    model: Model,
    patients: tuple[list[Patient], list[Patient]],
    settings: TrainingSettings,
    checkpoint: Path,
    device: torch.device,
    monitor: Monitor,
    on_validation: Callable[[Curves], None],
) -> Curves:
    """Train `model` in place on (training, validation) patients, from the checkpoint if there is one.

    Each step's subjects depend only on the seed, the step and the process, so a resumed run ends like an unbroken one.
    """
    training, validation = patients
    regnet, meta = RegNetTrainer(model.regnet, settings.supervised), MetaTrainer(model)
    optimisers = [*regnet.optimisers, *meta.optimisers]
    asked = json.loads(json.dumps(asdict(settings) | {"cohort": [each.name for each in training]}))
    state: dict[str, Any] = {"asked": asked, "step": 0, "curves": [], "recent": []}
    if checkpoint.exists():
        state = load_checkpoint(checkpoint, model, optimisers)
        if changed := [name for name, value in asked.items() if state["asked"].get(name) != value]:
            raise InputError(f"{checkpoint} is from a run with another {changed[0]}. Repeat that run, or move it away.")

    total, saved = settings.steps + settings.meta_steps, time.monotonic()
    for step in range(state["step"], total):
        first_stage = step < settings.steps
        stage, done, length = (
            ("KS-RegNet", step, settings.steps)
            if first_stage
            else ("Template", step - settings.steps, settings.meta_steps)
        )
        batch = draw_batch(
            np.random.default_rng([settings.seed, step, rank()]),
            settings.batch,
            training,
            settings.measured_share,
            device,
        )
        if first_stage:
            terms = regnet.step(batch, settings.rate * _rate(done, length))
        else:
            references = [regnet_field(model.regnet, example.forward) for example in batch]
            terms = meta.step(batch, references, min(2 * (1 - done / length), 1))
        if not np.isfinite(loss := sum(terms.values())):
            raise InputError(
                f"Training diverged at step {step}. Move {checkpoint} away and use a lower {flag('rate')}."
            )
        state["step"], state["recent"] = step + 1, [*state["recent"], loss]
        ends_period = (done + 1) * VALIDATIONS // length > done * VALIDATIONS // length
        if ends_period and rank() == 0:
            row = {"stage": stage, "step": done + 1, "training": float(np.mean(state["recent"])), "validation": None}
            if first_stage:
                row["validation"] = _validation_loss(model, validation, settings, device)
            state["curves"], state["recent"] = [*state["curves"], row], []
            on_validation(state["curves"])
        if rank() == 0 and (ends_period or time.monotonic() - saved > CHECKPOINT_SECONDS):
            save_checkpoint(checkpoint, model, optimisers, state)
            saved = time.monotonic()
        checked = [row["validation"] for row in state["curves"] if row["validation"] is not None]
        monitor(
            (step + 1) / total,
            f"{stage} {done + 1}/{length}, loss {loss:.3f}" + (f", validation {checked[-1]:.3f}" if checked else ""),
        )
    return state["curves"]
