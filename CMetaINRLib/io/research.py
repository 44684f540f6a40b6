"""K-space as bare arrays, with no header to say what they are."""

import itertools
from pathlib import Path

import numpy as np

from ..errors import InputError, flag
from ..grid import dimensions
from ..scan import Scan
from .arrays import BART, Variable, find_variable, is_column_major, listing, read_variables
from .readouts import Readouts, assemble, chosen_readouts, require_samples
from .scan_options import AXES, ScanOptions
from .schemes import SCHEME_REMEDY, cartesian_trajectory, computed_trajectory, spoke_numbers
from .spaces import Space, Spaces, with_image_geometry
from .units import ORDER_NOTE, frequency_columns, in_cycles_per_mm, is_stack, reach_in_samples

DATA_NAMES = ("kdata", "rawdata", "rawkspacedata", "kspace", "ksp", "data")
TRAJECTORY_NAMES = ("k", "traj", "trajectory", "ktraj", "coordinates", "coords")
BART_AXES = {1: "samples", 2: "spokes", 3: "coils", 10: "frames"}
ORDER = ("coils", "frames", "spokes", "partitions", "samples")
AXES_REMEDY = f"Name the data's axes in order with {flag('axes')}, from {','.join(AXES)}."


def read_research_scan(path: Path, options: ScanOptions, allow_unknown_size: bool = False) -> Scan:
    """A BART, MATLAB, NumPy or plain HDF5 file. `allow_unknown_size` is as in `read_scan`."""
    notes = options.unused(["echo", "slab", "scan_set", "group"], "the scan is not ISMRMRD")
    options, bart = with_image_geometry(options, notes), path.suffix.lower() in BART
    data_variable, trajectory_variable = _choose_variables(path, options)
    data = data_variable.load()
    if not np.iscomplexobj(data):
        raise InputError(f"{data_variable} in {path} is not complex, so it is not k-space. Choose with {flag('data')}.")
    stored = None if trajectory_variable is None else _columns_last(trajectory_variable, data.shape)
    names = _axis_names(data_variable, stored, options)
    data = data.squeeze()
    notes.append(f"The data is {_anonymous(data_variable, DATA_NAMES)}, with the axes {', '.join(names)}.")
    if trajectory_variable is not None:
        notes.append(f"The trajectory is {_anonymous(trajectory_variable, TRAJECTORY_NAMES)}.")
        notes += [ORDER_NOTE] * (options.trajectory_order is None)
    if stored is not None:
        stored = _arranged(stored, [*(names[axis] for axis in _matching_axes(stored, data.shape, names)), "columns"])
    data = _arranged(data, names)
    if "slices" in names:
        data = np.fft.fftshift(np.fft.fft(np.fft.ifftshift(data, 3), axis=3), 3)

    *counts, samples = data.shape[1:]
    require_samples(samples)
    frames, spokes, partitions = np.indices(counts).reshape(3, -1)
    kept, kept_frames = chosen_readouts(frames * counts[1] + spokes, frames, options)
    where = (frames[kept], spokes[kept], partitions[kept])
    if stored is None:
        centre = samples // 2 if options.centre_sample is None else options.centre_sample
        offsets = np.broadcast_to(np.arange(samples) - centre, (len(kept), samples))
        depth = None if options.scheme == "golden-means" else counts[2]
        spaces = _spaces(path, np.abs(offsets).max(), depth, options, allow_unknown_size, notes)
        if options.scheme == "cartesian":
            trajectory = cartesian_trajectory(spokes[kept] - counts[1] // 2, offsets, spaces, options, notes)
        else:
            numbers = spoke_numbers(spokes, frames, options)[kept]
            trajectory = computed_trajectory(numbers, offsets, counts[1], spaces, options, notes)
    else:
        stored = frequency_columns(np.broadcast_to(stored[0], (*counts, *stored.shape[-2:]))[where], options, notes)
        depth = counts[2] if stored.shape[-1] == 2 else len(np.unique(stored[:, 0, 2])) if is_stack(stored) else None
        spaces = _spaces(path, reach_in_samples(stored), depth, options, allow_unknown_size, notes)
        unit = options.trajectory_unit or ("reconstructed-fov" if bart else None)
        trajectory = in_cycles_per_mm(stored, spaces, unit, notes)
    values = np.ascontiguousarray(data[:, *where], np.complex64)
    readouts = Readouts(values, trajectory, partitions[kept], [counts[2] // 2], kept_frames)
    return assemble(readouts, spaces, options, bool(options.conjugate), notes)


def _anonymous(variable: Variable, usual: tuple[str, ...]) -> str:
    """Describe an array for the reports. Any but a usual name may be a file's, or a patient's."""
    return str(variable) if variable.name.lower() in usual else f"an array of {dimensions(variable.shape)}"


def _usual(variables: dict[str, Variable], names: tuple[str, ...]) -> list[Variable]:
    return [variable for name, variable in variables.items() if name.split(".")[-1].lower() in names]


def _choose_variables(path: Path, options: ScanOptions) -> tuple[Variable, Variable | None]:
    variables = read_variables(path)
    if options.data:
        data = find_variable(options.data, path, variables, flag("data"))
    else:
        candidates = _usual(variables, DATA_NAMES) or [
            item for item in variables.values() if max(item.shape, default=0) > 3
        ]
        if len(candidates) != 1:
            raise InputError(f"{path} holds {listing(variables)}. Name the k-space samples with {flag('data')}.")
        data = candidates[0]
    if options.scheme:
        return data, None
    if options.trajectory:
        return data, find_variable(options.trajectory, path, variables, flag("trajectory"))
    candidates = [variable for variable in _usual(variables, TRAJECTORY_NAMES) if variable is not data]
    if len(candidates) != 1:
        raise InputError(
            f"{path} holds {listing(variables)}, and no single trajectory was found. "
            f"{SCHEME_REMEDY} Or name the variable or file with {flag('trajectory')}."
        )
    return data, candidates[0]


def _placements(shape: tuple[int, ...], data_shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    """Each way to lay axes of these sizes on different axes of the data."""
    choices = ([axis for axis, other in enumerate(data_shape) if other == size] for size in shape)
    return [axes for axes in itertools.product(*choices) if len(set(axes)) == len(axes)]


def _columns_last(variable: Variable, data_shape: tuple[int, ...]) -> np.ndarray:
    """The trajectory as real numbers, with kx, ky and perhaps kz along its last axis, and no axes of length 1."""
    values = variable.load().squeeze()
    if np.iscomplexobj(values) and values.imag.any():
        candidates = [np.stack([values.real, values.imag], -1)]
    else:
        candidates = [
            np.moveaxis(values.real, end, -1) for end in (0, -1) if values.ndim and values.shape[end] in (2, 3)
        ]
    for candidate in candidates:
        if candidate.ndim > 1 and _placements(candidate.shape[:-1], data_shape):
            return candidate.astype(np.float32)
    raise InputError(
        f"The trajectory {variable} does not fit data of {dimensions(data_shape)}. "
        f"Give {flag('trajectory')} kx + i ky for each sample, or 2 or 3 coordinates on the first or last axis."
    )


def _matching_axes(stored: np.ndarray, data_shape: tuple[int, ...], names: list[str] | None = None) -> tuple[int, ...]:
    """The data's axis for each of the trajectory's. Among axes of equal length, the order is taken to be the same."""
    found = _placements(stored.shape[:-1], data_shape)
    if names:
        found = [axes for axes in found if {"samples"} <= {names[axis] for axis in axes} <= set(AXES) - {"coils"}]
    if len(found) > 1:
        found = [axes for axes in found if list(axes) == sorted(axes)]
    if len(found) != 1:
        raise InputError(
            f"It is unclear which axes of the data ({dimensions(data_shape)}) the trajectory "
            f"({dimensions(stored.shape[:-1])}) runs along. {AXES_REMEDY}"
        )
    return found[0]


def _axis_names(data: Variable, stored: np.ndarray | None, options: ScanOptions) -> list[str]:
    """The name of each of the data's axes that is longer than 1."""
    long = [axis for axis, size in enumerate(data.shape) if size > 1]
    names: list[str] = []
    if options.axes:
        names = [name.strip() for name in options.axes.split(",")]
        names = [names[axis] for axis in long] if len(names) == len(data.shape) else names
    elif data.path.suffix.lower() in BART:
        names = [BART_AXES.get(axis, "") for axis in long]
    elif stored is not None and stored.ndim <= 3:
        names = ["coils"] * len(long)
        # Along a readout the trajectory bends least.
        bends = [
            np.abs(np.diff(stored, 2, axis)).mean() if size > 2 else np.inf
            for axis, size in enumerate(stored.shape[:-1])
        ]
        for own, axis in enumerate(_matching_axes(stored, tuple(data.shape[axis] for axis in long))):
            names[axis] = "samples" if own == np.argmin(bends) else "spokes"
    elif stored is None and is_column_major(data.path):
        names = ["samples", "spokes", "coils"][: len(long)]
    known = set(names) <= set(AXES) and "samples" in names and not {"partitions", "slices"} <= set(names)
    if not (known and len(set(names)) == len(names) == len(long)):
        raise InputError(f"The axes of {data} in {data.path} are not known. {AXES_REMEDY}")
    return names


def _arranged(values: np.ndarray, names: list[str]) -> np.ndarray:
    """With the axes of `ORDER`, and any others after them."""
    names = ["partitions" if name == "slices" else name for name in names]
    missing = [name for name in ORDER if name not in names]
    values = values.reshape(*values.shape, *[1] * len(missing))
    return np.moveaxis(values, [(names + missing).index(name) for name in ORDER], range(len(ORDER)))


def _spaces(
    path: Path, reach: float, depth: int | None, options: ScanOptions, allow_unknown_size: bool, notes: list[str]
) -> Spaces:
    """The user's image, and readouts that are taken to cross its k-space. `depth` counts a stack's partitions."""
    if not (options.matrix and options.field_of_view) and not (allow_unknown_size and (reach or options.matrix)):
        raise InputError(
            f"{path} does not state the size of its image. "
            f"Give {flag('matrix')} X Y Z and {flag('field_of_view')} X Y Z, "
            f"or an image on the same grid with {flag('geometry_from')}."
        )
    across = 2 * np.ceil(reach - 0.01)
    matrix = np.array(options.matrix or (across, across, depth or across), float)
    if not options.matrix:
        notes.append(f"No {flag('matrix')} is given, so the readouts are taken not to be oversampled.")
    if not options.field_of_view:
        notes.append(
            f"No {flag('field_of_view')} is given, so voxels are taken to be 1 mm. An estimate needs the true size."
        )
    recon = Space(matrix, np.array(options.field_of_view or matrix))
    oversampled = np.array([across if across > 1.1 * matrix[0] else matrix[0], *matrix[1:]])
    return Spaces(Space(oversampled, oversampled * recon.voxel), recon)
