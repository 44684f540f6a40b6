"""The head of an ISMRMRD acquisition, and the choice of readouts that the heads alone allow."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError, flag
from .readouts import chosen_readouts, running_count
from .scan_options import ScanOptions
from .schemes import spoke_numbers

_COUNTERS = "kspace_encode_step_1 kspace_encode_step_2 average slice contrast phase repetition set segment"
# The 340 bytes before each readout. Importing them from the ismrmrd package takes longer than reading a scan.
HEAD = np.dtype(
    [
        ("version", "<u2"),
        ("flags", "<u8"),
        *((name, "<u4") for name in ("measurement_uid", "scan_counter", "acquisition_time_stamp")),
        ("physiology_time_stamp", "<u4", 3),
        *((name, "<u2") for name in ("number_of_samples", "available_channels", "active_channels")),
        ("channel_mask", "<u8", 16),
        *((name, "<u2") for name in ("discard_pre", "discard_post", "center_sample", "encoding_space_ref")),
        ("trajectory_dimensions", "<u2"),
        ("sample_time_us", "<f4"),
        *((name, "<f4", 3) for name in ("position", "read_dir", "phase_dir", "slice_dir", "patient_table_position")),
        ("idx", [*((name, "<u2") for name in _COUNTERS.split()), ("user", "<u2", 8)]),
        ("user_int", "<i4", 8),
        ("user_float", "<f4", 8),
    ]
)
DIRECTIONS = ("read_dir", "phase_dir", "slice_dir")
NOISE, CALIBRATION, CALIBRATION_AND_IMAGING, REVERSED = 19, 20, 21, 22
# Navigator, phase correction, feedback, dummy, feedback, surface-coil correction, two of phase stabilisation.
NOT_IMAGING = (23, 24, 26, 27, 28, 29, 30, 31)
COMPRESSED = (53, 54, 55, 56)
SCANNER_CENTRE_PARTITION = 6  # the place in idx.user where the Siemens converter puts it


def flagged(heads: np.ndarray, *flags: int) -> np.ndarray:
    """Whether each readout has any of these flags, which count from 1."""
    return heads["flags"] & np.uint64(sum(1 << (number - 1) for number in flags)) != 0


def require_uncompressed(heads: np.ndarray) -> None:
    """Refuse readouts whose samples are not plain numbers."""
    if flagged(heads, *COMPRESSED).any():
        raise InputError(
            "The readouts are compressed, as Gadgetron's client can send them (ZFP or NHLBI). "
            "Send or convert them without compression."
        )


def is_imaging(heads: np.ndarray) -> np.ndarray:
    """Whether each readout samples the anatomy for the image."""
    calibration_only = flagged(heads, CALIBRATION) & ~flagged(heads, CALIBRATION_AND_IMAGING)
    return ~(flagged(heads, NOISE, *NOT_IMAGING) | calibration_only)


@dataclass(frozen=True, eq=False)
class Selection:
    """Indices of the readouts to use, in the order of acquisition, with the frame and spoke number of each."""

    imaging: np.ndarray
    noise: np.ndarray
    frames: np.ndarray
    spokes: np.ndarray
    spoke_count: int


def select(heads: np.ndarray, options: ScanOptions) -> Selection:
    """Decide from the heads alone, so that a large file need not be read whole."""
    require_uncompressed(heads)
    rows = np.flatnonzero(is_imaging(heads))
    if not len(rows):
        raise InputError("The scan holds no imaging readouts, only noise or calibration. Give the imaging scan's file.")
    spaces = heads["encoding_space_ref"][rows]
    rows = rows[spaces == spaces.min()]  # further spaces hold reference scans
    for option, counter in (("echo", "contrast"), ("slab", "slice"), ("scan_set", "set")):
        values, wanted = heads["idx"][counter][rows], getattr(options, option)
        present = np.unique(values).tolist()
        if wanted not in present and (wanted is not None or len(present) > 1):
            raise InputError(f"The scan's {counter} counter takes the values {present}. Choose with {flag(option)}.")
        rows = rows if wanted is None else rows[values == wanted]
    rows = rows[np.argsort(heads["scan_counter"][rows], kind="stable")]
    lines, partitions, phases, frames = (
        heads["idx"][name][rows].astype(int)
        for name in ("kspace_encode_step_1", "kspace_encode_step_2", "phase", "repetition")
    )
    if np.ptp(phases):
        frames = frames * (phases.max() + 1) + phases
    if not np.ptp(lines):  # some writers leave the counter at zero
        lines = lines + running_count(partitions)
    kept, kept_frames = chosen_readouts(frames * (lines.max() + 1) + lines, frames, options)
    spokes = spoke_numbers(lines, frames, options) if options.scheme else lines
    return Selection(rows[kept], np.flatnonzero(flagged(heads, NOISE)), kept_frames, spokes[kept], lines.max() + 1)
