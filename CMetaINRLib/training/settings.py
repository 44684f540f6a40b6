"""What a training run is asked to do. Importing this loads nothing heavy."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class TrainingSettings:
    """Attributes:
    cohort: a folder of real patients; synthetic subjects are always mixed in.
    start_from: a model to fine-tune, by name or path.
    steps: batches for KS-RegNet.
    meta_steps: Reptile updates of the template and modulator.
    measured_share: the share of batches that show the cohort's own motion.
    supervised: learn from full images, contours and synthetic fields as well as from k-space.
    contour_input: let KS-RegNet take the prior's contours as an input, when they are given.
    validate_every: every such patient is kept out of training; 0 keeps none out.
    licence: the terms that the weights inherit from the data, for the card.
    """

    cohort: Path | None = None
    start_from: str | None = None
    steps: int = 3000
    meta_steps: int = 400
    batch: int = 4
    rate: float = 1e-3
    measured_share: float = 0.7
    supervised: bool = True
    contour_input: bool = False
    validate_every: int = 4
    seed: int = 0
    licence: str = "not stated"
