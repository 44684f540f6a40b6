"""Everything that follows from a finished fit: its field, its maps, its structures and its verdict."""

from collections.abc import Sequence

import numpy as np
import torch

from ..appearance.placement import brightness
from ..appearance.wording import differences
from ..contours import Contours
from ..errors import about
from ..fitting.state import FitState
from ..measures.rigid import rigid_part
from ..measures.structures import Movement, clouds, movement
from ..physics.propagation import as_field, propagate
from ..physics.warping import lands_in, vectors_at
from ..quality.assessment import gather_evidence, maps_of
from ..quality.verdicts import verdict_of, verdicts_of_structures
from ..reference import Reference
from ..result import Result, StructureReport
from ..scan import Scan
from ..verdict import Verdict
from ..volume import Field, Volume

FROM_IMAGE = "An on-board image stood in for k-space, and all of it was used."


def field_of(state: FitState, reference: Reference | None = None) -> Field:
    """Return the whole field on the lattice, from true on-board points to the prior, by way of any reference."""
    prior = state.signal.prior
    field = prior.placement.whole_field(as_field(state.displacement, prior.lattice))
    if reference is None:
        return field
    return Field(field.vectors + vectors_at(reference.field, field.grid.all_points() + field.vectors), field.grid)


def result_of(state: FitState, prior: Volume, contours: Contours | None, reference: Reference | None = None) -> Result:
    """Return the whole result, but for its provenance."""
    source, field = state.signal.measurement.source, field_of(state, reference)
    dense, warped, moved = propagate(field, source.grid, prior, contours, state.signal.prior.device)
    shown = lands_in(prior.grid, field) & (reference is None or lands_in(reference.image.grid, field_of(state)))
    maps = maps_of(state, field, shown)
    jacobian, structures = maps.jacobian, contours.structures if contours else ()
    found = zip(clouds(contours), moved.have_voxels(), strict=True) if contours and moved else ()
    movements = [movement(each, field, jacobian, prior.grid, source.grid, drawn) for each, drawn in found]
    scan = source if isinstance(source, Scan) else None
    simulated, positioned = (scan.simulated, scan.positioned) if scan else (False, True)
    # Simulated data share the distortion of their image; anything from the scanner may be uncorrected.
    placement = state.signal.prior.placement
    distorted = placement.distortion is None and positioned and not simulated
    evidence = gather_evidence(state, maps, movements, placement.isocentre if distorted else None)
    verdict, reasons = verdict_of(evidence, reference)
    judged = zip(structures, movements, verdicts_of_structures(evidence, verdict), strict=True)
    return Result(
        field=dense,
        inverse=maps.inverse,
        warped=warped,
        contours=moved,
        onboard=_onboard(state, prior),
        jacobian=jacobian,
        disagreement=maps.residual,
        support=Volume(maps.support.astype(np.float32), field.grid),
        set_up=rigid_part(field, maps.tissue),
        verdict=verdict,
        reasons=reasons,
        structures=[_report(structure.name, moving, *own) for structure, moving, own in judged],
        evidence=evidence.figures(),
        convergence=torch.stack(state.convergence).tolist(),
        prior=prior,
        prior_contours=contours,
        scan_identity=source.identity,
        simulated=simulated,
        positioned=positioned,
        assumptions=assumptions_of(source, prior, contours),
        provenance={},
        differences=by_way_of(reference, differences(state.signal.appearance)),
        reference=reference,
        gridded=scan is not None,
    )


def assumptions_of(scan: Scan | Volume, prior: Volume, contours: Contours | None) -> list[str]:
    """Return all that the readers of these inputs had to assume or leave out."""
    own = (
        [*scan.assumptions] if isinstance(scan, Scan) else [FROM_IMAGE, *about("The on-board image", scan.assumptions)]
    )
    return own + about("The prior", prior.assumptions) + about("The contours", contours.assumptions if contours else ())


def by_way_of(reference: Reference | None, own: Sequence[str]) -> list[str]:
    """Return the sentences on how a scan differs from the prior, given its `own` on what it was matched to."""
    if reference is None:
        return [*own]
    return about("From the prior to the reference scan", reference.differences) + about("From there to this scan", own)


def _onboard(state: FitState, prior: Volume) -> Volume:
    """Return the on-board magnitude on the prior's scale: an image as it is, and k-space gridded."""
    source = state.signal.measurement.source
    if isinstance(source, Volume):
        scale = brightness(prior.array) / brightness(source.array)
        return Volume((abs(source.array) * scale).astype(np.float32), source.grid)
    model = state.signal.at()
    image = model.encoding.gridded(state.signal.measurement.on(model.grid).data / state.signal.appearance.gain)
    return Volume(image.abs().cpu().numpy() * brightness(prior.array), model.grid)


def _report(name: str, moving: Movement, verdict: Verdict, reasons: list[str]) -> StructureReport:
    seen = moving.shift_mm is not None
    return StructureReport(
        name,
        verdict,
        reasons,
        None if moving.shift_mm is None else moving.shift_mm.round(2).tolist(),
        round(moving.volume_ml, 2),
        round(100 * (float(moving.jacobian.mean()) - 1), 1) if seen else None,
        np.round([moving.jacobian.min(), moving.jacobian.max()], 2).tolist() if seen else None,
        round(100 * moving.outside, 1),
    )
