"""Volumes and fields in NRRD, NIfTI and MetaImage. SimpleITK's axes run in the opposite order to ours."""

import locale
import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..arguments import checks_arguments
from ..errors import InputError
from ..grid import Grid
from ..volume import Field, Volume
from .image_file import DISPLACEMENT_INTENT, INTENT, NOTES, SKEW, ImageFile, require_room, skew
from .reading import choose, reading

NRRD, NIFTI, METAIMAGE = (".nrrd", ".nhdr"), (".nii", ".nii.gz"), (".mha", ".mhd")
IMAGES = NRRD + NIFTI + METAIMAGE

if sys.platform == "win32":  # SimpleITK hands paths on as UTF-8, which Windows would take for its local code page
    locale.setlocale(locale.LC_CTYPE, ".UTF-8")


def has_suffix(path: Path, suffixes: tuple[str, ...]) -> bool:
    """Whether the name ends in one of these, in any case."""
    return path.name.lower().endswith(suffixes)


def is_dicom(path: Path) -> bool:
    """Whether this is a folder or a DICOM file, whose name may be anything."""
    if not path.is_file():
        return path.is_dir()
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM" or has_suffix(path, (".dcm", ".ima"))


def grid_of(image: sitk.Image | sitk.ImageFileReader) -> Grid:
    """The grid of an image's first three axes. A two-dimensional image is one slice, 1 mm thick."""
    rank = image.GetDimension()
    kept = min(rank, 3)
    direction = np.eye(3)
    direction[:kept, :kept] = np.reshape(image.GetDirection(), (rank, rank))[:kept, :kept]
    shape, spacing = ((*values, 1)[2::-1] for values in (image.GetSize(), image.GetSpacing()))
    return Grid(shape, np.array(spacing, float), np.array((*image.GetOrigin(), 0.0)[:3]), direction.T[::-1].copy())


def to_image(array: np.ndarray, grid: Grid) -> sitk.Image:
    """(slices, rows, columns) or (slices, rows, columns, components) as an ITK image."""
    image = sitk.GetImageFromArray(array, isVector=array.ndim == 4)
    image.SetSpacing(grid.spacing[::-1].tolist())
    image.SetOrigin(grid.origin.tolist())
    image.SetDirection(grid.axes[::-1].T.ravel().tolist())
    return image


def resample(volume: Volume | Field, grid: Grid, fill: float = 0.0) -> np.ndarray:
    """A real volume or a field, interpolated linearly at the voxels of `grid`, with `fill` outside it."""
    image = to_image(volume.vectors if isinstance(volume, Field) else volume.array, volume.grid)
    return sitk.GetArrayFromImage(
        sitk.Resample(image, to_image(np.zeros(grid.shape, np.uint8), grid), defaultPixelValue=fill)
    )


@contextmanager
def quiet_itk() -> Iterator[None]:
    """ITK's C libraries print their complaints as well as raising them, which would bury our one line."""
    with ExitStack() as undo:
        # Two threads that swapped the stream at once could leave it muted. A windowed program may have none.
        if threading.current_thread() is threading.main_thread():
            with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
                original = os.dup(2)
                undo.callback(os.close, original)
                undo.callback(os.dup2, original, 2)
                os.dup2(nowhere.fileno(), 2)
        yield


@contextmanager
def itk_writing(path: Path | str) -> Iterator[None]:
    """Report ITK's failure to write as Python would."""
    try:
        with quiet_itk():
            yield
    except RuntimeError as error:
        raise OSError(
            f"{Path(path).name} cannot be written. Check its suffix, the folder and the free disk space."
        ) from error
    # ITK says nothing if the disk fills during a file's last block. Then one more byte does not fit either.
    with Path(path).open("ab", buffering=0) as file:
        size = file.tell()
        file.write(b"\0")
        file.truncate(size)


def read_image_file(path: Path) -> ImageFile:
    """Read everything in an NRRD, NIfTI or MetaImage file, and check its geometry, size and values."""
    with reading(path, "an image"), quiet_itk():
        if not has_suffix(path, IMAGES):
            raise InputError(f"{path} is not an image of a known type. Give NRRD, NIfTI, MetaImage or DICOM.")
        if has_suffix(path, NIFTI):
            from .nifti import read_nifti

            file = read_nifti(path)
        else:
            file = _read_with_itk(path)
    _check_values(path, file.stack)
    if not (np.isfinite(file.grid.corners).all() and skew(file.grid.axes) < SKEW):
        raise InputError(f"{path} has axes that are not at right angles. Resample it onto a regular grid.")
    return file if skew(file.grid.axes) < 1e-5 else replace(file, grid=file.grid.squared())


def _read_with_itk(path: Path) -> ImageFile:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO("NrrdImageIO" if has_suffix(path, NRRD) else "MetaImageIO")  # ITK knows only lower-case suffixes
    reader.ReadImageInformation()
    grid, components = grid_of(reader), reader.GetNumberOfComponents()
    require_room(path, [*reader.GetSize(), *[components] * (components > 1)])
    values = sitk.GetArrayFromImage(reader.Execute())
    values = np.moveaxis(values, -1, 0) if values.ndim > reader.GetDimension() else values
    keys = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    return ImageFile(values.reshape(-1, *grid.shape), grid, keys)


def _check_values(path: Path, values: np.ndarray) -> None:
    if values.dtype.kind not in "iufc":
        raise InputError(f"{path} holds colours, not intensities. Give the original grey-scale image.")
    if values.dtype.kind in "fc" and not np.isfinite(values).all():
        raise InputError(f"{path} holds NaN or infinite values. Replace them, or export the image again.")


def _checked(path: Path, volume: Volume, allow_blank: bool) -> Volume:
    array = np.ascontiguousarray(volume.array, np.complex64 if np.iscomplexobj(volume.array) else np.float32)
    if not allow_blank and (array == array.flat[0]).all():
        raise InputError(f"{path} is blank: every voxel is {array.flat[0]:g}. Give an image of the anatomy.")
    return replace(volume, array=array)


def _phase_names(count: int) -> list[str]:
    return [f"phase {number}" for number in range(1, count + 1)]


def list_volumes(path: Path | str) -> list[str]:
    """A description of each volume that `read_volume` can take from here; the first is series 1."""
    path = Path(path)
    if is_dicom(path):
        from .dicom.stacks import find_stacks

        return [stack.description for stack in find_stacks(path)]
    return _phase_names(len(read_image_file(path).stack))


@checks_arguments
def read_volume(
    path: Path | str, series: int | str | None = None, allow_blank: bool = False, *, option: str = "series"
) -> Volume:
    """An image file, a DICOM folder or a DICOM file.

    Args:
        series: if there are several series, phases or echoes, a number in `list_volumes`, counted from 1.
        allow_blank: accept an image of one value throughout, such as a mask may be.
        option: the name of `series` in a message.
    """
    path = Path(path)
    if is_dicom(path):
        from .dicom.series import read_series

        volume = read_series(path, series, option)
        _check_values(path, volume.array)
    else:
        file = read_image_file(path)
        index = choose(path, _phase_names(len(file.stack)), series, option)
        volume = Volume(file.stack[index], file.grid, assumptions=file.assumptions)
    return _checked(path, volume, allow_blank)


def read_phases(path: Path | str) -> list[Volume]:
    """Every volume of a three- or four-dimensional image file."""
    file = read_image_file(Path(path))
    return [_checked(Path(path), Volume(array, file.grid), allow_blank=False) for array in file.stack]


@checks_arguments
def read_field(path: Path | str) -> Field:
    """A displacement field in LPS mm, as ITK would read it."""
    path = Path(path)
    file = read_image_file(path)
    if len(file.stack) != 3 or np.iscomplexobj(file.stack):
        raise InputError(f"{path} is not a displacement field. Give an image with three components per voxel.")
    if file.assumptions:
        raise InputError(f"{path} leaves its place in doubt. {file.assumptions[0]} Save it as NRRD if that is right.")
    vectors = np.ascontiguousarray(np.moveaxis(file.stack, 0, -1), np.float32)
    if has_suffix(path, NIFTI) and file.keys[INTENT] == DISPLACEMENT_INTENT:
        vectors = vectors * np.array([-1, -1, 1], np.float32)  # stored as RAS
    return Field(vectors, file.grid)


def write_image(
    array: np.ndarray, grid: Grid, path: Path | str, keys: Mapping[str, str] | None = None, compress: bool = False
) -> None:
    """Write an array, as `to_image` takes it, in the format that the suffix names. NRRD keeps `keys`."""
    image = to_image(array, grid)
    for key, value in (keys or {}).items():
        image.SetMetaData(key, value)
    if keys and NOTES in keys and not has_suffix(Path(path), NRRD):  # the other headers hold no more
        image.SetMetaData(NOTES, keys[NOTES].encode()[:79].decode(errors="ignore"))
    with itk_writing(path):
        sitk.WriteImage(image, str(path), compress, 1)


def write_volume(volume: Volume, path: Path | str, description: str = "") -> None:
    """Write in the format that the suffix names."""
    write_image(volume.array, volume.grid, path, {NOTES: description} if description else None)


def write_field(field: Field, path: Path | str, description: str = "") -> None:
    """Write a file that Slicer and ITK take as a transform, in the format that the suffix names, uncompressed."""
    if has_suffix(Path(path), NIFTI):
        from .nifti import write_nifti_field

        write_nifti_field(field, Path(path), description)
    else:
        notes = {NOTES: description} if description else {}
        write_image(field.vectors, field.grid, path, {INTENT: DISPLACEMENT_INTENT, **notes})
