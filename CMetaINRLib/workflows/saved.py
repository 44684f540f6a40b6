"""A saved result that may leave its folder."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..contours import Contours
from ..errors import InputError
from ..identity import ANONYMOUS, Identity
from ..io.contours import read_label_map
from ..io.guard import REPORT, Origin
from ..io.images import read_field, read_volume
from ..io.locks import locked
from ..io.results import read_identities, read_report
from ..verdict import Verdict
from ..volume import Field, Volume


@dataclass(frozen=True)
class Saved:
    """These are the parts of one result.

    Attributes:
        warped, contours: None unless they were asked for.
        prior, scan: whose they are; anonymous unless that was asked for.
    """

    origin: Origin
    report: dict[str, Any]
    field: Field
    inverse: Field
    warped: Volume | None
    contours: Contours | None
    prior: Identity
    scan: Identity

    @property
    def positioned(self) -> bool:
        """Whether the scan said where it lies."""
        return self.report.get("positioned", True)

    @property
    def caution(self) -> str:
        """These are the words that every file made from this result carries."""
        start = "SIMULATED, estimated" if self.report.get("simulated") else "Estimated"
        return f"{start}{'' if self.positioned else ' at an ASSUMED POSITION'}, for research only"

    @property
    def assumptions(self) -> list[str]:
        """These are the sentences on what the readers of its inputs had to assume."""
        return self.report.get("assumptions", [])

    def description(self, subject: str) -> str:
        """Return the text for the header of a file, which may be passed on by itself."""
        return " ".join([f"{self.caution}: {subject}.", *self.assumptions])


def open_result(folder: Path, reviewed: bool, images: bool = False, identities: bool = False) -> Saved:
    """Read a result at one moment, so that no other run can replace part of it meanwhile.

    Args:
        reviewed: a person has checked a result whose verdict is `review`.
        images: read the warped prior and the moved contours too.
        identities: read whose it is, which only the user who made it may.
    """
    with locked(folder):
        report = _usable_report(folder, reviewed)
        labels = folder / "labels.nrrd"
        field, inverse = read_field(folder / "displacement.nrrd"), read_field(folder / "inverse.nrrd")
        warped = read_volume(folder / "warped.nrrd") if images else None
        contours = read_label_map(labels) if images and labels.exists() else None
        digest = hashlib.sha256(field.vectors.data)
        for path in filter(Path.exists, (folder / REPORT, labels)):
            digest.update(path.read_bytes())
        owners = read_identities(folder) if identities else (ANONYMOUS, ANONYMOUS)
    return Saved(Origin(folder, digest.hexdigest()[:16]), report, field, inverse, warped, contours, *owners)


def _usable_report(folder: Path, reviewed: bool) -> dict[str, Any]:
    report = read_report(folder)
    if "frames" in report:
        raise InputError(
            f"{folder} holds a tracked series, whose fields are in frames/. "
            "For a whole result of one frame, run `cmetainr estimate --frame N`."
        )
    if report.get("verdict") not in (Verdict.ACCEPTED, Verdict.REVIEW):
        raise InputError(f"The result in {folder} was rejected, so it cannot be used. Its report.html says why.")
    if report["verdict"] == Verdict.REVIEW and not reviewed:
        raise InputError(f"The result in {folder} needs review. Check its report.html, then add --reviewed.")
    return report
