"""Readouts in hybrid space (kx, ky, z), where the forward model of a stack acts on each slice apart."""

from dataclasses import dataclass

import numpy as np

from ..scan import Scan


@dataclass(frozen=True, eq=False)
class HybridSpace:
    """A stack is transformed along kz into one plane per slice; any other scan is a single plane.

    Attributes:
        data: (coils, planes, lines, samples). A line is a spoke of a stack, or else one readout.
        frequencies: (lines, samples, 2 or 3) in cycles per mm along the scan's last axes.
        slice_mixing: (slices, slices) projection onto the measured partitions, if some are missing.
    """

    data: np.ndarray
    frequencies: np.ndarray
    slice_mixing: np.ndarray | None = None

    @property
    def is_stack(self) -> bool:
        """Whether each plane is a slice."""
        return self.frequencies.shape[-1] == 2


def to_hybrid_space(scan: Scan) -> HybridSpace:
    """Transform a stack along kz. The lines come in an order that does not depend on the order of the readouts."""
    slices = scan.grid.shape[0]
    cycles = scan.trajectory[..., 0] * scan.grid.extent[0]
    partition = np.round(cycles[:, 0]).astype(int)
    on_partitions = abs(cycles - partition[:, None]).max() < 1e-2
    landmarks = scan.trajectory[:, [0, scan.trajectory.shape[1] // 3, -1]] * scan.grid.extent
    if on_partitions:
        first, line = _group(landmarks[..., 1:])
        counts = np.zeros((slices, len(first)), np.float32)
        np.add.at(counts, (partition % slices, line), 1)
        measured = counts.any(1)
        if counts[measured].all():
            spectrum = np.zeros((len(scan.data), *counts.shape, scan.data.shape[-1]), np.complex64)
            for readout, place in enumerate(zip(partition % slices, line, strict=True)):
                spectrum[:, place[0], place[1]] += scan.data[:, readout] / counts[place]
            to_slices = np.fft.fftshift(np.fft.ifft(np.eye(slices), axis=0), 0).astype(np.complex64)
            mixing = None if measured.all() else slices * (to_slices * measured) @ to_slices.conj().T
            data = (to_slices @ spectrum.reshape(len(spectrum), slices, -1)).reshape(spectrum.shape)
            return HybridSpace(data, scan.trajectory[first, :, 1:].astype(float), mixing)
    order = np.lexsort(np.round(landmarks.reshape(len(landmarks), -1), 2).T)
    return HybridSpace(scan.data[:, None, order], scan.trajectory[order].astype(float))


def _group(landmarks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return one readout of each group with the same landmarks, and every readout's group."""
    # Irrational weights make a key that orders lines the same way in any file, and tolerates rounding.
    flat = landmarks.reshape(len(landmarks), -1)
    key = flat @ np.sqrt(np.arange(2, 2 + flat.shape[1]) + np.pi)
    order = np.argsort(key, kind="stable")
    starts = np.r_[True, abs(np.diff(flat[order], axis=0)).max(1) > 5e-3]
    group = np.empty(len(flat), int)
    group[order] = np.cumsum(starts) - 1
    return order[starts], group
