"""The figures from which every verdict follows."""

from dataclasses import asdict, dataclass

import numpy as np

# The names that report.json has had since its first version.
STORED_AS = {
    "residual_percent": "disagreement_percent",
    "focal_residual_ratio": "disagreement_peak_ratio",
    "last_stage_change_mm": "unsettled_mm",
}


@dataclass(frozen=True)
class StructureEvidence:
    """These figures describe the part of one structure that lands inside the scan.

    Attributes:
        vanished: it lands in the scan, and yet fills none of its voxels.
        cut_short: it reaches an edge of the prior beyond which the scan goes on.
        uncorrected_distance_mm: its reach from the isocentre, if the scan's distortion is unknown; else 0.
    """

    empty: bool
    vanished: bool
    outside_percent: float
    cut_short: bool
    folded_percent: float
    last_stage_change_mm: float
    uncorrected_distance_mm: float


@dataclass(frozen=True)
class FrameEvidence:
    """These figures describe one tracked frame.

    Attributes:
        misfit_percent: the median plane's, as a share of the signal.
        misfit_ratio: that over the usual one of the calibration frames.
        detail_mismatch_percent: the calibration's, since an image learned from frames fits them whatever the prior.
    """

    misfit_percent: float
    misfit_ratio: float
    detail_mismatch_percent: float
    folded_percent: float


@dataclass(frozen=True, eq=False)
class Evidence:
    """These figures describe an estimate. The manual's page on trust defines those of the whole.

    Attributes:
        slice_errors: (planes,) how far the held-out lines lie from their prediction, as shares of the signal.
            None if the scan has no lines to spare.
        beating: the field strains tissue as a heartbeat does.
    """

    slice_errors: np.ndarray | None
    structures: tuple[StructureEvidence, ...]
    beating: bool
    detail_mismatch_percent: float
    noise_percent: float
    residual_percent: float
    focal_residual_ratio: float
    folded_percent: float
    volume_change_factor: float
    last_stage_change_mm: float
    unsupported_percent: float
    round_trip_mean_mm: float
    round_trip_greatest_mm: float
    gradient_delay_samples: float

    @property
    def unchecked(self) -> bool:
        """Whether no line could be held out."""
        return self.slice_errors is None

    @property
    def held_out_error_percent(self) -> float:
        """This is the median slice's, since the slab's ends always hold tissue that the prior lacks."""
        return 0.0 if self.slice_errors is None else 100 * float(np.quantile(self.slice_errors, 0.5, method="lower"))

    def figures(self) -> dict[str, float]:
        """Return the figures of the whole, under the names of report.json."""
        first = {"unchecked": 1.0} if self.unchecked else {"held_out_error_percent": self.held_out_error_percent}
        rest = {STORED_AS.get(name, name): value for name, value in asdict(self).items() if isinstance(value, float)}
        return {name: round(value, 4) for name, value in (first | rest).items()}
