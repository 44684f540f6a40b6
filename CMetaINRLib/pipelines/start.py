"""Checking that a prior and a scan belong together, and preparing both for a fit."""

from dataclasses import replace

import numpy as np
import torch

from ..appearance.model import Appearance, SignalModel
from ..appearance.placement import Placement
from ..appearance.prior import PreparedPrior
from ..contours import Contours
from ..errors import InputError, flag
from ..fitting.state import FitState
from ..grid import Grid
from ..memory import require_memory
from ..networks.ksregnet import VOXEL_MM
from ..networks.model import Model
from ..physics.measurement import Measurement
from ..scan import Scan
from ..volume import Volume

LEAST_SIDE_MM, MOST_SIDE_MM = 30.0, 1000.0


def start_fit(
    prior: Volume,
    scan: Scan,
    contours: Contours | None,
    placement: Placement,
    networks: Model,
    device: torch.device,
    holds_out: bool = True,
) -> FitState:
    """Return the state in which nothing has moved and nothing differs, or refuse inputs that cannot be fitted."""
    _check(prior, scan)
    if not scan.positioned:
        scan = replace(scan, grid=Grid.around(scan.grid.shape, scan.grid.spacing, prior.grid.centre, prior.grid.axes))
    measurement, shown = Measurement.of(scan, device), contours if networks.regnet.contours else None
    prepared = PreparedPrior(prior, shown, placement, scan.grid, measurement.has_whole_slices, device)
    signal = SignalModel(prepared, measurement, Appearance(torch.ones((), device=device)), holds_out)
    return FitState.at_rest(signal, networks)


def _check(prior: Volume, scan: Scan) -> None:
    patients = {each.patient_id for each in (prior.identity, scan.identity) if each.patient_id}
    if len(patients) > 1:
        raise InputError("The prior and the scan have different patient IDs. Choose files of one patient.")
    for name, values in (("prior", prior.array), ("scan", scan.data), ("scan's trajectory", scan.trajectory)):
        if not np.isfinite(values).all() or not values.any():
            raise InputError(f"The {name} is blank or holds NaN. Export it again.")
    for name, grid in (("prior", prior.grid), ("scan", scan.grid)):
        if np.sort(grid.extent)[1] < LEAST_SIDE_MM or grid.extent.max() > MOST_SIDE_MM:
            size = " x ".join(f"{side:.4g}" for side in grid.extent[::-1])
            raise InputError(
                f"The {name} measures {size} mm, and sides of "
                f"{LEAST_SIDE_MM:.0f} to {MOST_SIDE_MM:.0f} mm are needed. Check its units."
            )
    working_voxels = scan.grid.shape[0] * scan.grid.extent[1:].prod() / VOXEL_MM**2
    needed = 90 * np.prod(scan.grid.shape) + 50 * prior.array.size + 900 * working_voxels + 60 * scan.data[0].size
    require_memory(needed, "This estimate", f"Crop the prior, or use fewer spokes with {flag('spoke_range')}.")
