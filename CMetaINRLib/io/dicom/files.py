"""Finding and opening DICOM files."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pydicom
from pydicom import Dataset, uid
from pydicom.filereader import read_file_meta_info

from ...errors import InputError
from ..images import is_dicom
from ..reading import reading


@contextmanager
def tolerating_invalid_values() -> Iterator[None]:
    """Silence pydicom's warnings on the invalid dates and UIDs that clinical files are full of."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pydicom")
        yield


@contextmanager
def reading_dicom(path: Path) -> Iterator[None]:
    """As `reading`, and quietly."""
    with reading(path, "DICOM"), tolerating_invalid_values():
        yield


def read_header(path: Path) -> Dataset:
    """All but the pixels. Old files lack the preamble, so none is demanded."""
    with reading_dicom(path):
        header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
        if "SOPClassUID" not in header and "DirectoryRecordSequence" not in header:
            raise ValueError("it has no SOP class")
    return header


def is_image_class(sop_class: str) -> bool:
    """Whether objects of this class are images. A dose, a plan and a structure set are not."""
    return "Image Storage" in uid.UID(sop_class).name


def read_headers(path: Path, wanted: Callable[[str], bool] = is_image_class) -> list[Dataset]:
    """Read the headers of a file, or of a folder and its subfolders. Files that are not DICOM are passed over.

    Args:
        wanted: whether a class matters. In a folder, a broken file of any other class is passed over too.
    """
    if not path.is_dir():
        return [read_header(path)]
    files = sorted(path.rglob("*"))
    headers = readable_headers(files, wanted) or readable_headers(files, bool)  # if all are broken, say how
    if not headers:
        raise InputError(f"{path} holds no DICOM files. Name the folder of the series, or an image file.")
    return headers


def readable_headers(files: list[Path], wanted: Callable[[str], bool]) -> list[Dataset]:
    """Read the headers of those files that are DICOM. Only one that may be of a `wanted` class must be whole."""
    headers = []
    for file in filter(_is_dicom_file, files):
        try:
            headers.append(read_header(file))
        except InputError:
            if (stated := _stated_class(file)) is None or wanted(stated):
                raise
    return headers


def _stated_class(file: Path) -> str | None:
    with suppress(InputError), reading_dicom(file):
        meta = read_file_meta_info(file)
        if "TransferSyntaxUID" in meta:  # it follows the class, which is then whole
            return str(meta.MediaStorageSOPClassUID)
    return None


def _is_dicom_file(path: Path) -> bool:
    """Hidden files are left out, since macOS copies a twin of each file to other systems' disks."""
    return path.is_file() and not path.name.startswith(".") and is_dicom(path)
