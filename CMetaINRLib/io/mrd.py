"""ISMRMRD files, read and written in bulk."""

import io
from pathlib import Path

import h5py
import numpy as np

from ..errors import InputError, flag
from ..memory import require_memory
from ..scan import Scan
from .acquisition_heads import DIRECTIONS, HEAD, NOISE, select
from .acquisitions import scan_from_acquisitions
from .mrd_header import header_xml
from .reading import Damage, reading
from .readouts import MEMORY_REMEDY, running_count
from .scan_options import AS_STORED, ScanOptions
from .spaces import Space, Spaces
from .units import is_stack

ROW = np.dtype([("head", HEAD), ("traj", h5py.vlen_dtype(np.float32)), ("data", h5py.vlen_dtype(np.float32))])
BLOCK_BYTES = 2**27  # a larger file is read twice, in blocks, and only the chosen readouts are kept
COPIES = 3  # of the samples: as read, gathered, and conjugated or shifted
LAST_IN_REPETITION, LAST_IN_MEASUREMENT = 14, 25
LARGEST_COUNT = 2**16 - 1


def mrd_groups(file: h5py.File) -> list[str]:
    """The groups that hold an ISMRMRD header."""
    return [name for name, item in file.items() if isinstance(item, h5py.Group) and "xml" in item]


def read_mrd(path: Path | str, options: ScanOptions = AS_STORED) -> Scan:
    """The imaging readouts that `options` choose, with the noise scans."""
    path = Path(path)
    with reading(path, "ISMRMRD"), h5py.File(path, "r") as file:
        names = mrd_groups(file)
        name = options.group or (names[0] if len(names) == 1 else None)
        if name not in names:
            raise InputError(f"{path} holds the ISMRMRD groups {names}. Choose one with {flag('group')}.")
        if "data" not in file[name] or not file[name]["data"].size:
            raise InputError(f"{path} holds a header but no readouts. Give raw k-space, not reconstructed images.")
        xml = bytes(np.ravel(file[name]["xml"][()])[0])
        heads, data, trajectories = _read_rows(path, file[name]["data"], options)
        return scan_from_acquisitions(xml, heads, data, trajectories, options)


def _read_rows(path: Path, rows: h5py.Dataset, options: ScanOptions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size = path.stat().st_size
    if rows.size > size:
        raise Damage(f"it claims {rows.size:,} readouts")
    if size <= BLOCK_BYTES:
        everything = rows[:].ravel()
        return everything["head"], everything["data"], everything["traj"]
    step = max(1, len(rows) * BLOCK_BYTES // size)
    blocks = [slice(start, start + step) for start in range(0, len(rows), step)]
    heads = np.concatenate([rows[block]["head"].copy() for block in blocks])
    chosen, wanted = select(heads, options), np.zeros(len(heads), bool)
    wanted[chosen.imaging] = wanted[chosen.noise] = True
    samples = heads["number_of_samples"][wanted] @ (heads["active_channels"][wanted] + 2.0)  # 2 for the trajectory
    require_memory(COPIES * 8 * samples, f"Reading {wanted.sum():,} readouts of {path}", MEMORY_REMEDY)
    data, trajectories = np.empty((2, len(heads)), object)
    for block in blocks:
        if wanted[block].any():
            kept = rows[block][wanted[block]]
            data[block][wanted[block]], trajectories[block][wanted[block]] = kept["data"], kept["traj"]
    return heads, data, trajectories


def write_mrd(scan: Scan, path: Path | str) -> None:
    """Write the trajectory in cycles per voxel: kx and ky with a partition counter for a stack, else kx, ky and kz."""
    grid, (coils, count, samples) = scan.grid, scan.data.shape
    cycles = (scan.trajectory * grid.spacing)[..., ::-1].astype(np.float32)
    stack = is_stack(cycles)
    depth = grid.shape[0] if stack else 1
    partitions = (np.round(cycles[:, 0, 2] * depth).astype(int) + depth // 2) * stack
    lines = running_count(partitions)
    noise = [] if scan.noise is None else np.array_split(scan.noise, -(-scan.noise.shape[1] // samples), axis=1)

    rows = np.zeros(len(noise) + count, ROW)
    heads = rows["head"]
    heads["version"], heads["scan_counter"] = 1, np.arange(len(rows))
    heads["available_channels"] = heads["active_channels"] = coils
    heads["number_of_samples"] = [part.shape[1] for part in noise] + [samples] * count
    heads["flags"][: len(noise)] = 1 << (NOISE - 1)
    imaging = heads[len(noise) :]
    frames = np.zeros(count, int) if scan.frames is None else scan.frames
    imaging["flags"][count - 1 - np.unique(frames[::-1], return_index=True)[1]] = 1 << (LAST_IN_REPETITION - 1)
    imaging["flags"][-1] |= np.uint64(1 << (LAST_IN_MEASUREMENT - 1))
    imaging["trajectory_dimensions"] = columns = 2 if stack else 3
    imaging["center_sample"] = np.square(cycles).sum(-1).argmin(-1)
    imaging["acquisition_time_stamp"] = np.round(np.arange(count) * 1000 * (scan.repetition_time or 0))  # ms
    imaging["idx"]["kspace_encode_step_1"], imaging["idx"]["kspace_encode_step_2"] = lines, partitions
    imaging["idx"]["repetition"] = frames
    if scan.positioned:
        imaging["position"] = grid.centre
        for name, axis in zip(DIRECTIONS, grid.axes[::-1], strict=True):
            imaging[name] = axis
    stored = [*(np.empty(0, np.float32) for _ in noise), *cycles[..., :columns]]
    for row, (values, trajectory) in enumerate(zip([*noise, *scan.data.swapaxes(0, 1)], stored, strict=True)):
        rows["data"][row] = np.ascontiguousarray(values, np.complex64).view(np.float32).ravel()
        rows["traj"][row] = trajectory.ravel()

    recon = Space(np.array(grid.shape[::-1], float), grid.extent[::-1])
    step = np.median(np.linalg.norm(np.diff(cycles[0], axis=0), axis=-1))
    oversampled = np.array([np.clip(np.round(1 / step), 1, LARGEST_COUNT), *recon.matrix[1:]])
    spaces = Spaces(Space(oversampled, oversampled * recon.voxel), recon)
    xml = header_xml(scan, spaces, min(int(lines.max()) + 1, LARGEST_COUNT), depth)
    with h5py.File(content := io.BytesIO(), "w") as file:  # HDF5 cannot close a file on a full disk
        file.create_dataset("dataset/xml", data=[xml], dtype=h5py.string_dtype("ascii"))
        file.create_dataset("dataset/data", data=rows, maxshape=(None,))
    Path(path).write_bytes(content.getbuffer())
