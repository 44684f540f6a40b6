"""An independent check against landmarks or contours that someone placed on the on-board anatomy."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..contours import Contours
from ..errors import InputError, flag
from ..io.landmarks import Landmarks
from ..measures.agreement import compare_masks
from ..physics.labels import LabelSampler
from ..physics.warping import Warp, vectors_at
from ..result import Check, Result, StructureReport
from ..verdict import Verdict

# AAPM TG-132 gives ranges; these are their lenient ends.
LEAST_DICE, MOST_SURFACE_MM = 0.8, 3.0
Judged = TypeVar("Judged", Result, StructureReport)


def check_landmarks(result: Result, in_prior: Landmarks, on_board: Landmarks) -> list[Check]:
    """The target error of each pair, against the largest side of a voxel. Points pair by name, or else in order."""
    if len(in_prior.names) != len(on_board.names):
        raise InputError(
            f"There are {len(in_prior.names)} prior and {len(on_board.names)} on-board landmarks. Give pairs."
        )
    if not (inside := result.field.grid.contains(on_board.points)).all():
        raise InputError(
            f"The on-board landmark {on_board.names[inside.argmin()]} lies outside the scan. Check LPS and RAS."
        )
    by_name = len(set(in_prior.names)) == len(in_prior.names) and set(in_prior.names) == set(on_board.names)
    wanted = in_prior.points[[in_prior.names.index(name) for name in on_board.names]] if by_name else in_prior.points
    errors = np.linalg.norm(on_board.points + vectors_at(result.field, on_board.points) - wanted, axis=1).tolist()
    limit = float(result.field.grid.spacing.max())
    return [
        Check(
            name, "Target error (mm)", round(error, 2), f"at most {limit:.2g}, the largest voxel side", error <= limit
        )
        for name, error in zip(on_board.names, errors, strict=True)
    ]


def check_contours(result: Result, drawn: Contours) -> list[Check]:
    """Dice and mean surface distance of each moved structure that has a drawn one of the same name."""
    moved, checks = result.contours, []
    ours = {structure.name: structure for structure in moved.structures} if moved else {}
    if moved is None or not any(structure.name in ours for structure in drawn.structures):
        raise InputError(
            f"No on-board contour has the name of a contour of the prior. Give {flag('labels')}, and match the names."
        )
    at = Warp(drawn.grid, moved.grid).at_rest
    drawn = replace(drawn, layers=np.stack([LabelSampler(layer)(at) for layer in drawn.layers]), grid=moved.grid)
    for structure in (each for each in drawn.structures if each.name in ours):
        dice, distance, *_ = compare_masks(moved.mask(ours[structure.name]), drawn.mask(structure), moved.grid.spacing)
        shown = None if np.isnan(distance) else round(distance, 2)
        checks += [
            Check(structure.name, "Dice", round(dice, 3), "at least 0.8 to 0.9", dice >= LEAST_DICE),
            Check(structure.name, "Mean surface distance (mm)", shown, "at most 2 to 3", distance <= MOST_SURFACE_MM),
        ]
    return checks


def with_checks(result: Result, checks: list[Check]) -> Result:
    """The result with these checks. One that fails calls for review, of the whole and of a structure of its name."""
    failed = {check.subject for check in checks if not check.passed}
    reason = "The independent check is outside its TG-132 tolerance."

    def lowered(judged: Judged) -> Judged:
        return replace(
            judged, verdict=Verdict.worst([judged.verdict, Verdict.REVIEW]), reasons=[reason, *judged.reasons]
        )

    structures = [lowered(each) if each.name in failed else each for each in result.structures]
    return replace(lowered(result) if failed else result, structures=structures, checks=tuple(checks))
