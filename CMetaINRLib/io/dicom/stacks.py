"""Sorting DICOM images into volumes by their headers: a file for each slice, or enhanced multi-frame files."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset, uid

from ...errors import InputError
from ...grid import Grid, dimensions
from ...identity import Identity
from ..image_file import SKEW, skew
from ..reading import Damage, choose
from .files import is_image_class, read_headers, readable_headers, reading_dicom
from .source import identity_of

ANATOMY = (uid.MRImageStorage, uid.EnhancedMRImageStorage, uid.CTImageStorage, uid.EnhancedCTImageStorage)
# Frames that differ in any of these belong to different volumes. Each has the words that describe it.
DISTINCTIONS = {
    "EchoTime": "echo time {} ms",
    "EffectiveEchoTime": "echo time {} ms",
    "EchoNumbers": "echo {}",
    "TemporalPositionIdentifier": "time point {}",
    "TemporalPositionIndex": "time point {}",
    "DiffusionBValue": "b = {}",
    "ImageType": "{}",
    "FrameType": "{}",
    "ComplexImageComponent": "{}",
    "StackID": "stack {}",
}
# What orders the frames at one position. Trigger times vary from slice to slice, so only their rank is used.
TIMES = ("TriggerTime", "NominalCardiacTriggerDelayTime", "AcquisitionNumber", "InstanceNumber")
# BitsAllocated follows the rest in a file, so with it none of them was cut short.
GEOMETRY = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "Rows", "Columns", "BitsAllocated")
SAME_POSITION_MM = 0.01


@dataclass(frozen=True, eq=False)
class Frame:
    """One slice of a file. `groups` are the datasets that describe it, the most specific first."""

    header: Dataset
    index: int
    groups: list[Dataset]
    position: np.ndarray
    axes: np.ndarray
    pixel: np.ndarray

    def get(self, keyword: str, default: Any = None) -> Any:
        """An attribute of this slice."""
        return _lookup(self.groups, keyword, default)

    @property
    def height(self) -> float:
        """Mm along the slice's normal."""
        return float(self.position @ self.axes[0])


@dataclass(frozen=True)
class Stack:
    """These are the slices of one volume, from the lowest up; or none, and the `fault` for which they are unusable."""

    frames: list[Frame]
    description: str
    fault: InputError | None = None


def _lookup(groups: list[Dataset], keyword: str, default: Any = None) -> Any:
    return next((value for group in groups if (value := group.get(keyword)) not in (None, "")), default)


def _macros(groups: Dataset) -> list[Dataset]:
    return [element.value[0] for element in groups if element.VR == "SQ" and element.value and not element.is_private]


def _class_of(header: Dataset) -> str:
    return str(header.file_meta.get("MediaStorageSOPClassUID", header.get("SOPClassUID", "")))


def _frame_count(header: Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def is_slice(header: Dataset) -> bool:
    """Whether a file is one image of a series."""
    return _frame_count(header) == 1 and is_image_class(_class_of(header))


def _frames(header: Dataset) -> Iterator[Frame]:
    shared = [macro for groups in header.get("SharedFunctionalGroupsSequence", []) for macro in _macros(groups)]
    offsets = np.atleast_1d(header.get("GridFrameOffsetVector") or 0)  # the planes of a dose
    own = [_macros(groups) for groups in header.get("PerFrameFunctionalGroupsSequence", [])] or [[]] * len(offsets)
    if any(_lookup([*own[0], *shared, header], keyword) is None for keyword in GEOMETRY):
        if _class_of(header) in (*ANATOMY, uid.RTDoseStorage):
            raise InputError(f"{header.filename} does not say where its slice lies. Export the series again.")
        return
    if len(own) != _frame_count(header) or "MOSAIC" in header.get("ImageType", ""):
        raise InputError(f"{header.filename} holds several slices without their positions. Convert it to NIfTI first.")
    for index, macros in enumerate(own):
        groups = [*macros, *shared, header]
        across, down = np.reshape(np.asarray_chkfinite(_lookup(groups, "ImageOrientationPatient"), float), (2, 3))
        axes = np.array([np.cross(across, down), down, across])
        if skew(axes) > SKEW:
            raise Damage("its axes are not unit vectors at right angles")
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        position = np.asarray_chkfinite(_lookup(groups, "ImagePositionPatient"), float)
        lift = offsets[index] - offsets[0] if len(offsets) > 1 else 0
        pixel = np.asarray_chkfinite(_lookup(groups, "PixelSpacing"), float).reshape(2)
        yield Frame(header, index, groups, position + lift * axes[0], axes, pixel)


def _headers(path: Path) -> list[Dataset]:
    """Return those of a folder or file. One slice of an image stands for its series."""
    headers = read_headers(path)
    if path.is_dir() or not is_slice(headers[0]):
        return headers
    series = headers[0].get("SeriesInstanceUID")
    beside = readable_headers(sorted(path.parent.iterdir()), is_image_class)
    return headers + [each for each in beside if each.get("SeriesInstanceUID") == series or _is_fragment(each)]


def _is_fragment(header: Dataset) -> bool:
    """Whether this is an image that ends too early for its series to be known, so that it may belong to any."""
    return is_image_class(_class_of(header)) and "BitsAllocated" not in header


def _all_frames(path: Path) -> tuple[list[Frame], list[Stack]]:
    """Return the frames of the sound series, and a stack for each other one. Doses count only if there is no image."""
    headers = _headers(path)
    frames: dict[tuple, Frame] = {}
    faulty: dict[str, Stack] = {}
    for images in (True, False):
        for header in (each for each in headers if is_image_class(_class_of(each)) == images):
            try:
                with reading_dicom(Path(str(header.filename))):
                    for frame in _frames(header):  # a copy of a file counts once
                        frames[header.get("SOPInstanceUID", header.filename), frame.index, frame.height] = frame
            except InputError as fault:
                if _is_fragment(header):
                    raise
                faulty[str(header.get("SeriesInstanceUID"))] = Stack([], f"{_title(header)}, unusable", fault)
        if frames or faulty:
            sound = [frame for frame in frames.values() if str(frame.get("SeriesInstanceUID")) not in faulty]
            return sound, [faulty[series] for series in sorted(faulty)]
    raise InputError(f"{path} holds DICOM ({headers[0].get('Modality')}) but no image. Name the image series.")


def _title(header: Dataset) -> str:
    return f"series {header.get('SeriesNumber', '?')} '{header.get('SeriesDescription', '')}'".removesuffix(" ''")


def _kinds(frames: list[Frame]) -> dict[tuple, list[Frame]]:
    """Frames by series, distinctions, orientation and size."""
    kinds: dict[tuple, list[Frame]] = defaultdict(list)
    orientations: list[np.ndarray] = []
    for frame in frames:
        known = (index for index, axes in enumerate(orientations) if np.abs(axes - frame.axes).max() < 1e-3)
        orientation = next(known, len(orientations))
        orientations += [frame.axes] * (orientation == len(orientations))
        words = tuple(text.format(_as_words(frame.get(keyword))) for keyword, text in DISTINCTIONS.items())
        size = (frame.get("Rows"), frame.get("Columns"), *frame.pixel.round(3))
        kinds[str(frame.get("SeriesInstanceUID")), words, orientation, size].append(frame)
    return kinds


def _as_words(value: Any) -> str:
    return "/".join(map(str, value)) if isinstance(value, pydicom.multival.MultiValue) else str(value)


def _phases(frames: list[Frame]) -> list[list[Frame]]:
    """The nth phase is the nth frame in time at each position. None can be told if the counts differ."""
    frames = sorted(frames, key=lambda frame: frame.height)
    starts = np.flatnonzero(np.diff([frame.height for frame in frames], prepend=-np.inf) > SAME_POSITION_MM).tolist()
    positions = [
        sorted(frames[start:stop], key=lambda frame: [*(float(frame.get(time, 0)) for time in TIMES), frame.index])
        for start, stop in zip(starts, [*starts[1:], None], strict=True)
    ]
    if len({len(position) for position in positions}) > 1:
        return [frames]  # `_grid` refuses it, if it is the one chosen
    return [list(phase) for phase in zip(*positions, strict=True)]


def find_stacks(path: Path) -> list[Stack]:
    """Each volume in a folder or file, in an order that does not depend on the names of the files."""

    def place(kind: tuple[tuple, list[Frame]]) -> tuple:
        (series, *_), frames = kind
        first = min((int(frame.get("InstanceNumber", 0)), frame.index) for frame in frames)
        return int(frames[0].get("SeriesNumber", 0)), series, first

    stacks = []
    with reading_dicom(path):
        sound, faulty = _all_frames(path)
        kinds = _kinds(sound)
        for (series, words, *_), frames in sorted(kinds.items(), key=place):
            siblings = [other for uid_, other, *_ in kinds if uid_ == series]
            own = [word for index, word in enumerate(words) if any(other[index] != word for other in siblings)]
            phases = _phases(frames)
            for number, phase in enumerate(phases, 1):
                timing = [f"phase {number} of {len(phases)}"] * (len(phases) > 1)
                size = dimensions([phase[0].get("Columns"), phase[0].get("Rows"), len(phase)])
                stacks.append(Stack(phase, ", ".join([_title(phase[0].header), *own, *timing, size])))
    return stacks + faulty


def _grid(path: Path, frames: list[Frame]) -> Grid:
    first, heights = frames[0], np.array([frame.height for frame in frames])
    gaps = np.diff(heights)
    depth = gaps.mean() if len(gaps) else float(first.get("SliceThickness") or 1)
    spacing = np.array([depth, *first.pixel])
    grid = Grid((len(frames), first.get("Rows"), first.get("Columns")), spacing, first.position, first.axes)
    if len(gaps) and gaps.min() <= SAME_POSITION_MM:
        raise InputError(f"{path} holds more phases of some slices than of others. Export the whole series again.")
    if not (spacing > 0).all():
        raise Damage("its voxels have no size")
    errors = np.abs(grid.indices([frame.position for frame in frames]) - np.outer(range(len(frames)), [1, 0, 0]))
    if errors[:, 0].max() > 0.05:
        raise InputError(
            f"{path} has slices from {gaps.min():.3g} to {gaps.max():.3g} mm apart, so some are missing or uneven. "
            "Export the whole series again, or resample it."
        )
    if errors.max() > 0.25:
        raise InputError(f"{path} has slices that are shifted sideways against each other. Resample the series.")
    return grid


def place_of(path: Path, stack: Stack) -> tuple[Grid, Identity]:
    """Return where a stack lies and whose it is, without reading its pixels."""
    if stack.fault:
        raise stack.fault
    with reading_dicom(path):
        grid = _grid(path, stack.frames)
        slices = [(each.header, each.index + 1 if _frame_count(each.header) > 1 else None) for each in stack.frames]
        return grid, identity_of(stack.frames[0].get, grid, slices)


def choose_stack(path: Path, series: int | str | None, option: str) -> Stack:
    """Return the stack that `series` numbers among `find_stacks`."""
    stacks = find_stacks(path)
    return stacks[choose(path, [stack.description for stack in stacks], series, option)]
