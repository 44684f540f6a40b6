"""Whether to believe a result."""

from collections.abc import Iterable
from enum import StrEnum


class Verdict(StrEnum):
    """These run from best to worst."""

    ACCEPTED = "accepted"
    REVIEW = "review"
    REJECTED = "rejected"

    @classmethod
    def worst(cls, verdicts: Iterable["Verdict"]) -> "Verdict":
        """Return the least favourable of some verdicts; `ACCEPTED` of none."""
        return max(verdicts, key=list(cls).index, default=cls.ACCEPTED)
