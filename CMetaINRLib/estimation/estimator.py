"""The estimate, from arrays in memory to a judged result."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .. import __version__
from ..contours import Contours
from ..errors import InputError
from ..grid import Grid
from ..memory import require_memory
from ..networks.model import load_model
from ..progress import CancelCallback, Monitor, ProgressCallback
from ..result import Result
from ..scan import Scan
from ..volume import Field, Volume
from .assessment import assess
from .devices import choose_device, computing
from .motion import find_motion
from .placement import Placement
from .presets import Recipe, recipe_of
from .workspace import Workspace

LEAST_SIDE_MM, MOST_SIDE_MM = 30.0, 1000.0


def estimate(
    prior: Volume,
    scan: Scan,
    contours: Contours | None = None,
    *,
    model: str | Path = "general",
    preset: str | Recipe = "default",
    device: str = "auto",
    initial_transform: np.ndarray | None = None,
    distortion: Field | None = None,
    progress: ProgressCallback | None = None,
    cancelled: CancelCallback | None = None,
) -> Result:
    """Find how the anatomy of `prior` has moved in `scan`. Look at the result's verdict before using its field.

    Args:
        contours: drawn on the prior.
        initial_transform: (4, 4) rigid map from on-board to prior LPS points, to start from.
        distortion: the scanner's gradient non-linearity; raw point + vector = true point.
        progress: called with the fraction done and a few words.
        cancelled: polled between steps; returning True raises `Cancelled`.
    """
    if scan.frames is not None and len(frames := np.unique(scan.frames)) > 1:
        raise InputError(
            f"The scan holds frames {frames[0]} to {frames[-1]}. Choose one with --frame, or use `cmetainr track`."
        )
    monitor, recipe, where = Monitor(progress, cancelled), recipe_of(preset), choose_device(device)
    monitor(0, "Preparing")
    with computing():
        workspace = open_workspace(prior, scan, initial_transform, distortion, where)
        networks = load_model(model, where)
        workspace.show_contours(contours, networks.regnet)
        motion = find_motion(workspace, networks, recipe, monitor.part(0.1, 0.85))
        monitor(0.85, "Checking the result")
        result = assess(workspace, motion, prior, contours)
    monitor(1, "Done")
    return replace(result, provenance=provenance_of(model, preset, device))


def provenance_of(model: str | Path, preset: str | Recipe, device: str) -> dict[str, Any]:
    """Versions, model and settings, as JSON values."""
    where = choose_device(device)
    return {
        "versions": {"cmetainr": __version__, "torch": str(torch.__version__), "numpy": np.__version__},
        "model": {"name": Path(model).stem, "licence": load_model(model, where).card.get("licence")},
        "settings": {"preset": preset if isinstance(preset, str) else "custom", "device": where.type},
    }


def open_workspace(
    prior: Volume,
    scan: Scan,
    initial_transform: np.ndarray | None,
    distortion: Field | None,
    device: torch.device,
    search: bool = True,
) -> Workspace:
    """Check that prior and scan belong together and fit in memory, and prepare them."""
    patients = {each.patient_id for each in (prior.identity, scan.identity) if each.patient_id}
    if len(patients) > 1:
        raise InputError("The prior and the scan have different patient IDs. Choose files of one patient.")
    for name, values in (("prior", prior.array), ("scan", scan.data)):
        if not np.isfinite(values).all() or not values.any():
            raise InputError(f"The {name} is blank or holds NaN. Export it again.")
    for name, grid in (("prior", prior.grid), ("scan", scan.grid)):
        if np.sort(grid.extent)[1] < LEAST_SIDE_MM or grid.extent.max() > MOST_SIDE_MM:
            size = " x ".join(f"{side:.4g}" for side in grid.extent[::-1])
            raise InputError(
                f"The {name} measures {size} mm, and sides of "
                f"{LEAST_SIDE_MM:.0f} to {MOST_SIDE_MM:.0f} mm are needed. Check its units."
            )
    if not scan.positioned:
        scan = replace(scan, grid=Grid.around(scan.grid.shape, scan.grid.spacing, prior.grid.centre, prior.grid.axes))
    working_voxels = scan.grid.shape[0] * scan.grid.extent[1:].prod() / 2.8**2
    needed = 90 * np.prod(scan.grid.shape) + 50 * prior.array.size + 900 * working_voxels + 60 * scan.data[0].size
    require_memory(needed, "This estimate", "Crop the prior, or use fewer spokes with --spoke-range.")
    rigid = np.eye(4) if initial_transform is None else np.asarray(initial_transform, float)
    return Workspace(prior, scan, Placement(rigid, distortion), device, search)
