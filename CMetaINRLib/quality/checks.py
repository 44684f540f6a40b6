"""An independent check against landmarks or contours that someone placed on the on-board anatomy."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..contours import Contours, distinct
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


def _matches(ours: Sequence[str], theirs: Sequence[str]) -> dict[int, int]:
    """Map indices of `theirs` to those of `ours` that have the same name; exactly, or else but for case and spaces."""
    pairs: dict[int, int] = {}
    for key in (str, lambda name: unicodedata.normalize("NFKC", name).strip().casefold()):
        free = {key(name): index for index, name in enumerate(distinct(ours)) if index not in pairs.values()}
        for index, name in enumerate(distinct(theirs)):
            if index not in pairs and key(name) in free:
                pairs[index] = free.pop(key(name))
    return dict(sorted(pairs.items()))


def _unmatched(names: Sequence[str], matched: Collection[int]) -> str:
    return ", ".join(name for index, name in enumerate(names) if index not in matched)


def _partners(in_prior: Sequence[str], on_board: Sequence[str]) -> list[int]:
    """Return each on-board landmark's index in the prior: by name, or in order if no name speaks against that."""
    pairs = _matches(in_prior, on_board)
    if len(pairs) == len(in_prior) == len(on_board):
        return [*pairs.values()]
    if len(in_prior) == len(on_board) and all(theirs == ours for theirs, ours in pairs.items()):
        return [*range(len(on_board))]
    lone = ", ".join(filter(None, [_unmatched(in_prior, pairs.values()), _unmatched(on_board, pairs)]))
    raise InputError(
        f"There are {len(in_prior)} prior and {len(on_board)} on-board landmarks, and these have no partner: {lone}. "
        "Give pairs."
    )


def check_landmarks(result: Result, in_prior: Landmarks, on_board: Landmarks) -> list[Check]:
    """The target error of each pair, against the largest side of a voxel. Points pair by name, or else in order."""
    if not (inside := result.field.grid.contains(on_board.points)).all():
        raise InputError(
            f"The on-board landmark {on_board.names[inside.argmin()]} lies outside the scan. Check LPS and RAS."
        )
    wanted = in_prior.points[_partners(in_prior.names, on_board.names)]
    errors = np.linalg.norm(on_board.points + vectors_at(result.field, on_board.points) - wanted, axis=1).tolist()
    limit = float(result.field.grid.spacing.max())
    return [
        Check(
            name, "Target error (mm)", round(error, 2), f"at most {limit:.2g}, the largest voxel side", error <= limit
        )
        for name, error in zip(on_board.names, errors, strict=True)
    ]


def check_contours(result: Result, drawn: Contours) -> tuple[list[Check], list[str]]:
    """Return Dice and mean surface distance of each structure that was also drawn, and sentences that name the rest."""
    moved, checks = result.contours, []
    ours, theirs = ([each.name for each in contours.structures] if contours else [] for contours in (moved, drawn))
    if moved is None or not (pairs := _matches(ours, theirs)):
        raise InputError(
            f"No on-board contour has the name of a contour of the prior. Give {flag('labels')}, and match the names."
        )
    at = Warp(drawn.grid, moved.grid).at_rest
    drawn = replace(drawn, layers=np.stack([LabelSampler(layer)(at) for layer in drawn.layers]), grid=moved.grid)
    for index, partner in pairs.items():
        structure, mask = moved.structures[partner], drawn.mask(drawn.structures[index])
        dice, distance, *_ = compare_masks(moved.mask(structure), mask, moved.grid.spacing)
        shown = None if np.isnan(distance) else round(distance, 2)
        checks += [
            Check(structure.name, "Dice", round(dice, 3), "at least 0.8 to 0.9", dice >= LEAST_DICE),
            Check(structure.name, "Mean surface distance (mm)", shown, "at most 2 to 3", distance <= MOST_SURFACE_MM),
        ]
    lone = {"prior": _unmatched(ours, pairs.values()), "on-board": _unmatched(theirs, pairs)}
    return checks, [
        f"Not checked, as only the {side} contours name them: {names}." for side, names in lone.items() if names
    ]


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
