"""Everything that follows from a found motion: its maps, its structures and its verdict."""

from dataclasses import dataclass

import numpy as np

from ..contours import Contours
from ..errors import InputError
from ..measures.inverse import invert
from ..measures.jacobian import field_determinant
from ..measures.structures import Cloud, Movement, clouds, movement
from ..physics.resampling import Separable
from ..physics.warping import Warp, field_tensor, intensity_at, is_inside, vectors_at
from ..result import Result, StructureReport, Verdict
from ..volume import Field, Volume
from . import trust
from .correction import strained
from .evidence import disagreement
from .motion import Motion
from .outcome import as_field, carry
from .placement import brightness
from .reference import BEATING
from .set_up import rigid_part
from .workspace import Workspace

TISSUE = 0.1  # of the prior's bright tissue


@dataclass(frozen=True)
class _Maps:
    """On the lattice. `unsettled` is the mm that the field moved after it had predicted the held-out lines."""

    determinant: Volume
    disagreement: Volume
    unsettled: Volume


def assess(workspace: Workspace, motion: Motion, prior: Volume, contours: Contours | None) -> Result:
    """The whole result, but for its provenance."""
    problem, scan = workspace.problem(), workspace.scan
    lattice, device = problem.lattice, problem.device
    field = workspace.placement.whole_field(as_field(motion.displacement, lattice))
    dense, warped, moved = carry(field, scan.grid, prior, contours, device)

    in_scan = is_inside(Warp(scan.grid, lattice).at_rest).numpy()
    support = (
        in_scan & is_inside(Warp(prior.grid, lattice, components=np.eye(3)).coordinates(field_tensor(field))).numpy()
    )
    shrink = Separable.between(problem.grid, lattice, device)
    anatomy = shrink(problem.warped(motion.displacement).abs()).cpu().numpy()
    tissue = support & (anatomy > TISSUE)
    maps = _Maps(
        Volume(field_determinant(field).numpy(), lattice),
        Volume(disagreement(workspace, motion.displacement).cpu().numpy() * support, lattice),
        Volume((motion.displacement - motion.held_out.displacement).square().sum(0).sqrt().cpu().numpy(), lattice),
    )
    inverse, round_trip = _inverse(field, tissue)
    evidence = _evidence(maps, tissue, motion) | {
        "unsupported_percent": 100 * (1 - _mean(support.any((1, 2)))),
        "round_trip_mean_mm": _mean(round_trip),
        "round_trip_greatest_mm": float(round_trip.max(initial=0)),
        "gradient_delay_samples": float(np.trace(workspace.delay) / len(workspace.delay)),
    }
    beating = strained(motion.displacement, lattice).max() > BEATING
    verdict, reasons = trust.judge(evidence, trust.BEATING if beating else trust.WHOLE)

    jacobian = Volume(1 / np.where(abs(maps.determinant.array) < 0.01, 0.01, maps.determinant.array), lattice)
    structures = []
    if contours is not None:
        # Simulated data share the distortion of their image; raw data are uncorrected.
        distorted = workspace.placement.distortion is None and scan.positioned and not scan.simulated
        for structure, cloud in zip(contours.structures, clouds(contours), strict=True):
            moving = movement(cloud, field, jacobian, prior.grid, scan.grid)
            structures.append(_report(structure.name, cloud, moving, maps, verdict, distorted))
    onboard = problem.encoding.gridded(problem.measured).abs().cpu().numpy() * brightness(prior.array)
    return Result(
        field=dense,
        inverse=inverse,
        warped=warped,
        contours=moved,
        onboard=Volume(onboard, problem.grid),
        jacobian=jacobian,
        disagreement=maps.disagreement,
        support=Volume(support.astype(np.float32), lattice),
        set_up=rigid_part(field, tissue),
        verdict=verdict,
        reasons=reasons or [trust.PASSED.format(**evidence)],
        structures=structures,
        evidence={name: round(value, 4) for name, value in evidence.items()},
        convergence=motion.convergence,
        prior=prior,
        prior_contours=contours,
        scan_identity=scan.identity,
        simulated=scan.simulated,
        positioned=scan.positioned,
        assumptions=[*scan.assumptions],
        provenance={},
    )


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else 0.0


def _inverse(field: Field, tissue: np.ndarray) -> tuple[Field, np.ndarray]:
    """The inverse over all that the field reaches, and the mm by which a round trip misses in a sample of tissue."""
    vectors, sampled = field.vectors[:, ::2, ::2], tissue[:, ::2, ::2]
    reached = field.grid.all_points()[:, ::2, ::2] + vectors
    inverse = invert(field, field.grid.covering(reached))
    return inverse, np.linalg.norm(vectors[sampled] + vectors_at(inverse, reached[sampled]), axis=1)


def _evidence(maps: _Maps, tissue: np.ndarray, motion: Motion) -> dict[str, float]:
    if not tissue.any():
        raise InputError(
            "The prior shows no anatomy inside the scan. Check both, or align them with --initial-transform."
        )
    residual, determinant = maps.disagreement.array[tissue], maps.determinant.array[tissue]
    spread, error = float(np.sqrt(np.square(residual).mean())), motion.held_out.error
    return {
        **({"unchecked": 1.0} if error is None else {"held_out_error_percent": 100 * error}),
        "noise_percent": 100 * motion.held_out.noise,
        "disagreement_percent": 100 * spread,
        # The floor keeps a trifling peak from counting just because all else fits perfectly.
        "disagreement_peak_ratio": float(abs(residual).max()) / max(float(np.quantile(abs(residual), 0.99)), 0.008),
        "folded_percent": 100 * _mean(determinant <= 0),
        "volume_change_factor": float(np.exp(np.quantile(abs(np.log(determinant.clip(0.01))), 0.995))),
        "unsettled_mm": float(np.quantile(maps.unsettled.array[tissue], 0.9)),
    }


def _report(name: str, cloud: Cloud, moving: Movement, maps: _Maps, whole: Verdict, distorted: bool) -> StructureReport:
    evidence = {
        "empty": float(not len(cloud.points)),
        "outside_percent": 100 * moving.outside,
        "cut_short": float(moving.cut_short),
        "folded_percent": 100 * _mean(intensity_at(maps.determinant, moving.points) <= 0),
        "unsettled_mm": _mean(intensity_at(maps.unsettled, moving.points)),
        "uncorrected_distance_mm": distorted * float(np.linalg.norm(moving.points, axis=1).max(initial=0)),
    }
    verdict, reasons = trust.judge(evidence, trust.STRUCTURE)
    seen = moving.shift_mm is not None
    return StructureReport(
        name,
        Verdict.worst([verdict, whole]),
        reasons,
        None if moving.shift_mm is None else moving.shift_mm.round(2).tolist(),
        round(float(cloud.volume_ml), 2),
        round(100 * (_mean(moving.jacobian) - 1), 1) if seen else None,
        np.round([moving.jacobian.min(), moving.jacobian.max()], 2).tolist() if seen else None,
        round(100 * moving.outside, 1),
    )
