"""From evidence to a verdict, with reasons in a clinician's words."""

from typing import NamedTuple

from ..errors import about
from ..reference import Reference
from ..verdict import Verdict
from .evidence import Evidence, FrameEvidence

ACCEPTED, REVIEW, REJECTED = Verdict
NEVER = float("inf")


class Limit(NamedTuple):
    """Above `review` or `reject`, a figure lowers the verdict for the given reason, which may quote the figure."""

    figure: str
    review: float
    reject: float
    reason: str


FOLDED = Limit("folded_percent", 0.1, 2, "The field folds {:.1f}% of the tissue over itself, which anatomy cannot do.")
DRIFTING = "The field still moved by {:.1f} mm when the last readouts joined the fit, so the data do not pin it down."
FOCAL = Limit(
    "focal_residual_ratio",
    3.6,
    NEVER,
    "One spot disagrees {:.1f} times as much as nearly all the rest. Look at the disagreement map for gas, "
    "filling or a lesion that the prior lacks.",
)
DETAIL = (
    Limit(
        "detail_mismatch_percent",
        83,
        83,
        "The scan shows other anatomy than the prior. Check that the prior shows this patient, the right way round.",
    ),
    Limit("detail_mismatch_percent", 55, NEVER, "The warped prior misses {:.0f}% of the scan's fine detail."),
)
# Two sequences are expected to differ throughout, so these do not count in the registration to a reference scan.
RESIDUAL = (
    Limit(
        "residual_percent",
        3.5,
        NEVER,
        "The warped prior differs from the scan throughout, by {:.0f}% of bright tissue. "
        "If it is from another sequence, a reference scan would match better.",
    ),
    Limit(
        "held_out_error_percent",
        14,
        NEVER,
        "Readouts kept out of the fit differ from its prediction by {:.0f}% of the signal.",
    ),
)
WHOLE = (
    *DETAIL,
    *RESIDUAL,
    FOLDED,
    FOCAL,
    Limit("volume_change_factor", 2.35, NEVER, "Some tissue changes its volume {:.1f}-fold, which is hard to follow."),
    Limit("last_stage_change_mm", 1.8, NEVER, DRIFTING),
    Limit("noise_percent", 10, NEVER, "Noise is {:.0f}% of the signal, which can hide a wrong field."),
    Limit("unsupported_percent", 40, NEVER, "The prior lacks {:.0f}% of the scan's slices."),
    Limit("unchecked", 0.5, NEVER, "The scan has too few spokes to keep one out of the fit as a check."),
)
# Around a beating heart, flowing blood changes its brightness in spots.
BEATING = tuple(each._replace(review=4.4) if each is FOCAL else each for each in WHOLE)
STRUCTURE = (
    FOLDED,
    Limit("outside_percent", 1, NEVER, "{:.0f}% of it lies outside the scan, so its moved contour is incomplete."),
    Limit("cut_short", 0.5, NEVER, "It reaches the edge of the prior, so its moved contour may stop short."),
    Limit("empty", 0.5, NEVER, "Its contour is empty."),
    Limit("vanished", 0.5, NEVER, "It is thinner than the scan's voxels, so its moved contour is empty."),
    Limit("last_stage_change_mm", 1.5, NEVER, DRIFTING),
    Limit(
        "uncorrected_distance_mm",
        150,
        NEVER,
        "It reaches {:.0f} mm from the isocentre, where gradient distortion looks like motion. "
        "Give the scanner's distortion.",
    ),
)
FRAME = (
    *DETAIL,
    Limit(
        "misfit_ratio",
        2,
        6,
        "This frame fits {:.1f} times worse than those of the calibration: the patient may be moving in a new way.",
    ),
    Limit("misfit_percent", 14, NEVER, "The warped prior leaves {:.0f}% of this frame's signal unexplained."),
    FOLDED,
)


PASSED = (
    "Readouts kept out of the fit match its prediction to {:.0f}% of the signal. "
    "The field neither folds nor strains tissue implausibly, and no spot stands out in the disagreement map."
)


def apply_limits(evidence: object, limits: tuple[Limit, ...]) -> tuple[Verdict, list[str]]:
    """Return the verdict, and its reasons with the gravest first. A figure that is not a number fails its limit."""
    figures = [(limit, getattr(evidence, limit.figure)) for limit in limits]
    found = [
        (REVIEW if figure <= limit.reject else REJECTED, limit.reason.format(figure))
        for limit, figure in figures
        if not figure <= limit.review
    ]
    found.sort(key=lambda pair: pair[0] == REVIEW)
    return Verdict.worst(verdict for verdict, _ in found), [reason for _, reason in found]


def verdict_of(evidence: Evidence, reference: Reference | None) -> tuple[Verdict, list[str]]:
    """Return the verdict on a whole estimate, and its reasons."""
    verdict, reasons = _resting_on(reference, *apply_limits(evidence, _limits_of(evidence)))
    return verdict, reasons or [PASSED.format(evidence.held_out_error_percent)]


def verdict_of_registration(evidence: Evidence) -> tuple[Verdict, list[str]]:
    """Return the verdict on the prior's registration to a reference scan, and any reasons for doubt."""
    return apply_limits(evidence, tuple(each for each in _limits_of(evidence) if each not in RESIDUAL))


def _limits_of(evidence: Evidence) -> tuple[Limit, ...]:
    return BEATING if evidence.beating else WHOLE


def verdicts_of_structures(evidence: Evidence, whole: Verdict) -> list[tuple[Verdict, list[str]]]:
    """Return each structure's verdict, which is never better than the whole's, and its own reasons."""
    own = (apply_limits(each, STRUCTURE) for each in evidence.structures)
    return [(Verdict.worst([verdict, whole]), reasons) for verdict, reasons in own]


def verdict_of_frame(evidence: FrameEvidence, reference: Reference | None) -> tuple[Verdict, list[str]]:
    """Return the verdict on a tracked frame, and its reasons."""
    return _resting_on(reference, *apply_limits(evidence, FRAME))


def _resting_on(reference: Reference | None, verdict: Verdict, reasons: list[str]) -> tuple[Verdict, list[str]]:
    if reference is None:
        return verdict, reasons
    inherited = about("In the reference scan", reference.reasons)
    gravest_first = reasons + inherited if verdict == REJECTED else inherited + reasons
    return Verdict.worst([verdict, reference.verdict]), gravest_first
