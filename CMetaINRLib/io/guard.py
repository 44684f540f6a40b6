"""What a write may displace. The files of a result or of an export belong together, and inputs stay in place."""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from ..errors import InputError, flag

REPORT, README = "report.json", "README.txt"  # the files that mark a result and an export as whole
CALIBRATION, REFERENCE = "calibration.safetensors", "reference.safetensors"
FORWARD, BACKWARD = "on-board point + vector = prior point", "prior point + vector = on-board point"
README_START = f"Direction: {FORWARD}"
VOLUMES = ("warped", "onboard", "jacobian", "disagreement", "support")
RESULT_FILES = (
    *(f"{name}.nrrd" for name in ("displacement", "inverse", "labels", *VOLUMES)),
    *("structures.csv", "identity.json", "frames", "targets.csv", CALIBRATION, REFERENCE),
    *("report.html", REPORT),
)
TRANSFORMS = (
    *(f"{name}{suffix}" for name in ("displacement", "inverse") for suffix in (".nrrd", ".nii.gz", ".h5")),
    "registration.dcm",
)
EXPORT_FILES = (
    *TRANSFORMS,
    *("warped", "warped.nrrd", "warped.nii.gz", "structures.dcm", README),
    *("labels.seg.nrrd", "labels.nii.gz", "labels_layer*.nii.gz", "labels.csv"),
)


@dataclass(frozen=True)
class Origin:
    """This is the result that some files are made from. `digest` tells it from any other, and its export states it."""

    folder: Path
    digest: str


@dataclass(frozen=True)
class Guard:
    """This decides on one write into `folder`, given the files that it was made from.

    `option` is the name under which the user chose the place.
    """

    folder: Path
    inputs: Collection[Path | str | None] = ()
    origin: Origin | None = None
    option: str = "output"

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"{cause}. Name another {flag(self.option)}.")

    def displaced(self, written: Collection[str]) -> list[Path]:
        """Return what must leave the folder if these names are written, or refuse the write."""
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file, so nothing can be written into it. Name a folder.")
        self._spare_results(written)
        patterns = self._outdated(written)
        present = sorted(self.folder.iterdir()) if self.folder.is_dir() else []
        named = [self.folder / name for name in written if (self.folder / name).exists()]
        leaving = [*dict.fromkeys(named + [each for each in present if _any_match([each.name], patterns)])]
        for given in (Path(each) for each in self.inputs if each and Path(each).exists()):
            holders = [given, *given.resolve().parents]
            if any(path.exists() and path.samefile(holder) for path in leaving for holder in holders):
                raise self._refusal(f"The output would replace the input {given}")
        return leaving

    def _spare_results(self, written: Collection[str]) -> None:
        folder = self.folder.resolve()
        if folder.name == "frames" and _holds_result(folder.parent):
            raise self._refusal(f"The output would replace part of the result in {folder.parent}")
        if REPORT in written or not _holds_result(folder):
            return
        if self.origin and not folder.samefile(self.origin.folder):
            raise self._refusal(f"{self.folder} holds another result, whose report is not about this")
        if _any_match(written, [*RESULT_FILES, README]):
            raise self._refusal(f"The output would replace part of the result in {self.folder}")

    def _outdated(self, written: Collection[str]) -> tuple[str, ...]:
        """Return the patterns of files that would mislead beside the new ones."""
        readme = _export_readme(self.folder)
        if REPORT in written:
            return RESULT_FILES + (EXPORT_FILES if readme else TRANSFORMS if _holds_result(self.folder) else ())
        other_export = readme and not (self.origin and self.origin.digest in readme)
        return EXPORT_FILES if other_export and _any_match(written, EXPORT_FILES) else ()


def _any_match(names: Iterable[str], patterns: Collection[str]) -> bool:
    return any(fnmatch(name, pattern) for name in names for pattern in patterns)


def _holds_result(folder: Path) -> bool:
    with suppress(OSError, ValueError, TypeError):
        return "format_version" in json.loads((folder / REPORT).read_bytes())
    return False


def _export_readme(folder: Path) -> str:
    """Return the text of the folder's README if an export wrote it, and else none."""
    with suppress(OSError, ValueError):
        if (text := (folder / README).read_text(encoding="utf-8")).startswith(README_START):
            return text
    return ""
