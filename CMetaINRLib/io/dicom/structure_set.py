"""Reading RTSTRUCT."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement

from ...contours import PALETTE, Contours, Structure
from ...errors import InputError
from ...grid import Grid
from ...volume import Volume
from ..masks import layered, mask_on
from ..reading import Damage
from .files import read_headers, reading_dicom
from .planes import Solid, solid_of
from .polygons import area

FARTHEST_START_MM, FARTHEST_END_MM = 300.0, 1500.0  # of a structure, beyond the image
OTHER_FRAME = "drawn in another frame of reference than the image"


class _LeftOut(Exception):
    """A structure cannot be used. The message completes the words "Left out, as"."""


def read_structure_set(path: Path, image: Volume) -> Contours:
    """Fill each structure on its own planes, and return them all on the grid of `image`, extended as needed.

    The assumptions name each structure that is left out, and each that is filled between its planes.
    """
    with reading_dicom(path):
        dataset = _only_structure_set(path)
        drawings = {item.get("ReferencedROINumber"): item for item in dataset.ROIContourSequence}
        observations = dataset.get("RTROIObservationsSequence", [])
        types = {item.get("ReferencedROINumber"): item.get("RTROIInterpretedType") for item in observations}
        structures: list[Structure] = []
        masks, sparse, left_out = [], [], defaultdict(list)
        for item in dataset.StructureSetROISequence:
            number = item.get("ROINumber")
            name, drawing = str(item.get("ROIName") or f"Structure {number}"), drawings.get(number, Dataset())
            try:
                if image.identity.frame_of_reference not in (None, item.get("ReferencedFrameOfReferenceUID")):
                    raise _LeftOut(OTHER_FRAME)
                solid = _solid(drawing, image.grid)
            except _LeftOut as cause:
                left_out[str(cause)].append(name)
                continue
            masks.append(mask_on(image.grid, solid.shares))
            colour = _colour(drawing) or PALETTE[len(structures) % len(PALETTE)]
            structures.append(Structure(name, 0, 0, colour, str(types.get(number) or "")))
            sparse += [name] * solid.sparse
    assumptions = [f"Left out, as {cause}: {', '.join(names)}." for cause, names in left_out.items()]
    if OTHER_FRAME in left_out and not masks:
        raise InputError(f"{path} was {OTHER_FRAME}. Give the image's own contours.")
    if not masks:
        raise InputError(" ".join([f"{path} holds no closed outlines that can be used.", *assumptions, "Give others."]))
    if sparse:
        assumptions.append(f"Filled between planes that lie further apart than the slices: {', '.join(sparse)}.")
    return replace(layered(masks, structures, image.grid), assumptions=tuple(assumptions))


def _only_structure_set(path: Path) -> Dataset:
    headers = read_headers(path, uid.RTStructureSetStorage.__eq__)
    found = [header for header in headers if header.get("SOPClassUID") == uid.RTStructureSetStorage]
    if len(found) != 1:
        raise InputError(f"{path} holds {len(found)} RTSTRUCT files. Name one, or give a label map or .seg.nrrd.")
    _check_whole(found[0])
    return found[0]


def _solid(drawing: Dataset, image: Grid) -> Solid:
    parts = drawing.get("ContourSequence") or []
    kinds = [str(part.get("ContourGeometricType")) for part in parts]
    try:
        closed = [_points(part) for part, kind in zip(parts, kinds, strict=True) if kind.startswith("CLOSED")]
    except ValueError as error:
        raise _LeftOut("holding coordinates that are not numbers in threes") from error
    polygons = [each for each in closed if any(area(np.delete(each, axis, 1)) > 1e-6 for axis in range(3))]
    if not polygons:
        raise _LeftOut("points or open lines" if len(closed) < len(parts) else "empty")
    indices = image.indices(np.concatenate(polygons))
    beyond = (np.maximum(-indices, indices - image.shape) * image.spacing).max(1)
    if beyond.min() > FARTHEST_START_MM or beyond.max() > FARTHEST_END_MM:  # the grid would have to grow that far
        raise _LeftOut("far outside the image")
    if (solid := solid_of(polygons, image, "CLOSEDPLANAR_XOR" in kinds)) is None:
        raise _LeftOut("not drawn on parallel planes")
    return solid


def _points(part: Dataset) -> np.ndarray:
    """Return (points, 3) from the raw text, since pydicom would take ten times as long to make an object of each."""
    text = (getattr(part.get_item("ContourData"), "value", None) or b"").strip(b"\0 ")
    return np.asarray_chkfinite(text.split(b"\\") if text else [], float).reshape(-1, 3)


def _colour(drawing: Dataset) -> tuple[float, float, float] | None:
    try:
        red, green, blue = np.clip(np.array(drawing.get("ROIDisplayColor"), int) / 255, 0, 1).tolist()
    except (TypeError, ValueError):
        return None
    return red, green, blue


def listed_names(path: Path) -> list[str]:
    """The structures' names, if `path` holds structure sets and nothing else."""
    with reading_dicom(path):
        headers = read_headers(path)
        if any(header.get("SOPClassUID") != uid.RTStructureSetStorage for header in headers):
            return []
        for header in headers:
            _check_whole(header)
        return [str(item.get("ROIName", "")) for header in headers for item in header.StructureSetROISequence]


def _check_whole(dataset: Dataset) -> None:
    """Pydicom gives what it found before the end of a short file, which would lose slices or whole structures."""
    raws = [dataset.get_item(keyword) for keyword in ("ROIContourSequence", "RTROIObservationsSequence")]
    if raws[0] is None or any(isinstance(raw, RawDataElement) and len(raw.value or b"") < raw.length for raw in raws):
        raise Damage("its structures are incomplete")
