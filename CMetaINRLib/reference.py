"""A reference scan, with the prior registered to it."""

import hashlib
from dataclasses import dataclass

from .verdict import Verdict
from .volume import Field, Volume


@dataclass(frozen=True, eq=False)
class Reference:
    """This is what `prepare_reference` makes once, for any number of scans from the same sequence.

    Attributes:
        image: the anatomy as the on-board sequence shows it, in true coordinates.
        field: reference point + vector = prior point, on a coarse grid.
        verdict, reasons: on that field. No result that rests on it has a better verdict.
        differences: sentences on how the image's appearance differed from the prior's.
        prior_digest: a hash of the prior, which the field leads to.
    """

    image: Volume
    field: Field
    verdict: Verdict
    reasons: list[str]
    differences: list[str]
    prior_digest: str


def placed_digest(prior: Volume) -> str:
    """Return a hash of a prior's values and of where they lie, to a hundredth of a millimetre."""
    digest = hashlib.sha256(prior.array.data)
    digest.update((100 * prior.grid.corners).round().astype("<i8").tobytes())
    return digest.hexdigest()
