"""The contours that leave with an export: none that was rejected, and none that is doubted without a mark."""

from dataclasses import dataclass, replace
from typing import Any

from ..contours import Contours, distinct
from ..verdict import Verdict

MARK = "REVIEW "  # it comes first, since planning systems cut long names short


@dataclass(frozen=True)
class Judgement:
    """This is what is known against one structure. `reviewed` says that a person has checked it since."""

    verdict: Verdict = Verdict.ACCEPTED
    reasons: str = ""
    reviewed: bool = False

    @property
    def is_open(self) -> bool:
        """Whether a doubt remains."""
        return self.verdict != Verdict.ACCEPTED and not self.reviewed

    def doubted(self, reason: str) -> "Judgement":
        """Return this with a new doubt, which nobody has reviewed."""
        return Judgement(Verdict.REVIEW, f"{self.reasons} {reason}".strip())


@dataclass(frozen=True)
class Outgoing:
    """These are contours under their own names, with a judgement for each, and sentences on those that stay behind."""

    contours: Contours
    judgements: list[Judgement]
    withheld: list[str]

    @classmethod
    def of(cls, contours: Contours, report: dict[str, Any], reviewed: bool) -> "Outgoing":
        """Judge a result's contours by its report, and erase the rejected ones."""
        entries = report.get("structures", [])
        by_name = dict(zip(distinct([each["name"] for each in entries]), entries, strict=True))
        contours = contours.with_distinct_names()
        layers, kept, judgements, withheld = contours.layers, [], [], []
        for structure in contours.structures:
            entry = by_name.get(structure.name, {"verdict": report["verdict"]})
            judgement = Judgement(Verdict(entry["verdict"]), " ".join(entry.get("reasons", [])), reviewed)
            if judgement.verdict == Verdict.REJECTED:
                if layers is contours.layers:  # the result's own labels stay whole
                    layers = layers.copy()
                layers[structure.layer][contours.mask(structure)] = 0
                withheld.append(f"{structure.name} was rejected, and is not exported. {judgement.reasons}".strip())
            else:
                kept.append(structure)
                judgements.append(judgement)
        return cls(replace(contours, layers=layers, structures=tuple(kept)), judgements, withheld)

    @property
    def marked(self) -> Contours:
        """These are the contours under the names that they are exported with."""
        pairs = zip(self.contours.structures, self.judgements, strict=True)
        return self.contours.named([MARK * judgement.is_open + structure.name for structure, judgement in pairs])

    @property
    def notes(self) -> list[str]:
        """These sentences name each structure that is withheld, marked, or passed by a reviewer."""
        notes = [*self.withheld]
        for structure, judgement in zip(self.contours.structures, self.judgements, strict=True):
            if judgement.is_open:
                notes.append(
                    f"{structure.name} needs review, and is named '{MARK}{structure.name}'. {judgement.reasons}"
                )
            elif judgement.reasons:
                notes.append(f"{structure.name} was reviewed. {judgement.reasons}")
        return [note.strip() for note in notes]
