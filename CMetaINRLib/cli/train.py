"""Train a model, or fine-tune one on your own patients. Run the same command again to resume."""

import argparse
from dataclasses import asdict, fields
from pathlib import Path

from ..errors import unused
from ..training.settings import TrainingSettings
from .terminal import add_device_option, print_assumptions, progress_bar

OF_COHORTS = ("measured_share", "validate_every")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--cohort", type=Path, metavar="DIR", help="one image, 4D series or subfolder per patient")
    add("--start-from", metavar="MODEL", help="fine-tune this model")
    add("--steps", type=int, help="batches for KS-RegNet (default: %(default)s)")
    add("--meta-steps", type=int, help="Reptile updates of template and modulator (default: %(default)s)")
    add("--batch", type=int, help="subjects per step and process (default: %(default)s)")
    add("--rate", type=float, help="KS-RegNet's learning rate (default: %(default)s)")
    add("--measured-share", type=float, help="share of batches with the cohort's own motion (default: %(default)s)")
    add(
        "--kspace-only",
        dest="supervised",
        action="store_false",
        help="no full images, contours or true fields in the loss",
    )
    add("--contour-input", action="store_true", help="let the model take the prior's contours as an input")
    add("--validate-every", type=int, metavar="N", help="keep every Nth patient out of training (default: %(default)s)")
    add("--seed", type=int)
    add("--licence", help="the terms that the weights inherit from the data, for the model's card")
    add("--output", type=Path, required=True, metavar="MODEL", help="a .safetensors file")
    add_device_option(parser)
    parser.set_defaults(**asdict(TrainingSettings()))


def run(arguments: argparse.Namespace) -> int:
    from ..workflows.train import train

    settings = TrainingSettings(**{each.name: getattr(arguments, each.name) for each in fields(TrainingSettings)})
    if not settings.cohort:
        idle = (name for name in OF_COHORTS if getattr(settings, name) != getattr(TrainingSettings, name))
        print_assumptions([unused(name, "there is no --cohort") for name in idle])
    with progress_bar(also_in_logs=True) as progress:
        train(settings, arguments.output, arguments.device, progress)
    return 0
