"""Contours as label maps, with Slicer's segmentation keys for names, colours and layers."""

import itertools
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..arguments import checks_arguments
from ..contours import PALETTE, Contours, Structure
from ..errors import InputError
from ..grid import Grid
from ..volume import Volume
from .image_file import NOTES, ImageFile
from .images import is_dicom, read_image_file, write_image
from .reading import Damage, reading

MOST_LABELS = 2000
FEW_LABELS = 200  # a file with more values may be an image that was given by mistake
TYPE_TAG = "RTROIInterpretedType"  # of a segment


@checks_arguments
def read_contours(path: Path | str, reference: Volume) -> Contours:
    """A label map, `.seg.nrrd` or RTSTRUCT that was drawn on `reference`. The grid may be another one."""
    path = Path(path)
    if is_dicom(path):
        from .dicom.structure_set import read_structure_set

        contours = read_structure_set(path, reference)
    else:
        contours = read_label_map(path)
    if not _boxes_meet(contours.grid, reference.grid):
        raise InputError(f"{path} lies wholly outside the image. Give the contours that were drawn on that image.")
    return contours


def _boxes_meet(first: Grid, second: Grid) -> bool:
    corners = second.indices(first.corners)
    return bool((corners.max(0) > -0.5).all() and (corners.min(0) < np.array(second.shape) - 0.5).all())


def read_label_map(path: Path | str) -> Contours:
    """A label map or `.seg.nrrd`, on its own grid."""
    path = Path(path)
    file = read_image_file(path)
    layers = _labels(path, file.stack)
    with reading(path, "a segmentation"):
        structures = _segments(file)
    if structures:
        return Contours(layers, file.grid, structures, file.assumptions)
    if len(layers) > 1:
        raise InputError(
            f"{path} holds {len(layers)} volumes and names no segments. Give one label map or a .seg.nrrd."
        )
    contours = Contours.from_label_map(layers[0], file.grid)
    count = len(contours.structures)
    if count > FEW_LABELS and _is_speckled(layers[0], count):
        raise InputError(f"{path} is not a label map: its {count} values form no regions. Give the contours.")
    if count > MOST_LABELS:
        raise InputError(f"{path} has {count} labels, and {MOST_LABELS} are allowed. Keep those that you need.")
    return replace(contours, assumptions=file.assumptions)


def _labels(path: Path, values: np.ndarray) -> np.ndarray:
    """Return the values as unsigned integers. Those that were stored with a scale factor only come close to such."""
    whole = values.dtype.kind in "iu"
    if values.dtype.kind == "f":
        stored, values = values, np.round(values)
        if not (whole := np.array_equal(stored, values)):
            whole = abs(stored - values).max() < 0.25 and len(np.unique(stored)) == len(np.unique(values))
    if not whole or values.min() < 0 or values.max() >= 2**31:
        raise InputError(f"{path} is not a label map: its values are not whole numbers from 0 up. Give the contours.")
    return np.ascontiguousarray(values, np.min_scalar_type(int(values.max())))


def _is_speckled(labels: np.ndarray, count: int) -> bool:
    """Whether many voxels start a new region, by differing from the one before along every axis, as an image's do."""
    starts = labels != 0
    for axis in range(3):
        starts &= np.diff(labels, axis=axis, prepend=labels.dtype.type(0)) != 0
    return bool(starts.sum() > max(3 * count, 0.1 * np.count_nonzero(labels)))


def _segments(file: ImageFile) -> tuple[Structure, ...]:
    by_owner: dict[str, dict[str, str]] = defaultdict(dict)
    for key, text in file.keys.items():
        owner, _, name = key.partition("_")
        by_owner[owner][name] = text
    structures = []
    for index in itertools.count():
        if not (keys := by_owner[f"Segment{index}"]):
            break
        red, green, blue = map(float, keys["Color"].split()) if "Color" in keys else PALETTE[index % len(PALETTE)]
        # Before Slicer 4.11 each segment had a layer to itself, and neither key.
        layer, value = int(keys.get("Layer", index if len(file.stack) > 1 else 0)), int(keys.get("LabelValue", 1))
        if not 0 <= layer < len(file.stack):
            raise Damage(f"segment {index} lies in layer {layer}, which is missing")
        name = keys.get("Name", f"Segment {index + 1}").encode(errors="replace").decode()
        tags = dict(tag.partition(":")[::2] for tag in keys.get("Tags", "").split("|"))
        structures.append(Structure(name, value, layer, (red, green, blue), tags.get(TYPE_TAG, "")))
    return tuple(structures)


def write_contours(contours: Contours, path: Path | str, description: str = "") -> None:
    """Write an NRRD that is both a Slicer segmentation and, with one layer, a plain label map."""
    keys = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    if description:
        keys[NOTES] = description
    for index, structure in enumerate(contours.structures):
        segment = {
            "ID": f"Segment_{index + 1}",
            "Name": structure.name,
            "Color": " ".join(str(float(part)) for part in structure.colour),
            "LabelValue": structure.value,
            "Layer": structure.layer,
            "Extent": " ".join(f"0 {size - 1}" for size in contours.grid.shape[::-1]),
        }
        if structure.interpreted_type:
            segment["Tags"] = f"{TYPE_TAG}:{structure.interpreted_type}|"
        keys |= {f"Segment{index}_{key}": str(value) for key, value in segment.items()}
    layers = contours.layers.astype(np.min_scalar_type(int(contours.layers.max())), copy=False)
    write_image(layers[0] if len(layers) == 1 else np.moveaxis(layers, 0, -1), contours.grid, path, keys, compress=True)


def structure_names(path: Path) -> list[str]:
    """The names in an RTSTRUCT or `.seg.nrrd` file; none for any other image."""
    if not is_dicom(path):
        with reading(path, "a segmentation"):
            return [structure.name for structure in _segments(read_image_file(path))]
    from .dicom.structure_set import listed_names

    return listed_names(path)
