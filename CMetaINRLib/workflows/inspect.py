"""What a file holds, and what would be assumed in using it."""

from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, unused
from ..grid import Grid
from ..io.contours import structure_names
from ..io.guard import REPORT, Guard
from ..io.image_file import DISPLACEMENT_INTENT, INTENT, NOTES, VECTOR_INTENT
from ..io.images import (
    IMAGES,
    NIFTI,
    has_suffix,
    is_dicom,
    list_volumes,
    read_field,
    read_image_file,
    read_volume,
    write_volume,
)
from ..io.kspace import read_scan
from ..io.results import read_report
from ..io.scan_options import AS_STORED, ScanOptions
from ..io.staging import staged_file
from ..io.units import is_stack
from ..physics.coverage import coverage
from ..scan import Scan
from ..volume import Volume

PREVIEW_NOTE = "A preview from cmetainr inspect"
FIELD_INTENTS = (DISPLACEMENT_INTENT, VECTOR_INTENT)
PREVIEW_PIXELS = 512
OVERLAP_POINTS = 24  # along each axis


def inspect_file(
    path: Path | str,
    options: ScanOptions = AS_STORED,
    prior: Grid | None = None,
    series: int | str | None = None,
    preview: Path | str | None = None,
    option: str = "series",
) -> dict[str, Any]:
    """A summary in JSON values. Sizes are in the order x, y, z, and no patient identifier is included.

    Its `kind` is "k-space", "image", "contours", "field", "result", or "volumes" if `series` must choose one.

    Args:
        prior: if given, `overlap` is the share of this file's field of view that lies in the prior's.
        preview: where to save the image, gridded if need be: three planes as .png, or the volume as .nrrd or .nii.gz.
        option: the name of `series` in a message.
    """
    path = Path(path)
    save = _preview_writer(Path(preview), path) if preview else None
    if (path / REPORT).is_file() and not preview:
        report = read_report(path)
        return {"kind": "result", **{key: report.get(key) for key in ("verdict", "simulated", "reasons")}}
    if not (is_dicom(path) or has_suffix(path, IMAGES)):
        scan = read_scan(path, options, allow_unknown_size=True)
        if save:
            from ..physics.reconstruction import reconstruct

            save(reconstruct(scan))
        notes = [] if series is None else [unused(option, "the file is k-space")]
        return _scan_summary(replace(scan, assumptions=(*scan.assumptions, *notes)), prior)
    if not preview and (names := structure_names(path)):
        return {"kind": "contours", "structures": names}
    volumes = list_volumes(path)
    if len(volumes) > 1 and series is None and not preview:
        if not is_dicom(path) and read_image_file(path).keys.get(INTENT) in FIELD_INTENTS and len(volumes) == 3:
            field = read_field(path)
            longest = float(np.linalg.norm(field.vectors, axis=-1).max())
            return {"kind": "field", **_grid_summary(field.grid, prior), "longest_mm": longest}
        return {"kind": "volumes", "volumes": volumes}
    volume = read_volume(path, series, option=option)
    if save:
        save(volume)
    values = np.abs(volume.array) if np.iscomplexobj(volume.array) else volume.array
    return {
        "kind": "image",
        **_grid_summary(volume.grid, prior),
        "complex": np.iscomplexobj(volume.array),
        "range": [float(values.min()), float(values.max())],
        "dicom": volume.identity.dicom is not None,
        "assumptions": [
            *volume.assumptions,
            *options.unused((each.name for each in fields(options)), "the file is an image"),
        ],
    }


def _grid_summary(grid: Grid, prior: Grid | None, positioned: bool = True) -> dict[str, Any]:
    summary: dict[str, Any] = {
        "matrix": list(grid.shape[::-1]),
        "voxel_mm": grid.spacing[::-1].tolist(),
        "field_of_view_mm": grid.extent[::-1].tolist(),
        "centre_mm": grid.centre.tolist() if positioned else None,
        "directions": grid.axes[::-1].tolist() if positioned else None,
        "overlap": None,
    }
    if prior:
        there = grid if positioned else Grid.around(grid.shape, grid.spacing, prior.centre, prior.axes)
        lattice = there.resized([OVERLAP_POINTS] * 3)
        summary["overlap"] = float(prior.contains(lattice.points(np.indices(lattice.shape).reshape(3, -1).T)).mean())
    return summary


def _scan_summary(scan: Scan, prior: Grid | None) -> dict[str, Any]:
    frames = [] if scan.frames is None else np.unique(scan.frames).tolist()
    first = (
        scan
        if scan.frames is None
        else replace(scan, data=scan.data[:1], noise=None, coil_maps=None).select(scan.frames == frames[0])
    )
    stack = is_stack(first.trajectory[..., ::-1])
    per_partition = np.unique(first.trajectory[:, 0, 0], return_counts=True)[1] if stack else [len(first.trajectory)]
    return {
        "kind": "k-space",
        "sampling": ("stack" if scan.grid.shape[0] > 1 else "single slice") if stack else "3D",
        "coils": scan.data.shape[0],
        "readouts": scan.data.shape[1],
        "samples": scan.data.shape[2],
        "spokes": int(max(per_partition)),
        "partitions": len(per_partition),
        "frames": len(frames) or 1,
        "frame_numbers": frames,
        "coverage": coverage(first),
        **_grid_summary(scan.grid, prior, scan.positioned),
        "noise_samples": 0 if scan.noise is None else scan.noise.shape[1],
        "coil_maps": scan.coil_maps is not None,
        "repetition_time_ms": scan.repetition_time and 1000 * scan.repetition_time,
        "simulated": scan.simulated,
        "frame_of_reference": scan.identity.frame_of_reference is not None,
        "assumptions": list(scan.assumptions),
    }


def _preview_writer(preview: Path, source: Path) -> Callable[[Volume], None]:
    """Check a preview's name. A volume must not pass for someone's image, so it replaces only another preview."""
    if not has_suffix(preview, (".png", ".nrrd", *NIFTI)):
        raise InputError(f"The preview {preview} must end in .png, .nrrd or .nii.gz. Rename it.")
    guard, picture = Guard(preview.parent, [source], option="preview"), has_suffix(preview, (".png",))
    guard.displaced([preview.name])
    if preview.exists() and not picture and not _is_preview(preview):
        raise InputError(f"The preview would replace {preview}, which is not a preview. Give it another name.")

    def save(volume: Volume) -> None:
        with staged_file(guard, preview.name) as scratch:
            if picture:
                _save_planes(volume, scratch)
            else:
                write_volume(volume, scratch, PREVIEW_NOTE)

    return save


def _is_preview(path: Path) -> bool:
    try:
        return read_image_file(path).keys.get(NOTES) == PREVIEW_NOTE
    except InputError:
        return False


def _save_planes(volume: Volume, path: Path) -> None:
    """The middle plane across each of the array's axes, side by side and to scale."""
    from PIL import Image

    values, extent = np.abs(volume.array), volume.grid.extent
    white = np.percentile(values, 99.5) or values.max()
    pixels = np.maximum(1, np.round(extent * PREVIEW_PIXELS / extent.max())).astype(int)
    planes = []
    for axis in range(3 if len(values) > 1 else 1):
        grey = np.clip(255 * values.take(values.shape[axis] // 2, axis) / white, 0, 255).astype(np.uint8)
        height, width = np.delete(pixels, axis).tolist()
        planes.append(Image.fromarray(grey[::-1] if axis else grey).resize((width, height)))
    picture, left = Image.new("L", (sum(plane.width for plane in planes), max(plane.height for plane in planes))), 0
    for plane in planes:
        picture.paste(plane, (left, (picture.height - plane.height) // 2))
        left += plane.width
    picture.save(path)
