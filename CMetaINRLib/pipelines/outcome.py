"""Everything that follows from a finished fit: its field, its maps, its structures and its verdict."""

import numpy as np
import torch

from ..appearance.placement import brightness
from ..contours import Contours
from ..fitting.state import FitState
from ..measures.rigid import rigid_part
from ..measures.structures import Movement, clouds, movement
from ..physics.propagation import as_field, propagate
from ..quality.assessment import gather_evidence, maps_of
from ..quality.verdicts import verdict_of, verdicts_of_structures
from ..result import Result, StructureReport, Verdict
from ..volume import Field, Volume


def field_of(state: FitState) -> Field:
    """Return the whole field on the lattice, from true on-board points to the prior."""
    prior, displacement = state.signal.prior, state.displacement
    if prior.lattice.shape[0] == 1:  # one slice shows nothing of motion through it
        displacement = torch.cat([0 * displacement[:1], displacement[1:]])
    return prior.placement.whole_field(as_field(displacement, prior.lattice))


def result_of(state: FitState, prior: Volume, contours: Contours | None) -> Result:
    """Return the whole result, but for its provenance."""
    model, scan, field = state.signal.at(), state.signal.measurement.scan, field_of(state)
    dense, warped, moved = propagate(field, scan.grid, prior, contours, model.warp.device)
    maps = maps_of(state, field, prior.grid)
    jacobian, structures = maps.jacobian, contours.structures if contours else ()
    movements = (
        [movement(each, field, jacobian, prior.grid, scan.grid) for each in clouds(contours)] if contours else []
    )
    # Simulated data share the distortion of their image; raw data are uncorrected.
    distorted = state.signal.prior.placement.distortion is None and scan.positioned and not scan.simulated
    evidence = gather_evidence(state, maps, movements, distorted)
    verdict, reasons = verdict_of(evidence)
    judged = zip(structures, movements, verdicts_of_structures(evidence), strict=True)
    return Result(
        field=dense,
        inverse=maps.inverse,
        warped=warped,
        contours=moved,
        onboard=Volume(model.gridded.abs().cpu().numpy() * brightness(prior.array), model.grid),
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
        scan_identity=scan.identity,
        simulated=scan.simulated,
        positioned=scan.positioned,
        assumptions=[*scan.assumptions],
        provenance={},
    )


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
