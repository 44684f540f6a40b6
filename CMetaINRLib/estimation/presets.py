"""The arrangements of the method's parts."""

from dataclasses import dataclass

from ..catalogue import PRESETS
from ..errors import InputError
from .adaptation import Schedule


@dataclass(frozen=True)
class Recipe:
    """Attributes:
    passes: of KS-RegNet before the template is adapted. If it is added to, later ones look only at a heart.
    adds_to_reference: the template gives a correction to KS-RegNet's field, instead of imitating it.
    point_spacing: mm between the points at which the template is evaluated.
    coarse_steps, fine_steps: of the spline fit that follows, before and after the held-out lines join.
    """

    passes: int
    adds_to_reference: bool
    schedule: Schedule
    point_spacing: float
    coarse_steps: int = 0
    fine_steps: int = 0


RECIPES = {
    "default": Recipe(3, True, Schedule(0, 4, rate_b=6e-4), 24, coarse_steps=18, fine_steps=12),
    "thorough": Recipe(4, True, Schedule(0, 10), 16, coarse_steps=40, fine_steps=40),
    "paper": Recipe(3, False, Schedule(120, 40), 9),
}


def recipe_of(preset: str | Recipe) -> Recipe:
    """The recipe of a preset's name."""
    if isinstance(preset, Recipe):
        return preset
    if preset not in PRESETS:
        raise InputError(f"There is no preset {preset}. Choose from {', '.join(PRESETS)}.")
    return RECIPES[preset]
