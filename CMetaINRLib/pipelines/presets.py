"""The arrangements of the method's stages."""

from ..catalogue import PRESETS
from ..errors import InputError
from ..fitting.adaptation import AdaptTemplate, Schedule
from ..fitting.set_up import FindSetUp
from ..fitting.spline_stages import FitSplines, PolishSplines, StartCorrection
from ..fitting.stages import (
    FitAppearance,
    IfAppearanceDiffers,
    RunRegNet,
    admit_held_out_lines,
    refine_heart,
    smooth_folds,
)
from ..fitting.state import Stage
from ..networks.ksregnet import VOXEL_MM

COARSE_MM, FINE_MM = 7.0, VOXEL_MM  # a coarse step costs a fifth of a fine one, and sees further
START: tuple[Stage, ...] = (FindSetUp(COARSE_MM), FitAppearance(COARSE_MM, moved=False))


def regnet_stages(passes: int) -> tuple[Stage, ...]:
    """Return KS-RegNet's passes. Away from a heart only its broad motion is kept, and the first pass finds that."""
    again = IfAppearanceDiffers((FitAppearance(COARSE_MM), RunRegNet()), (refine_heart,))
    last = IfAppearanceDiffers((FitAppearance(COARSE_MM, explore=False),))
    return (RunRegNet(), again, *[refine_heart] * (passes - 2), last)


def spline_stages(start: StartCorrection, coarse_steps: int, fine_steps: int) -> tuple[Stage, ...]:
    """Return the fit that follows KS-RegNet. The held-out lines join it only for the fine steps."""
    return (
        start,
        FitSplines(COARSE_MM, coarse_steps),
        IfAppearanceDiffers(
            (
                FitAppearance(COARSE_MM),
                FitSplines(COARSE_MM, coarse_steps // 2),
                FitAppearance(COARSE_MM, explore=False),
            ),
            (
                FitAppearance(COARSE_MM),
                IfAppearanceDiffers((FitSplines(COARSE_MM, coarse_steps), FitAppearance(COARSE_MM, explore=False))),
            ),
        ),
        admit_held_out_lines,
        PolishSplines(FINE_MM, fine_steps),
        refine_heart,
        smooth_folds,
    )


PAPER = AdaptTemplate(Schedule(120, 40), point_spacing=9)
STAGES: dict[str, tuple[Stage, ...]] = {
    "default": (*START, *regnet_stages(3), *spline_stages(StartCorrection(COARSE_MM, 4, 6e-4, 24), 18, 12)),
    "thorough": (*START, *regnet_stages(4), *spline_stages(StartCorrection(COARSE_MM, 10, 3e-4, 16), 40, 40)),
    "paper": (
        *START,
        RunRegNet(),
        IfAppearanceDiffers((FitAppearance(COARSE_MM),)),
        RunRegNet(2),
        IfAppearanceDiffers((FitAppearance(COARSE_MM, explore=False),)),
        PAPER,
    ),
}
TRACKING_PASSES = {"default": 3, "thorough": 4, "paper": 3}  # of KS-RegNet, on each calibration frame


def check_preset(name: str) -> str:
    """Return the name, or refuse it if no preset has it."""
    if name not in PRESETS:
        raise InputError(f"There is no preset {name}. Choose from {', '.join(PRESETS)}.")
    return name
