"""Registering the prior to a reference scan, which then stands in for it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ..appearance.placement import Placement
from ..appearance.wording import differences
from ..arguments import checks_arguments
from ..contours import Contours
from ..errors import InputError, flag
from ..fitting.devices import choose_device, computing
from ..fitting.state import run_stages
from ..measures.inverse import invert
from ..measures.jacobian import field_determinant
from ..networks.ksregnet import VOXEL_MM
from ..networks.model import Model, load_model
from ..physics.coverage import require_coverage
from ..physics.propagation import propagate
from ..physics.reconstruction import reconstruct
from ..physics.resampling import with_midpoints
from ..physics.warping import Warp, field_tensor, lands_in
from ..progress import CancelCallback, Monitor, ProgressCallback
from ..quality.assessment import gather_evidence, maps_of
from ..quality.verdicts import verdict_of_registration
from ..reference import Reference, placed_digest
from ..scan import Scan
from ..volume import Field, Volume
from .outcome import field_of
from .presets import REGISTRATION
from .start import check_pair, positioned, start_fit

PIXEL_MM = 2.0  # of the reconstruction; a little finer than any fit to spokes


@checks_arguments
def prepare_reference(
    prior: Volume,
    scan: Scan | Volume,
    *,
    model: str | Path = "general",
    device: str = "auto",
    initial_transform: np.ndarray | None = None,
    distortion: Field | None = None,
    progress: ProgressCallback | None = None,
    cancelled: CancelCallback | None = None,
) -> Reference:
    """Reconstruct an earlier, well-sampled scan from the on-board sequence, and register `prior` to it.

    Args:
        scan: k-space, of which all frames are pooled, or an image, which is taken to be free of distortion.
        initial_transform: (4, 4) rigid map from on-board to prior LPS points, to start from.
        distortion: the scanner's gradient non-linearity; raw point + vector = true point.
    """
    monitor, where = Monitor(progress, cancelled), choose_device(device)
    monitor(0, "Reconstructing the reference scan")
    check_pair(prior, scan, "reference scan")
    with computing(), torch.no_grad():
        image = scan if isinstance(scan, Volume) else _reconstructed(positioned(scan, prior.grid), distortion)
        # Magnitudes have no phase to fit. The reference keeps its own for the scans.
        magnitude, placement = replace(image, array=abs(image.array)), Placement.of(initial_transform, None)
        state = start_fit(prior, None, placement, magnitude, load_model(model, where), where)
        state = run_stages(REGISTRATION, state, monitor.part(0.3, 0.9))
        field = field_of(state)
        evidence = gather_evidence(state, maps_of(state, field, lands_in(prior.grid, field)), (), isocentre=None)
    verdict, reasons = verdict_of_registration(evidence)
    return Reference(image, field, verdict, reasons, differences(state.signal.appearance), placed_digest(prior))


def _reconstructed(scan: Scan, gradient_error: Field | None) -> Volume:
    require_coverage(scan, "The reference scan", "a reference", VOXEL_MM)
    image = reconstruct(scan, keep_phase=True, pixel_mm=PIXEL_MM)
    if (distortion := Placement(gradient_error=gradient_error, isocentre=scan.isocentre).distortion) is None:
        return image
    to_raw, (sharpen, halves) = invert(distortion, image.grid), with_midpoints(image.grid)
    warp = Warp(halves, image.grid, components=np.eye(3))
    true = warp(sharpen(torch.from_numpy(image.array))[None], field_tensor(to_raw))[0] * field_determinant(to_raw)
    return replace(image, array=true.numpy())


def matched_to_scan(
    prior: Volume, contours: Contours | None, placement: Placement, reference: Reference | None, networks: Model
) -> tuple[Volume, Contours | None, Placement]:
    """Return the image that a fit warps, with its contours and its place: the reference's, or else the prior's."""
    if reference is None:
        return prior, contours, placement
    if reference.prior_digest != placed_digest(prior):
        raise InputError(
            "The reference was prepared with another prior. Give that prior, or the reference scan itself."
        )
    if not np.array_equal(placement.rigid, np.eye(4)):
        raise InputError(
            f"A prepared reference holds its own alignment. Give {flag('initial_transform')} only when preparing it."
        )
    image, moved = reference.image, None
    if contours is not None and networks.regnet.contours is not None:
        moved = propagate(reference.field, image.grid, prior, contours, torch.device("cpu"))[2]
    if prior.identity.patient_id:  # so that the scan is still checked against it
        image = replace(image, identity=prior.identity)
    return image, moved, Placement(gradient_error=placement.gradient_error)
