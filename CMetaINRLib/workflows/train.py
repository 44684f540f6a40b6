"""A folder of patients in, a model file out."""

import shlex
from dataclasses import asdict
from pathlib import Path

import torch

from .. import __version__
from ..arguments import checks_arguments
from ..catalogue import model_path
from ..errors import InputError
from ..fitting.devices import choose_device, computing
from ..io.staging import replaced_file
from ..networks.model import Model, read_model, save_model
from ..progress import CancelCallback, Monitor, ProgressCallback
from ..reporting.plots import Line, line_plot
from ..training.cohort import find_patients, read_patient, split
from ..training.distributed import process_group, rank
from ..training.loop import Curves, run_stages
from ..training.settings import TrainingSettings


@checks_arguments
def train(
    settings: TrainingSettings,
    output: Path | str,
    device: str = "auto",
    progress: ProgressCallback | None = None,
    cancelled: CancelCallback | None = None,
) -> None:
    """Write a model to `output` and its learning curves beside it. The same call resumes a run that was stopped."""
    output = Path(output)
    if output.exists():
        raise InputError(f"{output} exists already. Name another --output, or move that model away.")
    if min(settings.steps, settings.meta_steps, settings.seed, settings.validate_every) < 0 or settings.batch < 1:
        raise InputError("Steps, --seed and --validate-every cannot be negative, and --batch must be at least 1.")
    if settings.validate_every == 1 or not 1e-9 <= settings.rate <= 1 or not 0 <= settings.measured_share <= 1:
        raise InputError("--validate-every must be 0 or at least 2, --rate 1e-9 to 1, and --measured-share 0 to 1.")
    files = find_patients(Path(settings.cohort)) if settings.cohort else {}
    training, validation = (
        [read_patient(name, files[name]) for name in names] for names in split([*files], settings.validate_every)
    )
    torch.manual_seed(settings.seed)
    model = read_model(model_path(settings.start_from)) if settings.start_from else Model()
    if settings.contour_input:
        model.regnet.add_contour_input()
    checkpoint = output.with_name(output.name + ".checkpoint")

    def plot(curves: Curves) -> None:
        lines = [
            Line(f"{stage}, {kind}", *zip(*points, strict=True))
            for stage in ("KS-RegNet", "Template")
            for kind in ("training", "validation")
            if (
                points := [
                    (row["step"], row[kind]) for row in curves if row["stage"] == stage and row[kind] is not None
                ]
            )
        ]
        with replaced_file(output.with_suffix(".curves.svg")) as scratch:
            scratch.write_text(line_plot(lines, "Step", "Loss"), encoding="utf-8")

    with process_group(choose_device(device)) as where, computing():
        monitor = Monitor(progress if rank() == 0 else None, cancelled)
        curves = run_stages(model.to(where), (training, validation), settings, checkpoint, where, monitor, plot)
    if rank() == 0:
        model.card = {
            "version": __version__,
            "command": _command(settings, output),
            "licence": settings.licence,
            "patients": {"training": len(training), "validation": len(validation)},
            "started_from": model.card or None,
            "curves": curves,
        }
        save_model(model, output)
        checkpoint.unlink(missing_ok=True)


def _command(settings: TrainingSettings, output: Path) -> str:
    """The command for these settings, with file names but no folders, since models get passed on."""
    words = ["cmetainr", "train"]
    for name, value in asdict(settings).items():
        if name == "supervised":
            words += [] if value else ["--kspace-only"]
        elif name == "contour_input":
            words += ["--contour-input"] if value else []
        elif value is not None:
            words += [
                "--" + name.replace("_", "-"),
                Path(value).name if name in ("cohort", "start_from") else str(value),
            ]
    return shlex.join([*words, "--output", output.name])
