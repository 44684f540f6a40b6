"""Moving another volume, or points, with a saved result."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..errors import InputError, about
from ..grid import Grid, mapped
from ..io.guard import Guard
from ..io.images import NIFTI, has_suffix, read_volume, write_volume
from ..io.landmarks import Landmarks, read_landmarks
from ..io.staging import staged_file
from ..io.tables import write_csv
from ..io.transforms import frames_registered
from ..memory import require_memory
from ..volume import Volume
from .frames_of_reference import require_onboard_frame, sides
from .jobs import File
from .point_maps import Motion, values_at
from .saved import Saved, open_result

DESTINATIONS = ("onboard", "prior")
Listener = Callable[[list[str]], object]


def _check(to: str, output: Path, suffixes: tuple[str, ...]) -> None:
    if to not in DESTINATIONS:
        raise InputError(f"Nothing can be moved to '{to}'. Choose from {', '.join(DESTINATIONS)}.")
    if not has_suffix(output, suffixes):
        raise InputError(f"The output {output} must end in {' or '.join(suffixes)}. Rename it.")


def _read(saved: Saved, path: File, series: int | str | None, option: str) -> Volume:
    image = read_volume(path, series, allow_blank=True, option=option)
    if (patient := saved.prior.patient_id or saved.scan.patient_id) and image.identity.patient_id not in (
        None,
        patient,
    ):
        raise InputError(f"{path} is of another patient than the result. Give this patient's volume.")
    return image


def apply_to_volume(
    result_dir: File,
    volume: File,
    to: str,
    output: File,
    fill: float = 0.0,
    nearest: bool = False,
    reference: File | None = None,
    series: int | str | None = None,
    reviewed: bool = False,
    *,
    reference_series: int | str | None = None,
    initial_transform: File | None = None,
    onboard_reference: File | None = None,
    on_assumptions: Listener | None = None,
) -> float:
    """Resample a volume onto the other anatomy, and return the share of the output's voxels that got `fill`.

    Values are interpolated, not scaled by the change of volume. An RTDOSE can be written as one, in a .dcm file.

    Args:
        to: "onboard" for a volume on the prior anatomy, such as a CT; "prior" for an on-board one, such as a dose.
        fill: the value where either the scan or the volume has no data.
        nearest: take the nearest voxel, as labels need.
        reference: an image whose grid the output takes. By default it has the field's extent, and the scan's voxels.
        series, reference_series: which volume of each, if it holds several.
        initial_transform: a rigid ITK transform from the anatomy that the volume starts on to the volume; or a DICOM
            Spatial Registration of the volume, or of the reference, to its anatomy.
        onboard_reference: DICOM of the on-board session, for its frame of reference if the scan stated none.
        on_assumptions: called with the sentences on what the result and this call assumed.
    """
    output = Path(output)
    _check(to, output, (".nrrd", ".mha", *NIFTI, ".dcm"))
    if abs(fill) > np.finfo(np.float32).max or (reference_series and not reference):
        raise InputError("--fill must be finite, and --reference-series needs --reference.")
    saved = open_result(Path(result_dir), reviewed, identities=True)
    (start, end), moving = sides(saved, to, onboard_reference), _read(saved, volume, series, "series")
    like = _read(saved, reference, reference_series, "reference_series") if reference else None

    own_frame, like_frame = (each.identity.frame_of_reference if each else None for each in (moving, like))
    related = frames_registered(initial_transform) if initial_transform else set()
    of_reference = like_frame in related - {end.frame} and not start.is_foreign(own_frame)
    to_volume = start.map_to(volume, own_frame, None if of_reference else initial_transform)
    to_grid = end.map_to(reference or "", like_frame, initial_transform if of_reference else None)

    grid, write_dose = like.grid if like else _default_grid(saved, to), None
    if has_suffix(output, (".dcm",)):
        grid = grid if like else grid.upright()
        write_dose = _dose_writer(saved, Path(volume), moving, like_frame or end.frame, to)
    guard = Guard(output.parent, [volume, reference, initial_transform], saved.origin)
    guard.displaced([output.name])
    motion = Motion(saved.field, saved.inverse)
    pull = motion.to_prior if to == "onboard" else motion.to_onboard
    moved, filled = _resampled(
        moving, grid.moved(np.linalg.inv(to_grid)), lambda points: mapped(to_volume, pull(points)), fill, nearest
    )
    if filled == 1:
        raise InputError(f"{volume} lies wholly outside the field. Check --to, and that it is this patient's volume.")
    with staged_file(guard, output.name) as path:
        if write_dose:
            write_dose(Volume(moved, grid), path)
        else:
            write_volume(Volume(moved, grid), path, saved.description(f"moved to {to}"))
    if on_assumptions:
        own = about("The volume", moving.assumptions) + about("The reference", like.assumptions if like else ())
        on_assumptions(saved.assumptions + own)
    return filled


def _default_grid(saved: Saved, to: str) -> Grid:
    scan, reach = saved.field.grid, saved.inverse.grid
    return scan if to == "onboard" else reach.resized(np.round(reach.extent / scan.spacing_along(reach.axes)).clip(1))


def _resampled(
    moving: Volume, grid: Grid, pull: Callable[[np.ndarray], np.ndarray], fill: float, nearest: bool
) -> tuple[np.ndarray, float]:
    """Return the values at the points to which `pull` takes a grid's, and the share of those that got `fill`."""
    require_memory(16 * np.prod(grid.shape, dtype=float), "The moved volume", "Give a coarser --reference.")
    moved, filled = np.full(grid.shape, fill, moving.array.dtype), 0
    plane = np.moveaxis(np.indices((1, *grid.shape[1:]))[:, 0], 0, -1)
    for index in range(grid.shape[0]):
        points = pull(grid.points(plane + np.array([index, 0, 0])))
        inside = moving.grid.contains(points)
        moved[index][inside] = values_at(moving.array, moving.grid, points[inside], 0 if nearest else 1)
        filled += int((~inside).sum())
    return moved, filled / moved.size


def _dose_writer(
    saved: Saved, source: Path, dose: Volume, frame: str | None, to: str
) -> Callable[[Volume, Path], None]:
    """Check that a dose can be written in the `frame` of reference, and return the function that does so."""
    from ..io.dicom.exported import Export, save
    from ..io.dicom.files import tolerating_invalid_values
    from ..io.dicom.moved_dose import dose_header, moved_dose

    original = dose_header(source, dose)
    if to == "prior" and not frame:
        raise InputError("The prior's frame of reference is unknown. Give the DICOM planning image as --reference.")
    export = Export(
        dose.identity.dicom or {}, "dose", require_onboard_frame(saved, frame), saved.caution, saved.assumptions
    )

    @tolerating_invalid_values()
    def write(moved: Volume, path: Path) -> None:
        save(moved_dose(moved, original, export), path)

    return write


def apply_to_points(
    result_dir: File,
    points: File,
    to: str,
    output: File,
    reviewed: bool = False,
    *,
    initial_transform: File | None = None,
    onboard_reference: File | None = None,
    on_assumptions: Listener | None = None,
) -> Landmarks:
    """Move the points of a file to the anatomy `to`, and write them as CSV in LPS mm.

    A point that the scan did not see is NaN in the return value, and has empty coordinates in the file.
    The other arguments are those of `apply_to_volume`.
    """
    output = Path(output)
    _check(to, output, (".csv",))
    saved = open_result(Path(result_dir), reviewed, identities=bool(initial_transform or onboard_reference))
    (names, positions), motion = read_landmarks(points), Motion(saved.field, saved.inverse)
    to_points = sides(saved, to, onboard_reference)[0].map_to(points, None, initial_transform)
    positions = mapped(np.linalg.inv(to_points), positions)
    moved = motion.to_onboard(positions) if to == "onboard" else motion.to_prior(positions)
    rows = [
        (name, None, None, None, "Outside the field")
        if np.isnan(point).any()
        else (name, *point.round(3), saved.caution)
        for name, point in zip(names, moved, strict=True)
    ]
    with staged_file(Guard(output.parent, [points], saved.origin), output.name) as path:
        write_csv(path, ("name", "l", "p", "s", "note"), rows)
    if on_assumptions:
        on_assumptions(saved.assumptions)
    return Landmarks(names, moved)
