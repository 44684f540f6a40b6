"""The arrangements of the method's stages."""

from ..appearance.fit import AppearanceFit
from ..appearance.model import Parts
from ..catalogue import PRESETS
from ..errors import InputError
from ..fitting.adaptation import AdaptTemplate, Schedule
from ..fitting.choice import UnlessMisled
from ..fitting.set_up import FindSetUp
from ..fitting.spline_stages import FitSplines, PolishSplines, StartCorrection
from ..fitting.stages import (
    FitAppearance,
    IfAppearanceDiffers,
    RunRegNet,
    admit_held_out_lines,
    keep_in_plane,
    refine_heart,
    smooth_folds,
)
from ..fitting.state import Stage

COARSE_MM = 7.0  # a coarse step costs a fifth of a fine one, and sees further
MEDIUM_MM = 5.0  # fine phase and contrast are known better from here than from the coarse pixels alone
# While the motion is unknown, the appearance gets wide knots and no local magnitude, so that it cannot stand in for it.
BROAD = AppearanceFit(fine=((20, 26, 26), 1.5), regional=(70, 0.6), iterations=6, local_with=Parts())
MATCH_BROADLY = FitAppearance(COARSE_MM, BROAD)
# Only another contrast needs the local magnitude before the motion has converged: one curve is too poor a model of it.
MATCH_EARLY = FitAppearance(COARSE_MM, AppearanceFit(fine=BROAD.fine, local_with=Parts(contrast=1.0)))
MATCH = FitAppearance(COARSE_MM)
MATCH_LAST = FitAppearance(MEDIUM_MM, AppearanceFit(iterations=7))  # more iterations gain nothing here
START: tuple[Stage, ...] = (
    FindSetUp(COARSE_MM),
    MATCH_BROADLY,
    IfAppearanceDiffers((MATCH_BROADLY,), coils=True, tissue=True),  # the first maps knew nothing of the phase
)


def coarse_stages(passes: int, template: StartCorrection, steps: int) -> tuple[Stage, ...]:
    """Return the default fit up to its fine steps, at some length.

    Args:
        passes: of KS-RegNet. Away from a heart only its broad motion is kept, and the first pass finds that.
    """
    network = RunRegNet(min(passes, 1))
    kept: tuple[Stage, ...] = (
        IfAppearanceDiffers((MATCH_BROADLY,)),
        IfAppearanceDiffers((network,), tissue=False),  # under a poorer match, it would double its errors
        *[refine_heart] * (passes - 1),
        template,
    )
    return (
        *START,
        UnlessMisled(COARSE_MM, network, kept, dropped=(StartCorrection(COARSE_MM),)),
        IfAppearanceDiffers((MATCH_EARLY,)),
        FitSplines(COARSE_MM, steps),
        MATCH,
        IfAppearanceDiffers((FitSplines(COARSE_MM, steps // 2), MATCH_LAST)),
    )


def fine_stages(evaluations: int) -> tuple[Stage, ...]:
    """Return the end of the default fit, which the held-out lines join."""
    return admit_held_out_lines, PolishSplines(evaluations), refine_heart, smooth_folds, keep_in_plane


COARSE = coarse_stages(3, StartCorrection(COARSE_MM, 4), 18)
PAPER = AdaptTemplate(Schedule(120, 40), point_spacing=9)
STAGES: dict[str, tuple[Stage, ...]] = {
    "default": (*COARSE, *fine_stages(10)),
    "thorough": (*coarse_stages(4, StartCorrection(COARSE_MM, 10, 3e-4, 16), 40), *fine_stages(40)),
    "paper": (
        *START,
        UnlessMisled(COARSE_MM, RunRegNet(3)),
        IfAppearanceDiffers((MATCH_BROADLY,)),
        PAPER,
        keep_in_plane,
    ),
}
# A whole image supports a finer appearance than few spokes do, and the work is done once for many scans.
_MATCH_FINELY = FitAppearance(MEDIUM_MM, AppearanceFit(regional=(25, 1.2)))
REGISTRATION: tuple[Stage, ...] = (
    *COARSE,
    IfAppearanceDiffers((_MATCH_FINELY, FitSplines(MEDIUM_MM, 10), _MATCH_FINELY)),
    *fine_stages(16),
)
TRACKING_PASSES = {"default": 3, "thorough": 4, "paper": 3}  # of KS-RegNet, on each calibration frame


def check_preset(name: str) -> str:
    """Return the name, or refuse it if no preset has it."""
    if name not in PRESETS:
        raise InputError(f"There is no preset {name}. Choose from {', '.join(PRESETS)}.")
    return name
