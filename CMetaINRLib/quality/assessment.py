"""Gathering the evidence on a finished fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError, flag
from ..fitting.state import FitState
from ..measures.inverse import invert
from ..measures.jacobian import field_determinant
from ..measures.structures import Movement
from ..motion.strain import BEATING, strain_mask
from ..physics.kspace_measurement import KspaceMeasurement
from ..physics.resampling import Separable
from ..physics.warping import Warp, intensity_at, is_inside, vectors_at
from ..volume import Field, Volume
from .evidence import Evidence, StructureEvidence
from .residuals import detail_mismatch_percent, held_out_errors, residual_image

TISSUE = 0.1  # of the prior's bright tissue


@dataclass(frozen=True, eq=False)
class Maps:
    """These describe a field point by point, on its lattice.

    Attributes:
        support, tissue: booleans; where both prior and scan have data, and where those show tissue.
        determinant: prior volume per on-board volume.
        last_stage_change: the mm that the field moved after it had predicted the held-out lines.
    """

    field: Field
    inverse: Field
    support: np.ndarray
    tissue: np.ndarray
    determinant: Volume
    residual: Volume
    last_stage_change: Volume

    @property
    def jacobian(self) -> Volume:
        """This is the on-board volume per prior volume."""
        return Volume(1 / np.where(abs(self.determinant.array) < 0.01, 0.01, self.determinant.array), self.field.grid)


def maps_of(state: FitState, field: Field, shown: np.ndarray) -> Maps:
    """Map a finished fit, given its whole `field`, and booleans on that for where the prior has data."""
    model, lattice = state.signal.finest, field.grid
    support = is_inside(Warp(state.signal.prior.scan, lattice).at_rest).numpy() & shown
    anatomy = Separable.between(model.grid, lattice, model.warp.device)(model.warped(state.displacement).abs())
    tissue = support & (anatomy.cpu().numpy() > TISSUE)
    if not tissue.any():
        raise InputError(
            f"The prior shows no anatomy inside the scan. Check both, or align them with {flag('initial_transform')}."
        )
    change = (state.displacement - (state.checked or state).displacement).square().sum(0).sqrt()
    return Maps(
        field,
        invert(field, lattice.covering(lattice.all_points()[:, ::2, ::2] + field.vectors[:, ::2, ::2])),
        support,
        tissue,
        Volume(field_determinant(field).numpy(), lattice),
        Volume(residual_image(state).cpu().numpy() * support, lattice),
        Volume(change.cpu().numpy(), lattice),
    )


def gather_evidence(
    state: FitState, maps: Maps, movements: Sequence[Movement], isocentre: np.ndarray | None
) -> Evidence:
    """Gather the figures of the whole, of each slice and of each structure.

    Args:
        isocentre: (3,) LPS mm, if the scan has gradient distortion that nobody corrected.
    """
    residual, determinant = maps.residual.array[maps.tissue], maps.determinant.array[maps.tissue]
    (errors, noise), round_trip = held_out_errors(state.checked or state), _round_trip(maps)
    measurement = state.signal.measurement
    return Evidence(
        slice_errors=errors,
        structures=tuple(_of_structure(each, maps, isocentre) for each in movements),
        beating=bool(strain_mask(state.displacement, maps.field.grid).max() > BEATING),
        detail_mismatch_percent=detail_mismatch_percent(state.checked or state),
        noise_percent=100 * noise,
        residual_percent=100 * float(np.sqrt(np.square(residual).mean())),
        # The floor keeps a trifling peak from counting just because all else fits perfectly.
        focal_residual_ratio=float(abs(residual).max()) / max(float(np.quantile(abs(residual), 0.99)), 0.008),
        folded_percent=100 * _mean(determinant <= 0),
        volume_change_factor=float(np.exp(np.quantile(abs(np.log(determinant.clip(0.01))), 0.995))),
        last_stage_change_mm=float(np.quantile(maps.last_stage_change.array[maps.tissue], 0.9)),
        unsupported_percent=100 * (1 - float(maps.support.any((1, 2)).mean())),
        round_trip_mean_mm=_mean(round_trip),
        round_trip_greatest_mm=float(round_trip.max(initial=0)),
        gradient_delay_samples=float(measurement.delay.diagonal().mean())
        if isinstance(measurement, KspaceMeasurement)
        else 0.0,
    )


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else 0.0


def _round_trip(maps: Maps) -> np.ndarray:
    """Return the mm by which the field and then its inverse miss, in a sample of the tissue."""
    indices = np.argwhere(maps.tissue[:, ::2, ::2]) * [1, 2, 2]
    vectors = maps.field.vectors[*indices.T]
    return np.linalg.norm(vectors + vectors_at(maps.inverse, maps.field.grid.points(indices) + vectors), axis=1)


def _of_structure(moving: Movement, maps: Maps, isocentre: np.ndarray | None) -> StructureEvidence:
    support = Volume(maps.support, maps.field.grid)
    reach = 0.0 if isocentre is None else np.linalg.norm(moving.points - isocentre, axis=1).max(initial=0)
    return StructureEvidence(
        empty=not moving.volume_ml,
        vanished=moving.vanished,
        outside_percent=100
        * (moving.outside + (1 - moving.outside) * _mean(intensity_at(support, moving.points) == 0)),
        cut_short=moving.cut_short,
        folded_percent=100 * _mean(intensity_at(maps.determinant, moving.points) <= 0),
        last_stage_change_mm=_mean(intensity_at(maps.last_stage_change, moving.points)),
        uncorrected_distance_mm=float(reach),
    )
