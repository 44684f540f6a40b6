"""Data with their linear operator, noise and held-out lines, at any resolution."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError, flag
from ..grid import Grid
from ..scan import Scan
from .coils import mix_coils, noise_variance, virtual_coils
from .delays import find_delay, with_delay
from .encoding import Sampling
from .hybrid import HybridSpace, to_hybrid_space
from .resampling import Separable, axis_matrix, lanczos

BAND = 0.45  # cycles per voxel; the low-pass filter on the prior is flat up to here
HELD_OUT_SHARE = 0.07  # one spoke of 13: enough for a check, and little lost to the fit


@dataclass(frozen=True, eq=False)
class Samples:
    """These are a measurement's data within the band of one grid.

    Attributes:
        data: (coils, planes, samples), in units of that grid's voxels.
        held_out: (samples,) booleans; these check the fit before they join it.
        noise_scale: a sample's noise variance over that of the scan's.
        coil_maps: (coils, *grid.shape) sensitivities, if the user supplied them.
    """

    sampling: Sampling
    data: Tensor
    held_out: Tensor
    noise_scale: float
    coil_maps: Tensor | None


@dataclass(frozen=True, eq=False)
class Measurement:
    """This is a scan in virtual coils and hybrid space, with its gradient delays corrected.

    Attributes:
        scan: after `coil_mixing`.
        coil_mixing: (virtual coils, coils).
        delay: the gradient delay matrix, in samples.
    """

    scan: Scan
    hybrid: HybridSpace
    coil_mixing: np.ndarray
    delay: np.ndarray
    device: torch.device
    _bands: dict[Grid, Samples] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, scan: Scan, device: torch.device) -> "Measurement":
        """Find a scan's virtual coils and gradient delays."""
        mixing = virtual_coils(scan) / abs(scan.data).max()
        hybrid = to_hybrid_space(scan := mix_coils(scan, mixing))
        delay = find_delay(hybrid)
        return cls(scan, with_delay(hybrid, delay), mixing, delay, device)

    def of_frame(self, frame: Scan) -> "Measurement":
        """Return the measurement of other readouts, from the same coils, delays and geometry."""
        mixed = mix_coils(replace(frame, noise=None, coil_maps=None), self.coil_mixing)
        hybrid = with_delay(to_hybrid_space(mixed), self.delay)
        if hybrid.is_stack != self.hybrid.is_stack:
            raise InputError(
                f"A frame lacks some of its readouts. Give whole frames, or set {flag('spokes_per_frame')}."
            )
        scan = replace(mixed, grid=self.scan.grid, noise=self.scan.noise, coil_maps=self.scan.coil_maps)
        return replace(self, scan=scan, hybrid=hybrid)

    @property
    def has_whole_slices(self) -> bool:
        """Whether each plane is a slice of its own, so that thin ones can be merged."""
        return self.hybrid.is_stack and self.hybrid.slice_mixing is None

    @cached_property
    def noise_variance(self) -> float:
        """This is the variance of one complex sample of the scan."""
        return noise_variance(self.scan)

    @cached_property
    def _held_out_lines(self) -> np.ndarray:
        central = np.linalg.norm(self.hybrid.frequencies * self.scan.grid.extent.max(), axis=-1).min(1) < 3
        # Spokes all cross the centre, and each other. Of other lines, those near the centre cannot be spared.
        spare = np.flatnonzero(central if central.all() else ~central)
        held_out = np.zeros(len(central), bool)
        if len(spare) > 2:
            count = max(round(HELD_OUT_SHARE * len(spare)), 1)
            held_out[spare[((np.arange(count) + 0.5) * len(spare) / count).astype(int)]] = True
        return held_out

    def on(self, grid: Grid) -> Samples:
        """Return the samples that a grid with the scan's axes can predict."""
        if grid not in self._bands:
            self._bands[grid] = self._band_limited(grid)
        return self._bands[grid]

    def _band_limited(self, grid: Grid) -> Samples:
        scan, hybrid, device, axes = self.scan.grid, self.hybrid, self.device, self.hybrid.frequencies.shape[-1]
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
        if self.scan.coil_maps is not None:
            maps = Separable.between(scan, grid, device)(torch.from_numpy(self.scan.coil_maps).to(device))
            maps = maps / maps.abs().max()
        return Samples(
            sampling,
            torch.from_numpy(np.ascontiguousarray(data)).to(device),
            torch.from_numpy(self._held_out_lines[np.nonzero(kept)[0]]).to(device),
            voxel_ratio**2 * (grid.shape[0] / scan.shape[0] ** 2 if hybrid.is_stack else 1),
            maps,
        )
