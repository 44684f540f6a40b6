"""Raw k-space as a measurement."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from ..errors import IncompleteFrame, InputError
from ..grid import Grid
from ..scan import Scan
from .coils import mix_coils, noise_variance, virtual_coils
from .delays import find_delay, with_delay
from .encoding import Sampling
from .hybrid import HybridSpace, to_hybrid_space
from .measurement import BAND, HELD_OUT_SHARE, Measurement, Samples
from .resampling import Separable, axis_matrix, lanczos


@dataclass(frozen=True, eq=False)
class KspaceMeasurement(Measurement):
    """This is a scan in virtual coils and hybrid space, with its gradient delays corrected.

    Attributes:
        source: the scan after `coil_mixing`.
        coil_mixing: (virtual coils, coils).
        delay: the gradient delay matrix, in samples.
    """

    source: Scan
    hybrid: HybridSpace
    coil_mixing: np.ndarray
    delay: np.ndarray

    @classmethod
    def of(cls, scan: Scan, device: torch.device) -> "KspaceMeasurement":
        """Find a scan's virtual coils and gradient delays."""
        mixing = virtual_coils(scan) / abs(scan.data).max()
        hybrid = to_hybrid_space(scan := mix_coils(scan, mixing))
        delay = find_delay(hybrid)
        return cls(scan, device, with_delay(hybrid, delay), mixing, delay)

    def of_frame(self, frame: Scan) -> "KspaceMeasurement":
        """Return the measurement of other readouts, from the same coils, delays and geometry."""
        mixed = mix_coils(replace(frame, noise=None, coil_maps=None), self.coil_mixing)
        hybrid = to_hybrid_space(mixed)
        if hybrid.is_stack != self.hybrid.is_stack:
            raise IncompleteFrame
        scan = replace(mixed, grid=self.grid, noise=self.source.noise, coil_maps=self.source.coil_maps)
        return replace(self, source=scan, hybrid=with_delay(hybrid, self.delay))

    @property
    def cropped(self) -> bool:
        return self.source.simulated

    @property
    def has_whole_slices(self) -> bool:
        return self.hybrid.is_stack and self.hybrid.slice_mixing is None

    @cached_property
    def noise_variance(self) -> float:
        return noise_variance(self.source)

    @cached_property
    def _held_out_lines(self) -> np.ndarray:
        central = np.linalg.norm(self.hybrid.frequencies * self.grid.extent.max(), axis=-1).min(1) < 3
        # Spokes all cross the centre, and each other. Of other lines, those near the centre cannot be spared.
        spare = np.flatnonzero(central if central.all() else ~central)
        held_out = np.zeros(len(central), bool)
        if len(spare) > 2:
            count = max(round(HELD_OUT_SHARE * len(spare)), 1)
            held_out[spare[((np.arange(count) + 0.5) * len(spare) / count).astype(int)]] = True
        return held_out

    def _band_limited(self, grid: Grid) -> Samples:
        scan, hybrid, device, axes = self.grid, self.hybrid, self.device, self.hybrid.frequencies.shape[-1]
        cycles = abs(hybrid.frequencies[..., -2:])
        kept = ((cycles * grid.spacing[1:] < BAND) & (cycles * scan.spacing[1:] <= 0.501)).all(-1)
        if not kept.any():
            raise InputError("The scan has no samples near the centre of k-space. Check the trajectory's unit.")
        frequencies, mixing = hybrid.frequencies[kept], hybrid.slice_mixing
        sampling = Sampling(
            grid.shape[-axes:],
            grid.spacing[-axes:],
            frequencies,
            device,
            None if mixing is None else torch.from_numpy(mixing).to(device, torch.complex64),
        )
        offset = ((grid.centre - scan.centre) @ scan.axes.T)[-axes:]
        voxel_ratio = float(np.prod(scan.spacing[1:] / grid.spacing[1:]))
        data = hybrid.data[:, :, kept] * (voxel_ratio * np.exp(2j * np.pi * frequencies @ offset)).astype("c8")
        if grid.shape[0] != scan.shape[0]:
            data = axis_matrix(scan, grid, 0, lanczos(3)) @ data
        maps = None
        if self.source.coil_maps is not None:
            maps = Separable.between(scan, grid, device)(torch.from_numpy(self.source.coil_maps).to(device))
            maps = maps / maps.abs().max()
        return Samples(
            sampling,
            torch.from_numpy(np.ascontiguousarray(data)).to(device),
            torch.from_numpy(self._held_out_lines[np.nonzero(kept)[0]]).to(device),
            voxel_ratio**2 * (grid.shape[0] / scan.shape[0] ** 2 if hybrid.is_stack else 1),
            maps,
        )
