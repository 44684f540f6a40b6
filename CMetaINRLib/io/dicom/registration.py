"""Writing a Deformable Spatial Registration."""

import numpy as np
from pydicom import Dataset, uid

from ...grid import Grid
from ...volume import Field
from ..images import resample
from .exported import Export, code, decimals, item

SERIES_NUMBER = 9002


def upright_grid(grid: Grid) -> Grid:
    """A grid along L, P and S that covers `grid`. If that lies along them already, the voxels are the same.

    DICOM cannot store a left-handed grid, and importers differ on oblique ones.
    """
    spacing = grid.spacing_along(np.eye(3))
    low, high = grid.corners.min(0), grid.corners.max(0)
    counts = np.ceil((high - low) / spacing - 1e-3).astype(int)
    return Grid(tuple(counts[::-1].tolist()), spacing[::-1], (low + high - (counts - 1) * spacing) / 2)


def _images(export: Export) -> list[Dataset]:
    kind = export.owner["SOPClassUID"]
    return [item(ReferencedSOPClassUID=kind, ReferencedSOPInstanceUID=name) for name in export.owner["instances"]]


def registration(field: Field, export: Export, prior_frame: str) -> Dataset:
    """Return the registration to the export's owner. As in ITK, on-board point + vector = prior point.

    Outside the scan the vectors are NaN, which means undefined.
    """
    grid = upright_grid(field.grid)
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
