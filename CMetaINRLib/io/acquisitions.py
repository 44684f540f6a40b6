"""From ISMRMRD acquisitions, out of a file or a live stream, to a `Scan`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import InputError, flag
from ..scan import Scan
from .acquisition_heads import DIRECTIONS, REVERSED, SCANNER_CENTRE_PARTITION, Selection, flagged, select
from .mrd_header import MrdEncoding, MrdHeader, parse_header
from .readouts import Readouts, assemble, require_samples
from .scan_options import AS_STORED, ScanOptions
from .schemes import SCHEME_REMEDY, are_spokes, cartesian_trajectory, computed_trajectory
from .spaces import Spaces, overridden, with_image_geometry
from .units import ORDER_NOTE, frequency_columns, in_cycles_per_mm

Arrays = Sequence[np.ndarray] | np.ndarray


def scan_from_acquisitions(
    xml: str | bytes, heads: np.ndarray, data: Arrays, trajectories: Arrays, options: ScanOptions = AS_STORED
) -> Scan:
    """The scan of some acquisitions: a whole file, or the noise scans and one frame of a stream.

    Args:
        heads: (readouts,) with the fields of `HEAD`.
        data: for each readout, (coils, samples) complex64, or the same bytes as flat float32.
        trajectories: for each readout, (samples, dimensions) float32, or flat; empty if there is none.
    """
    notes = options.unused(["data", "trajectory", "axes"], "the scan is ISMRMRD")
    header, options, chosen = parse_header(xml), with_image_geometry(options, notes), select(heads, options)
    imaging = heads[chosen.imaging]
    if imaging["encoding_space_ref"][0] >= len(header.encodings):
        raise InputError("The ISMRMRD header is damaged (the readouts' encoding is missing). Convert the scan again.")
    encoding = header.encodings[imaging["encoding_space_ref"][0]]
    spaces = overridden(encoding.encoded, encoding.recon, options)
    coils, columns = (_shared(imaging, name) for name in ("active_channels", "trajectory_dimensions"))
    starts, length = _windows(imaging, notes)
    samples = _gathered(imaging, [data[row] for row in chosen.imaging], coils, 2, starts, length)
    samples, partitions = samples.view(np.complex64)[..., 0], imaging["idx"]["kspace_encode_step_2"].astype(int)
    if options.scheme or columns < 2:
        offsets = _offsets(imaging, starts[:, None] + np.arange(length), options, notes)
        if options.scheme is None:
            _require_cartesian(encoding, samples, offsets, chosen.spokes, partitions)
        trajectory = _computed(chosen, offsets, encoding, spaces, options, notes)
    else:
        stored = _gathered(imaging, [trajectories[row] for row in chosen.imaging], 1, columns, starts, length)[0]
        notes += [ORDER_NOTE] * (options.trajectory_order is None and header.trajectory_unit is None)  # not our file
        unit = options.trajectory_unit or header.trajectory_unit
        trajectory = in_cycles_per_mm(frequency_columns(stored, options, notes), spaces, unit, notes)
    conjugate = header.siemens if options.conjugate is None else options.conjugate
    if conjugate and options.conjugate is None:
        notes.append(
            f"The data is conjugated, as Siemens data needs. If the image is mirrored, use {flag('no_conjugate')}."
        )
    noise = _noise(heads[chosen.noise], [data[row] for row in chosen.noise], imaging[0], notes)
    readouts = Readouts(
        samples,
        trajectory,
        partitions,
        _centre_claims(imaging, encoding, spaces),
        chosen.frames,
        *_place(imaging, options),
        _isocentre(header, imaging, options, notes),
    )
    return replace(
        assemble(readouts, spaces, options, conjugate, notes),
        noise=noise.conj() if conjugate and noise is not None else noise,
        repetition_time=header.repetition_time,
        simulated=header.simulated,
        identity=header.identity,
    )


def _shared(heads: np.ndarray, name: str) -> int:
    values = np.unique(heads[name]).tolist()
    if len(values) > 1:
        raise InputError(f"The imaging readouts differ in {name}: {values}. Convert each scan to a file of its own.")
    return values[0]


def _windows(heads: np.ndarray, notes: list[str]) -> tuple[np.ndarray, int]:
    """The first sample to keep of each readout, and how many: all that are not discarded, if that is the same."""
    first, centres = heads["discard_pre"].astype(int), heads["center_sample"].astype(int)
    stop = heads["number_of_samples"].astype(int) - heads["discard_post"]
    shortest, longest = int((stop - first).min()), int((stop - first).max())
    require_samples(shortest)
    if 2 * shortest < longest:
        raise InputError(
            f"The imaging readouts have from {shortest} to {longest} samples. Flag those that are not for imaging."
        )
    if shortest < longest:
        notes.append(f"The readouts differ in length; the {shortest} samples around the centre of each are used.")
    centres = np.where(centres, centres, (first + stop) // 2)
    return np.clip(centres - shortest // 2, first, stop - shortest), shortest


def _gathered(
    heads: np.ndarray, arrays: list[np.ndarray], coils: int, width: int, starts: np.ndarray, length: int
) -> np.ndarray:
    """(coils, readouts, length, width) float32, from arrays that each hold (coils, samples, width)."""
    counts = heads["number_of_samples"].astype(int)
    if not coils or not np.array_equal([array.nbytes for array in arrays], 4 * coils * width * counts):
        raise InputError("A readout does not hold as many values as its header says. Convert the scan again.")
    gathered = np.empty((coils, len(arrays), length, width), np.float32)
    for row, (array, start) in enumerate(zip(arrays, starts.tolist(), strict=True)):
        gathered[:, row] = array.reshape(-1).view(np.float32).reshape(coils, -1, width)[:, start : start + length]
    return gathered


def _require_cartesian(
    encoding: MrdEncoding, samples: np.ndarray, offsets: np.ndarray, lines: np.ndarray, partitions: np.ndarray
) -> None:
    if not encoding.cartesian:
        raise InputError(f"The file holds no trajectory, and its header does not give the angles. {SCHEME_REMEDY}")
    if are_spokes(samples, offsets, lines, partitions):
        raise InputError(
            "The header says cartesian, as the Philips converter's always does, but every line crosses the centre of "
            f"k-space, so the lines are spokes. {SCHEME_REMEDY}"
        )


def _offsets(heads: np.ndarray, samples: np.ndarray, options: ScanOptions, notes: list[str]) -> np.ndarray:
    """Return the steps from k = 0 of (readouts, samples) indices, which count the discarded samples too."""
    counts = heads["number_of_samples"].astype(int)[:, None]
    centres = heads["center_sample"][:, None] if options.centre_sample is None else options.centre_sample
    if options.centre_sample is None and not np.any(centres):
        centres = counts // 2
        notes.append("No centre sample is stated, so k = 0 is taken to be the middle of each readout.")
    return np.where(flagged(heads, REVERSED)[:, None], counts - 1 - samples, samples) - centres


def _computed(
    chosen: Selection,
    offsets: np.ndarray,
    encoding: MrdEncoding,
    spaces: Spaces,
    options: ScanOptions,
    notes: list[str],
) -> np.ndarray:
    if options.scheme in (None, "cartesian"):
        centre = spaces.encoded.matrix[1] // 2 if encoding.centre_line is None else encoding.centre_line
        return cartesian_trajectory(chosen.spokes - centre, offsets, spaces, options, notes)
    return computed_trajectory(
        chosen.spokes, offsets, max(chosen.spoke_count, encoding.lines or 0), spaces, options, notes
    )


def _centre_claims(heads: np.ndarray, encoding: MrdEncoding, spaces: Spaces) -> list[int]:
    stated = encoding.centre_partitions or (int(spaces.encoded.matrix[2] // 2),)
    scanners = int(heads["idx"]["user"][0, SCANNER_CENTRE_PARTITION])
    return [*stated, scanners] if scanners else [*stated]


def _place(heads: np.ndarray, options: ScanOptions) -> tuple[np.ndarray, np.ndarray]:
    positions, directions = heads["position"], np.stack([heads[name] for name in DIRECTIONS], 1)
    with np.errstate(all="ignore"):
        moves = options.centre is None and np.ptp(positions, axis=0).max() > 0.1
        turns = options.directions is None and np.ptp(directions, axis=0).max() > 1e-3
    if moves or turns:
        raise InputError(
            "The scan moves or turns between readouts. "
            f"Choose one {flag('frame')}, or give {flag('centre')} and {flag('directions')}."
        )
    return positions[0].astype(float), directions[0].astype(float)


def _isocentre(header: MrdHeader, heads: np.ndarray, options: ScanOptions, notes: list[str]) -> np.ndarray:
    """Return (3,) LPS mm. `position` counts from the isocentre, and images from where the patient was landmarked."""
    if options.centre is None and header.table is not None and header.table.any():
        notes.append(
            "The header's table position, ({:g}, {:g}, {:g}) mm, is added to the scan's.".format(*header.table)
        )
    # The readouts' own table position has no fixed origin or unit.
    if options.centre is None and header.table is None and (header.siemens or heads["patient_table_position"].any()):
        notes.append(
            "The table's position is not used, as the header has no relativeTablePosition. "
            f"If the table moved after landmarking, give {flag('centre')}."
        )
    return np.zeros(3) if header.table is None else header.table


def _noise(heads: np.ndarray, arrays: list[np.ndarray], imaging: np.void, notes: list[str]) -> np.ndarray | None:
    """(coils, samples) at the imaging readouts' bandwidth."""
    parts = []
    for index in np.flatnonzero(heads["active_channels"] == imaging["active_channels"]).tolist():
        head = heads[index : index + 1]
        length = max(0, int(head["number_of_samples"][0]) - int(head["discard_pre"][0]) - int(head["discard_post"][0]))
        part = _gathered(head, [arrays[index]], int(imaging["active_channels"]), 2, head["discard_pre"], length)
        dwell, imaging_dwell = float(head["sample_time_us"][0]), float(imaging["sample_time_us"])
        scale = (dwell / imaging_dwell) ** 0.5 if dwell > 0 and imaging_dwell > 0 else 1.0
        parts.append(part.view(np.complex64)[:, 0, :, 0] * scale)
    if parts and np.isfinite(noise := np.concatenate(parts, 1)).all() and noise.any():
        return noise
    if len(heads):
        notes.append("The noise scan is not used: it is blank, holds NaN, or is of other coils.")
    return None
