"""Frames from the ISMRMRD streaming protocol. Its lengths are never trusted."""

import itertools
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from ..errors import InputError
from ..scan import Scan
from .acquisition_heads import HEAD, NOISE, flagged, is_imaging, require_uncompressed
from .acquisitions import scan_from_acquisitions
from .scan_options import ScanOptions

CONFIG_NAME, CONFIG_TEXT, HEADER, CLOSE, TEXT, ACQUISITION, WAVEFORM = 1, 2, 3, 4, 5, 1008, 1026
CLOSE_MESSAGE = struct.pack("<H", CLOSE)
MOST_MESSAGE_BYTES, MOST_FRAME_BYTES = 2**23, 2**29
MOST_NOISE_READOUTS = 256
LAST_IN_REPETITION = 14
Readout = tuple[np.ndarray, np.ndarray, np.ndarray]  # head, data, trajectory


def _take(stream: BinaryIO, size: int) -> bytes:
    if size > MOST_MESSAGE_BYTES:
        raise InputError(f"A message is oversized: it claims {size:,} bytes, and {MOST_MESSAGE_BYTES:,} are allowed.")
    if len(taken := stream.read(size)) < size:
        raise InputError("The stream is truncated: it ended without a close message.")
    return taken


def _messages(stream: BinaryIO) -> Iterator[bytes | Readout]:
    """Headers and readouts, up to the close message. Configurations, text and waveforms are passed over."""
    while (kind := int.from_bytes(_take(stream, 2), "little")) != CLOSE:
        if kind == ACQUISITION:
            head = np.frombuffer(_take(stream, HEAD.itemsize), HEAD)
            require_uncompressed(head)  # or the lengths below would be wrong
            samples, coils, columns = (
                int(head[name][0]) for name in ("number_of_samples", "active_channels", "trajectory_dimensions")
            )
            values = np.frombuffer(_take(stream, 4 * samples * (columns + 2 * coils)), "<f4")
            yield head, values[samples * columns :], values[: samples * columns]
        elif kind in (HEADER, CONFIG_TEXT, TEXT):
            text = _take(stream, int.from_bytes(_take(stream, 4), "little"))
            if kind == HEADER:
                yield text.rstrip(b"\0")
        elif kind == CONFIG_NAME:
            _take(stream, 1024)
        elif kind == WAVEFORM:
            samples, channels = struct.unpack_from("<HH", _take(stream, 40), 28)
            _take(stream, 4 * samples * channels)
        else:
            raise InputError(f"The stream holds a message of kind {kind}, which is not raw data.")


def _grouped(readouts: Iterator[Readout], spokes_per_frame: int | None) -> Iterator[list[Readout]]:
    """Each frame's readouts, as soon as its end is known: by its flag, its length, or the start of the next."""
    frame: list[Readout] = []
    current, spokes, spoke, usual, size = -1, -1, None, 0, 0
    for readout in readouts:
        counters = readout[0]["idx"][0]
        spokes += spoke != (spoke := (int(counters["repetition"]), int(counters["kspace_encode_step_1"])))
        number = spokes // spokes_per_frame if spokes_per_frame else int(counters["repetition"])
        if number < current or (number == current and not frame):
            raise InputError(f"A readout is out of order: it belongs to frame {number}, which has ended.")
        if number > current and frame:
            usual, ended, frame = len(frame), frame, []
            yield ended
        current, size = number, size * bool(frame) + HEAD.itemsize + readout[1].nbytes + readout[2].nbytes
        if size > MOST_FRAME_BYTES:
            raise InputError(
                f"A frame is oversized: it has passed {MOST_FRAME_BYTES:,} bytes. Count frames in idx.repetition."
            )
        frame.append(readout)
        if len(frame) == usual or (not spokes_per_frame and flagged(readout[0], LAST_IN_REPETITION)[0]):
            ended, frame = frame, []
            yield ended
    if frame and len(frame) >= usual:
        yield frame


def read_frames(stream: BinaryIO, options: ScanOptions) -> Iterator[Scan]:
    """One scan per frame, each with the stream's noise readouts."""
    noise: list[Readout] = []
    messages = _messages(stream)
    header = next(messages, None)
    if not isinstance(header, bytes):
        raise InputError("A message is out of order: the stream must start with its ISMRMRD header.")

    def imaging() -> Iterator[Readout]:
        for message in messages:
            if isinstance(message, bytes):
                raise InputError("A message is out of order: a second header came.")
            if is_imaging(message[0])[0]:
                yield message
            elif flagged(message[0], NOISE)[0] and len(noise) < MOST_NOISE_READOUTS:
                noise.append(message)

    for frame in _grouped(imaging(), options.spokes_per_frame):
        heads, data, trajectories = zip(*itertools.chain(noise, frame), strict=True)
        joined = np.frombuffer(b"".join(head.tobytes() for head in heads), HEAD)
        yield scan_from_acquisitions(header, joined, data, trajectories, replace(options, spokes_per_frame=None))
