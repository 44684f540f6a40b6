"""The pixels of a DICOM volume."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import Dataset, uid

from ...errors import InputError
from ...volume import Volume
from ..image_file import require_room
from ..images import quiet_itk
from .files import reading_dicom
from .stacks import Frame, choose_stack, is_slice, place_of

ITK_SYNTAXES = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)


def _has_decoder(syntax: uid.UID) -> bool:
    try:
        return pydicom.pixels.get_decoder(syntax).is_available
    except NotImplementedError:
        return False


def _pixels(header: Dataset, frames: list[Frame]) -> Iterator[np.ndarray]:
    """The real-world values of some frames of one file."""
    path = Path(str(header.filename))
    with reading_dicom(path):
        if header.get("SamplesPerPixel", 1) != 1:
            raise InputError(f"{path} holds colours, not intensities. Give the original grey-scale image.")
        syntax = header.file_meta.get("TransferSyntaxUID")
        if is_slice(header) and (syntax is None or syntax in ITK_SYNTAXES):
            with quiet_itk():  # pydicom needs plug-ins for the JPEG kinds that archives use; ITK has them, and rescales
                image = sitk.ReadImage(str(path), sitk.sitkFloat32, "GDCMImageIO")
            yield sitk.GetArrayFromImage(image)[0]
            return
        if syntax and not _has_decoder(syntax):
            raise InputError(
                f"{path} is compressed as {syntax.name}, which is not supported here. "
                "Export it uncompressed, or as one file per slice in JPEG, JPEG-LS or JPEG 2000."
            )
        stored = pydicom.dcmread(path, force=True).pixel_array.reshape(-1, header.Rows, header.Columns)
        for frame in frames:
            slope = float(frame.get("DoseGridScaling") or frame.get("RescaleSlope", 1))
            yield stored[frame.index] * slope + float(frame.get("RescaleIntercept", 0))


def read_series(path: Path, series: int | str | None, option: str) -> Volume:
    """Read the volume that `choose_stack` takes."""
    stack = choose_stack(path, series, option)
    grid, identity = place_of(path, stack)
    require_room(path, grid.shape[::-1])
    by_file: dict[int, list[int]] = defaultdict(list)
    for index, frame in enumerate(stack.frames):
        by_file[id(frame.header)].append(index)
    array = np.empty(grid.shape, np.float32)
    with reading_dicom(path):
        for indices in by_file.values():
            frames = [stack.frames[index] for index in indices]
            array[indices] = list(_pixels(frames[0].header, frames))
    return Volume(array, grid, identity)
