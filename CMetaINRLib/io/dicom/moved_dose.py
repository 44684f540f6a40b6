"""Writing a moved dose as an RTDOSE."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.tag import Tag

from ...errors import InputError
from ...volume import Volume
from .exported import LONGEST_NAME, Export, decimals, fitted, image_plane
from .files import read_headers, reading_dicom

SERIES_NUMBER = 9004
LARGEST_STORED = 2**31 - 1  # some importers take 32 bits as signed
# What the values mean stays as it was.
KEPT = ("DoseUnits", "DoseType", "DoseSummationType", "ReferencedRTPlanSequence", "TissueHeterogeneityCorrection")


def dose_header(path: Path, volume: Volume) -> Dataset:
    """Return the header of the RTDOSE that `volume` was read from, or refuse any other volume."""
    facts = volume.identity.dicom or {}
    if facts.get("SOPClassUID") != uid.RTDoseStorage:
        raise InputError(f"Only a dose can be written as DICOM, and {path} is no RTDOSE. Write NRRD or NIfTI.")
    with reading_dicom(path):
        return next(each for each in read_headers(path) if each.get("SOPInstanceUID", "") == facts["slices"][0][0])


def moved_dose(dose: Volume, original: Dataset, export: Export) -> Dataset:
    """Return a dose with the units, kind and plan of the `original`."""
    grid, values = dose.grid, dose.array
    if np.linalg.det(grid.axes) > 0:  # in DICOM the frames rise along row x column
        origin = grid.points([grid.shape[0] - 1, 0, 0])
        grid, values = replace(grid, origin=origin, axes=grid.axes * [[-1], [1], [1]]), values[::-1]
    signed = original.get("DoseType") == "ERROR"
    if not (np.isfinite(values).all() and (signed or values.min() >= 0)):
        raise InputError("An RTDOSE cannot hold negative values or NaN. Fill it with 0.")
    dataset = export.new_rt_series(uid.RTDoseStorage, "RTDOSE", SERIES_NUMBER, "moved dose")
    dataset.update({Tag(keyword): original[keyword] for keyword in KEPT if keyword in original})
    dataset.SpatialTransformOfDose = "NON_RIGID"
    dataset.DoseComment = fitted(dataset.SeriesDescription, LONGEST_NAME)
    dataset.ImagePositionPatient = decimals(grid.origin)
    dataset.update(image_plane(grid))
    dataset.NumberOfFrames, dataset.Rows, dataset.Columns = grid.shape
    dataset.FrameIncrementPointer = Tag("GridFrameOffsetVector")
    dataset.GridFrameOffsetVector = decimals(grid.spacing[0] * np.arange(grid.shape[0]))
    dataset.DoseGridScaling = f"{1.001 * (float(abs(values).max()) or 1) / LARGEST_STORED:.6e}"
    dataset.SamplesPerPixel, dataset.PhotometricInterpretation = 1, "MONOCHROME2"
    dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit, dataset.PixelRepresentation = 32, 32, 31, int(signed)
    dataset.PixelData = np.round(values.astype(float) / float(dataset.DoseGridScaling)).astype("<i4").tobytes()
    return dataset
