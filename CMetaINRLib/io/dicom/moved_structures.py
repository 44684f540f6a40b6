"""Writing the moved contours as an RTSTRUCT."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydicom import Dataset, uid

from ...contours import Contours, Structure, distinct
from ..masks import Mask
from .exported import LONGEST_NAME, LONGEST_TEXT, PRODUCT, Export, fitted, item
from .polygons import outlines

SERIES_NUMBER = 9003
STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"
Series = dict[str, Any]  # "SOPClassUID", "SeriesInstanceUID" and "slices", as `Identity.dicom` has them


def _names(contours: Contours) -> list[str]:
    """Return names that fit, and that still differ."""
    names = [fitted(structure.name, LONGEST_NAME) for structure in contours.structures]
    return distinct([name if names.count(name) == 1 else fitted(name, LONGEST_NAME - 8) for name in names])


def _image(series: Series, index: int) -> Dataset:
    instance, frame = series["slices"][index]
    frames = {"ReferencedFrameNumber": frame} if frame else {}
    return item(ReferencedSOPClassUID=series["SOPClassUID"], ReferencedSOPInstanceUID=instance, **frames)


def _outline(points: np.ndarray, image: Dataset) -> Dataset:
    outline = item(
        ContourImageSequence=[image], ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=len(points)
    )
    # As bytes, which `save` writes no differently from numbers, and for which pydicom makes no object of each.
    text = "\\".join(map("{:.4f}".format, points.ravel().tolist()))
    outline.add_new("ContourData", "OB", (text + " " * (len(text) % 2)).encode())
    return outline


def _outlines(contours: Contours, structure: Structure, series: Series) -> list[Dataset]:
    mask = Mask.cropped(contours.mask(structure))
    return [
        _outline(
            contours.grid.points(mask.start + np.insert(polygon, 0, index, 1)), _image(series, mask.start[0] + index)
        )
        for index, plane in enumerate(mask.voxels)
        for polygon in outlines(plane)
    ]


def structure_set(contours: Contours, doubts: Sequence[str], series: Series, export: Export) -> Dataset:
    """Return an unapproved structure set on the `series` whose slices are those of the contours' grid.

    Args:
        doubts: the description of each structure, or empty text.
    """
    dataset = export.new_rt_series(uid.RTStructureSetStorage, "RTSTRUCT", SERIES_NUMBER, "moved contours")
    dataset.StructureSetLabel, dataset.StructureSetName = "ESTIMATED", export.caution
    dataset.StructureSetDescription = f"{export.caution}: the prior's contours moved by {PRODUCT}. Review before use."
    dataset.StructureSetDate, dataset.StructureSetTime = dataset.SeriesDate, dataset.SeriesTime
    dataset.ApprovalStatus = "UNAPPROVED"
    images = [_image(series, index) for index in range(contours.grid.shape[0])]
    study = item(
        ReferencedSOPClassUID=STUDY_CLASS,
        ReferencedSOPInstanceUID=dataset.StudyInstanceUID,
        RTReferencedSeriesSequence=[item(SeriesInstanceUID=series["SeriesInstanceUID"], ContourImageSequence=images)],
    )
    dataset.ReferencedFrameOfReferenceSequence = [
        item(FrameOfReferenceUID=export.frame, RTReferencedStudySequence=[study])
    ]
    dataset.StructureSetROISequence, dataset.ROIContourSequence, dataset.RTROIObservationsSequence = [], [], []
    for number, (structure, name, doubt) in enumerate(
        zip(contours.structures, _names(contours), doubts, strict=True), 1
    ):
        dataset.StructureSetROISequence.append(
            item(
                ROINumber=number,
                ReferencedFrameOfReferenceUID=export.frame,
                ROIName=name,
                ROIDescription=fitted(doubt, LONGEST_TEXT),
                ROIGenerationAlgorithm="AUTOMATIC",
            )
        )
        drawn = item(ReferencedROINumber=number, ROIDisplayColor=[round(255 * part) for part in structure.colour])
        if polygons := _outlines(contours, structure, series):
            drawn.ContourSequence = polygons
        dataset.ROIContourSequence.append(drawn)
        term = re.sub("[^A-Z0-9_]", "_", structure.interpreted_type.upper())[:16]  # all that a code string may hold
        dataset.RTROIObservationsSequence.append(
            item(ObservationNumber=number, ReferencedROINumber=number, RTROIInterpretedType=term, ROIInterpreter="")
        )
    return dataset
