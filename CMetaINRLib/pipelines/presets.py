"""The arrangements of the method's stages."""

from ..catalogue import PRESETS
from ..errors import InputError
from ..fitting.adaptation import AdaptTemplate, Schedule
from ..fitting.set_up import FindSetUp
from ..fitting.spline_stages import FitSplines, PolishSplines, StartCorrection
from ..fitting.stages import (
    FitAppearance,
    IfAppearanceDiffers,
    IfBetter,
    RunRegNet,
    admit_held_out_lines,
    refine_heart,
    smooth_folds,
)
from ..fitting.state import Stage

COARSE_MM = 7.0  # a coarse step costs a fifth of a fine one, and sees further
MATCH, MATCH_BROADLY = FitAppearance(COARSE_MM), FitAppearance(COARSE_MM, local=False)
START: tuple[Stage, ...] = (FindSetUp(COARSE_MM), MATCH_BROADLY)


def regnet_stage(passes: int) -> Stage:
    """Return KS-RegNet's passes. Away from a heart only its broad motion is kept, and the first pass finds that."""
    return IfBetter(COARSE_MM, (RunRegNet(), *[refine_heart] * (passes - 1)))


def spline_stages(start: StartCorrection, coarse_steps: int, rounds: int, fine_steps: int) -> tuple[Stage, ...]:
    """Return the fit that follows KS-RegNet. The held-out lines join it only for the fine steps.

    Args:
        rounds: of motion and then appearance, after the first, where the appearance differs.
    """
    return (
        start,
        IfAppearanceDiffers((MATCH,)),
        FitSplines(COARSE_MM, coarse_steps),
        MATCH,
        IfAppearanceDiffers((FitSplines(COARSE_MM, 2 * coarse_steps // 3), MATCH) * rounds),
        admit_held_out_lines,
        PolishSplines(fine_steps),
        refine_heart,
        smooth_folds,
    )


PAPER = AdaptTemplate(Schedule(120, 40), point_spacing=9)
STAGES: dict[str, tuple[Stage, ...]] = {
    "default": (*START, regnet_stage(3), *spline_stages(StartCorrection(COARSE_MM, 4), 14, 1, 10)),
    "thorough": (*START, regnet_stage(4), *spline_stages(StartCorrection(COARSE_MM, 10, 3e-4, 16), 40, 3, 40)),
    "paper": (*START, IfBetter(COARSE_MM, (RunRegNet(3),)), IfAppearanceDiffers((MATCH_BROADLY,)), PAPER),
}
# Done once for many scans, on a whole image, so it can afford more steps.
REGISTRATION = (*START, regnet_stage(3), *spline_stages(StartCorrection(COARSE_MM), 18, 2, 16))
TRACKING_PASSES = {"default": 3, "thorough": 4, "paper": 3}  # of KS-RegNet, on each calibration frame


def check_preset(name: str) -> str:
    """Return the name, or refuse it if no preset has it."""
    if name not in PRESETS:
        raise InputError(f"There is no preset {name}. Choose from {', '.join(PRESETS)}.")
    return name
