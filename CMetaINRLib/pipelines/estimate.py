"""The estimate, from arrays in memory to a judged result."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .. import __version__
from ..appearance.placement import Placement
from ..arguments import checks_arguments
from ..catalogue import named_models
from ..contours import Contours
from ..errors import InputError, flag
from ..fitting.devices import choose_device, computing
from ..fitting.state import run_stages
from ..networks.model import load_model
from ..progress import CancelCallback, Monitor, ProgressCallback
from ..reference import Reference
from ..result import Result
from ..scan import Scan
from ..volume import Field, Volume
from .outcome import result_of
from .presets import STAGES, check_preset
from .reference import matched_to_scan
from .start import start_fit


@checks_arguments
def estimate(
    prior: Volume,
    scan: Scan | Volume,
    contours: Contours | None = None,
    *,
    reference: Reference | None = None,
    model: str | Path = "general",
    preset: str = "default",
    device: str = "auto",
    initial_transform: np.ndarray | None = None,
    distortion: Field | None = None,
    progress: ProgressCallback | None = None,
    cancelled: CancelCallback | None = None,
) -> Result:
    """Find how the anatomy of `prior` has moved in `scan`. Look at the result's verdict before using its field.

    Args:
        scan: k-space, or an on-board image.
        contours: drawn on the prior.
        reference: from `prepare_reference`. The scan is then matched to it, and the field still leads to the prior.
        initial_transform: (4, 4) rigid map from on-board to prior LPS points, to start from.
            A reference holds its own.
        distortion: the scanner's gradient non-linearity; raw point + vector = true point.
        progress: called with the fraction done and a few words.
        cancelled: polled between steps; returning True raises `Cancelled`.
    """
    if isinstance(scan, Scan) and scan.frames is not None and len(frames := np.unique(scan.frames)) > 1:
        raise InputError(
            f"The scan holds frames {frames[0]} to {frames[-1]}. "
            f"Choose one with {flag('frame')}, or use `cmetainr track`."
        )
    monitor, stages, where = Monitor(progress, cancelled), STAGES[check_preset(preset)], choose_device(device)
    monitor(0, "Preparing")
    contours = contours and contours.with_distinct_names()
    with computing(), torch.no_grad():
        networks, placement = load_model(model, where), Placement.of(initial_transform, distortion)
        state = start_fit(*matched_to_scan(prior, contours, placement, reference, networks), scan, networks, where)
        state = run_stages(stages, state, monitor.part(0.05, 0.85))
        monitor(0.85, "Checking the result")
        result = result_of(state, prior, contours, reference)
    monitor(1, "Done")
    return replace(result, provenance=provenance_of(model, preset, device))


def provenance_of(model: str | Path, preset: str, device: str) -> dict[str, Any]:
    """Return the versions, model and settings, as JSON values."""
    where = choose_device(device)
    name = Path(model).stem if Path(model).stem in named_models() else "a file"  # which may be named for a patient
    return {
        "versions": {"cmetainr": __version__, "torch": str(torch.__version__), "numpy": np.__version__},
        "model": {"name": name, "licence": load_model(model, where).card.get("licence")},
        "settings": {"preset": preset, "device": where.type},
    }
