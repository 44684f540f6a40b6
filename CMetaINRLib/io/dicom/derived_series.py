"""Writing the warped prior as an MR series."""

import copy

import numpy as np
from pydicom import Dataset, uid

from ...volume import Volume
from .exported import PRODUCT, Export, code, decimals, image_plane, new_uid

SERIES_NUMBER = 9001
LARGEST_STORED = 2**16 - 1
LEAST_RANGE = 255  # below this, rounding to whole numbers would show


def _stored(values: np.ndarray) -> tuple[np.ndarray, float]:
    """16-bit pixels and their slope, which is 1 if it can be, since many viewers ignore it in an MR."""
    values = np.abs(values) if np.iscomplexobj(values) else np.maximum(values, 0)  # interpolation undershoots
    peak = float(values.max())
    slope = 1.0 if LEAST_RANGE <= peak <= LARGEST_STORED or peak == 0 else float(f"{peak / 60000:.6g}")
    return np.round(values / slope).astype("<u2"), slope


def derived_series(volume: Volume, export: Export) -> list[Dataset]:
    """One image for each slice."""
    grid, (pixels, slope) = volume.grid, _stored(volume.array)
    common = export.new_series(uid.MRImageStorage, "MR", SERIES_NUMBER, "warped prior")
    common.ContentDate, common.ContentTime = common.SeriesDate, common.SeriesTime
    common.ImageType = ["DERIVED", "SECONDARY", "OTHER"]
    common.DerivationDescription = (
        f"{export.caution}: the prior warped by {PRODUCT}. Not an image of the on-board anatomy."
    )
    common.DerivationCodeSequence = [code("113085", "Spatial resampling")]
    common.PatientPosition = export.inherited("PatientPosition")
    # The image was computed, so it has no sequence or timing of its own: research mode.
    common.ScanningSequence, common.SequenceVariant = "RM", "NONE"
    common.ScanOptions = common.MRAcquisitionType = ""
    common.RepetitionTime = common.EchoTime = common.EchoTrainLength = None
    common.update(image_plane(grid))
    if slope != 1:
        common.RescaleSlope, common.RescaleIntercept, common.RescaleType = f"{slope:.6g}", 0, "US"
    images = []
    for index, plane in enumerate(pixels):
        image = copy.deepcopy(common)
        image.SOPInstanceUID, image.InstanceNumber = new_uid(), index + 1
        image.ImagePositionPatient = decimals(grid.points([index, 0, 0]))
        image.set_pixel_data(plane, "MONOCHROME2", 16, generate_instance_uid=False)
        images.append(image)
    return images
