"""The coordinate system and the unit that a list of points states."""

import re
from typing import NamedTuple

import numpy as np

from ..errors import InputError

SYSTEMS = {"lps": "LPS", "dicom": "LPS", "itk": "LPS", "1": "LPS", "ras": "RAS", "0": "RAS"}  # .fcsv numbers them
TO_LPS = {"LPS": (1, 1, 1), "RAS": (-1, -1, 1)}
UNITS = {
    "mm|millimet(?:re|er)s?": 1.0,
    "cm|centimet(?:re|er)s?": 10.0,
    "(?-i:m)|met(?:re|er)s?": 1000.0,  # a capital M is more likely a patient's sex
    "[uµμ]m|microns?|micromet(?:re|er)s?": 0.001,
}
ANY_UNIT = "|".join([*UNITS, "voxels?|pixels?|px|inch(?:es)?"])
ANY_SYSTEM = "[LR][AP][SI]|IJK|IEC"
QUALIFIER = re.compile(rf"({ANY_SYSTEM})|({'|'.join(UNITS)})(?![a-z])", re.IGNORECASE)
HEADING = re.compile(rf"[xyzlpsra](?:[\W_]*(?:in )?(?:{QUALIFIER.pattern}))*[)\]]?", re.IGNORECASE)
# In a sentence, a unit that follows a number is that number's.
CAPTION_UNIT = re.compile(rf"(?:\bin |\bunits?\W*|[(\[])({ANY_UNIT})\b|(?<![\d\w])(?<!\d )(mm|cm)\b", re.IGNORECASE)
CAPTION_SYSTEM = re.compile(rf"\b({ANY_SYSTEM}|(?i:lps|ras))\b|CoordinateSystem = (\d)")


class Conventions(NamedTuple):
    """These are what a file has stated so far. `place` names the file, or its line, in a message."""

    place: str
    system: str | None = None
    millimetres: float | None = None

    @property
    def to_lps_mm(self) -> np.ndarray:
        """These (3,) factors turn the file's coordinates into ours."""
        return np.multiply(TO_LPS[self.system or "LPS"], self.millimetres or 1.0)

    def with_system(self, text: str) -> "Conventions":
        """Add the name of a coordinate system; empty text states none."""
        if not text:
            return self
        if not (system := SYSTEMS.get(text.lower().removesuffix("+"))):
            raise InputError(f"{self.place} gives points in the coordinate system '{text}'. Give them in LPS or RAS.")
        if self.system not in (None, system):
            raise InputError(f"{self.place} states both LPS and RAS. Keep the one that is true.")
        return self._replace(system=system)

    def with_unit(self, text: str) -> "Conventions":
        """Add the name of a unit; empty text states none."""
        if not text:
            return self
        size = next((size for names, size in UNITS.items() if re.fullmatch(names, text, re.IGNORECASE)), None)
        if size is None:
            raise InputError(f"{self.place} gives points in the unit '{text}'. Give them in mm, cm or m.")
        if self.millimetres not in (None, size):
            raise InputError(f"{self.place} states two units, of which one is '{text}'. Keep the one that is true.")
        return self._replace(millimetres=size)

    def with_heading(self, heading: str) -> "Conventions":
        """Add all that follows the letter in a coordinate's heading, such as "x (RAS, cm)"."""
        for system, unit in QUALIFIER.findall(heading[1:]):
            self = self.with_system(system).with_unit(unit)
        return self

    def with_caption(self, caption: str) -> "Conventions":
        """Add whatever a title or a remark states."""
        for groups in CAPTION_SYSTEM.findall(caption):
            self = self.with_system("".join(groups))
        for groups in CAPTION_UNIT.findall(caption):
            self = self.with_unit("".join(groups))
        return self
