"""Writing a Deformable Spatial Registration."""

import numpy as np
from pydicom import Dataset, uid

from ...volume import Field
from ..images import resample
from .exported import Export, code, decimals, item

SERIES_NUMBER = 9002


def _images(export: Export) -> list[Dataset]:
    kind = export.owner["SOPClassUID"]
    return [item(ReferencedSOPClassUID=kind, ReferencedSOPInstanceUID=name) for name in export.owner["instances"]]


def registration(field: Field, export: Export, prior_frame: str) -> Dataset:
    """Return the registration to the export's owner. As in ITK, on-board point + vector = prior point.

    Outside the scan the vectors are NaN, which means undefined.
    """
    grid = field.grid.upright()  # DICOM cannot store a left-handed grid, and importers differ on oblique ones
    lattice = item(
        ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
        ImagePositionPatient=decimals(grid.origin),
        GridDimensions=list(grid.shape[::-1]),
        GridResolution=grid.spacing[::-1].tolist(),
        VectorGridData=resample(field, grid, np.nan).astype("<f4").tobytes(),
    )
    dataset = export.new_series(uid.DeformableSpatialRegistrationStorage, "REG", SERIES_NUMBER, "registration")
    dataset.ContentDate, dataset.ContentTime = dataset.SeriesDate, dataset.SeriesTime
    dataset.ContentLabel, dataset.ContentCreatorName = "ESTIMATED", ""
    dataset.ContentDescription = f"{export.caution}: on-board to prior"
    dataset.DeformableRegistrationSequence = [
        item(
            SourceFrameOfReferenceUID=prior_frame,
            ReferencedImageSequence=_images(export),
            RegistrationTypeCodeSequence=[code("125024", "Image Content-based Alignment")],
            DeformableRegistrationGridSequence=[lattice],
        )
    ]
    dataset.ReferencedSeriesSequence = [
        item(SeriesInstanceUID=export.owner["SeriesInstanceUID"], ReferencedInstanceSequence=_images(export))
    ]
    return dataset
