"""What an estimate gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from .contours import Contours
from .identity import Identity
from .volume import Field, Volume


class Verdict(StrEnum):
    """Whether to believe a result, from best to worst."""

    ACCEPTED = "accepted"
    REVIEW = "review"
    REJECTED = "rejected"

    @classmethod
    def worst(cls, verdicts: Iterable["Verdict"]) -> "Verdict":
        """The least favourable of some verdicts; `ACCEPTED` of none."""
        return max(verdicts, key=list(cls).index, default=cls.ACCEPTED)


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
    """One comparison with landmarks or contours drawn on the on-board anatomy, beside its TG-132 tolerance."""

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
        onboard: the gridded measurement, with its streaks.
        jacobian: on-board volume per prior volume.
        disagreement: measured minus predicted intensity, as a share of the prior's bright tissue.
        support: 1 where both prior and scan have data, else 0.
        set_up: (4, 4) rigid part of the field, from on-board to prior LPS points.
        evidence: the figures behind the verdict, by name.
        convergence: the k-space misfit at each step.
        provenance: versions, model, settings and input hashes, as JSON values.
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
    checks: tuple[Check, ...] = ()

    def __repr__(self) -> str:
        return f"Result({self.verdict}, {len(self.structures)} structures, {self.field.grid})"
