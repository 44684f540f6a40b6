"""What an estimate gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .contours import Contours
from .identity import Identity
from .reference import Reference
from .verdict import Verdict
from .volume import Field, Volume


@dataclass(frozen=True)
class StructureReport:
    """How one structure moved. Measures are None if none of it lies in the scan.

    Attributes:
        shift_mm: of its centre, from prior to on-board, towards the patient's left, posterior and superior.
        jacobian_range: least and greatest on-board volume per prior volume within it.
        outside_percent: how much of it lies where no data supports the field.
    """

    name: str
    verdict: Verdict
    reasons: list[str]
    shift_mm: list[float] | None
    volume_ml: float
    volume_change_percent: float | None
    jacobian_range: list[float] | None
    outside_percent: float


@dataclass(frozen=True)
class Check:
    """This is one comparison with landmarks or contours drawn on the on-board anatomy, beside its TG-132 tolerance."""

    subject: str
    measure: str
    value: float | None
    tolerance: str
    passed: bool


@dataclass(frozen=True, eq=False)
class Result:
    """The field, warped prior and contours lie on the scan's grid; the maps and the inverse on coarser ones.

    Attributes:
        field: on-board point + vector = prior point. It includes the set-up difference.
        inverse: prior point + vector = on-board point.
        onboard: the measurement on the prior's scale; `gridded` from k-space, with streaks, or else the image.
        jacobian: on-board volume per prior volume.
        disagreement: measured minus predicted intensity, as a share of the prior's bright tissue.
        support: 1 where both prior and scan have data, else 0.
        set_up: (4, 4) rigid part of the field, from on-board to prior LPS points.
        evidence: the figures behind the verdict, by name.
        convergence: the k-space misfit at each step.
        provenance: versions, model, settings and input hashes, as JSON values.
        differences: sentences on how the scan's appearance differs from the prior's.
        reference: what the scan was matched to, if not to the prior itself.
        simulated: the scan was computed from an image.
        positioned: the scan said where it lies; if not, it was given the prior's centre and axes.
    """

    field: Field
    inverse: Field
    warped: Volume
    contours: Contours | None
    onboard: Volume
    jacobian: Volume
    disagreement: Volume
    support: Volume
    set_up: np.ndarray
    verdict: Verdict
    reasons: list[str]
    structures: list[StructureReport]
    evidence: dict[str, float]
    convergence: list[float]
    prior: Volume
    prior_contours: Contours | None
    scan_identity: Identity
    simulated: bool
    positioned: bool
    assumptions: list[str]
    provenance: dict[str, Any]
    differences: list[str]
    reference: Reference | None
    gridded: bool
    checks: tuple[Check, ...] = ()

    def __repr__(self) -> str:
        return f"Result({self.verdict}, {len(self.structures)} structures, {self.field.grid})"
