"""Checking that a prior and a scan belong together, and preparing both for a fit."""

from dataclasses import replace

import numpy as np
import torch

from ..appearance.model import Appearance
from ..appearance.placement import Placement
from ..appearance.prior import PreparedPrior
from ..appearance.signal import SignalModel
from ..contours import Contours
from ..errors import InputError, flag
from ..fitting.state import FitState
from ..grid import LEAST_VOXEL_MM, Grid, dimensions
from ..memory import require_memory
from ..networks.ksregnet import VOXEL_MM
from ..networks.model import Model
from ..physics.image_measurement import ImageMeasurement
from ..physics.kspace_measurement import KspaceMeasurement
from ..physics.measurement import Measurement
from ..scan import Scan
from ..volume import Volume

LEAST_SIDE_MM, MOST_SIDE_MM = 30.0, 1000.0


def start_fit(
    prior: Volume,
    contours: Contours | None,
    placement: Placement,
    scan: Scan | Volume,
    networks: Model,
    device: torch.device,
    holds_out: bool = True,
) -> FitState:
    """Return the state in which nothing has moved and nothing differs, or refuse inputs that cannot be fitted."""
    check_pair(prior, scan)
    measurement: Measurement
    if isinstance(scan, Scan):
        measurement = KspaceMeasurement.of(positioned(scan, prior.grid), device)
        placement = replace(placement, isocentre=scan.isocentre)
    else:
        measurement = ImageMeasurement(scan, device)
        if np.iscomplexobj(prior.array) and not np.iscomplexobj(scan.array):  # a magnitude image has no phase to match
            prior = replace(prior, array=abs(prior.array))
    shown, whole_slices = contours if networks.regnet.contours else None, measurement.has_whole_slices
    prepared = PreparedPrior(prior, shown, placement, measurement.grid, whole_slices, measurement.cropped, device)
    signal = SignalModel(prepared, measurement, Appearance(torch.ones((), device=device)), holds_out)
    return FitState.at_rest(signal, networks)


def positioned(scan: Scan, prior: Grid) -> Scan:
    """Return the scan, with the prior's centre and axes if it does not say where it lies."""
    grid = Grid.around(scan.grid.shape, scan.grid.spacing, prior.centre, prior.axes)
    return scan if scan.positioned else replace(scan, grid=grid)


def check_pair(prior: Volume, scan: Scan | Volume, role: str = "scan") -> None:
    """Refuse a prior and a scan that are of two patients, blank, of no patient's size, or too large to fit."""
    patients = {each.patient_id for each in (prior.identity, scan.identity) if each.patient_id}
    if len(patients) > 1:
        raise InputError(f"The prior and the {role} have different patient IDs. Choose files of one patient.")
    arrays = (
        {role: scan.data, f"{role}'s trajectory": scan.trajectory} if isinstance(scan, Scan) else {role: scan.array}
    )
    for name, values in {"prior": prior.array, **arrays}.items():
        if not np.isfinite(values).all() or not values.any():
            raise InputError(f"The {name} is blank or holds NaN. Export it again.")
    for name, grid in (("prior", prior.grid), (role, scan.grid)):
        if np.sort(grid.extent)[1] < LEAST_SIDE_MM or grid.extent.max() > MOST_SIDE_MM:
            size = " x ".join(f"{side:.4g}" for side in grid.extent[::-1])
            raise InputError(
                f"The {name} measures {size} mm, and sides of "
                f"{LEAST_SIDE_MM:.0f} to {MOST_SIDE_MM:.0f} mm are needed. Check its units."
            )
        if grid.spacing.min() < LEAST_VOXEL_MM:
            raise InputError(f"The {name} has voxels of {dimensions(grid.spacing[::-1])} mm. Check its units.")
    working_voxels = scan.grid.shape[0] * scan.grid.extent[1:].prod() / VOXEL_MM**2
    samples = scan.data[0].size if isinstance(scan, Scan) else scan.array.size
    needed = 90 * np.prod(scan.grid.shape) + 50 * prior.array.size + 900 * working_voxels + 60 * samples
    require_memory(needed, "This estimate", f"Crop the prior, or use fewer spokes with {flag('spoke_range')}.")
