"""The scan and the placed prior, band-limited to one in-plane resolution."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..contours import Contours
from ..errors import InputError
from ..grid import Grid
from ..networks.ksregnet import STRIDE, VOXEL_MM
from ..physics.encoding import Encoding, Sampling
from ..physics.planes import Planes
from ..physics.resampling import Separable, axis_matrix, lanczos, linear
from . import contrast
from .placement import REACH_MM, PlacedPrior, Placement
from .problem import Problem
from .sketch import placed_masks, sketch

BAND = 0.45  # cycles per voxel; the low-pass filter on the prior is flat up to here
WEIGHT_CAP = 0.8  # the ends of the spokes have the largest density weights, and the least signal
THINNEST_SLICE_MM = 3.0
MARGIN_MM = 6.0  # room for that filter's ringing


def working_grid(prior: Grid, scan: Grid, planes: Planes) -> Grid:
    """KS-RegNet's grid: the scan's slices, and in plane both the scan and what the prior adds beside it."""
    half = scan.extent * [0, 1, 1]  # readout oversampling sees up to twice the field of view
    beside = np.clip((prior.corners - scan.centre) @ scan.axes.T, -half, half)
    offsets = np.vstack([beside, (scan.corners - scan.centre) @ scan.axes.T])[:, 1:]
    low, high = offsets.min(0) - MARGIN_MM, offsets.max(0) + MARGIN_MM
    slab = scan
    if planes.is_stack and planes.slice_mixing is None and scan.spacing[0] < 0.8 * THINNEST_SLICE_MM:
        slab = scan.coarsened([THINNEST_SLICE_MM, *scan.spacing[1:]])
    size = 4 * np.ceil((high - low) / VOXEL_MM / 4)
    centre = slab.centre + (low + high) / 2 @ scan.axes[1:]
    return Grid.around([slab.shape[0], *size], [slab.spacing[0], VOXEL_MM, VOXEL_MM], centre, scan.axes)


def lattice_of(grid: Grid) -> Grid:
    """Where the displacement of a working grid is stored."""
    return grid.resized(np.floor_divide(grid.shape, STRIDE))


class Level:
    """One resolution of the problem.

    Args:
        coarseness: in-plane voxel size, as a multiple of the working grid's.

    Attributes:
        data: (coils, planes, samples) as measured, in units of this level's voxels.
        lines: (samples,) the line that each sample belongs to.
    """

    def __init__(self, prior: PlacedPrior, scan: Grid, planes: Planes, working: Grid, coarseness: float) -> None:
        device = prior.image.device
        self.grid = grid = working.resized(np.round(np.divide(working.shape, [1, coarseness, coarseness])))
        self._scan, self._image, self.coarseness = scan, prior.image, coarseness
        self.curve: Tensor | None = None
        self.voxel_ratio = float(np.prod(scan.spacing[1:] / grid.spacing[1:]))
        self.sampling, self.data, self.lines = self.band_limited(planes)

        first, last = np.sort(grid.indices(prior.grid.points(np.outer([0, 1], np.subtract(prior.grid.shape, 1))))[:, 0])
        spare = REACH_MM / grid.spacing[0]
        start, stop = np.clip(np.round([first, last + 1]), [-spare, grid.shape[0]], [0, grid.shape[0] + spare]).astype(
            int
        )
        self._prior_grid = grid.window([start, 0, 0], [stop, *grid.shape[1:]])
        in_plane = [axis_matrix(prior.grid, grid, axis, lanczos(8), extend=False) for axis in (1, 2)]
        self._low_pass = Separable([axis_matrix(prior.grid, self._prior_grid, 0, lanczos(3)), *in_plane], device)
        self._slab = slice(-start, grid.shape[0] - start)
        self.problem = Problem(
            self._low_pass(prior.image),
            self._prior_grid,
            grid,
            lattice_of(working),
            Encoding(self.sampling),
            self.data,
            WEIGHT_CAP,
        )

    def band_limited(self, planes: Planes) -> tuple[Sampling, Tensor, Tensor]:
        """The `sampling`, `data` and `lines` of any planes of this scan."""
        grid, scan, device, axes = self.grid, self._scan, self._image.device, planes.frequencies.shape[-1]
        cycles = abs(planes.frequencies[..., -2:])
        kept = ((cycles * grid.spacing[1:] < BAND) & (cycles * scan.spacing[1:] <= 0.501)).all(-1)
        if not kept.any():
            raise InputError("The scan has no samples near the centre of k-space. Check the trajectory's unit.")
        frequencies, mixing = planes.frequencies[kept], planes.slice_mixing
        sampling = Sampling(
            grid.shape[-axes:],
            grid.spacing[-axes:],
            frequencies,
            device,
            None if mixing is None else torch.from_numpy(mixing).to(device, torch.complex64),
        )
        offset = ((grid.centre - scan.centre) @ scan.axes.T)[-axes:]
        data = planes.data[:, :, kept] * (self.voxel_ratio * np.exp(2j * np.pi * frequencies @ offset)).astype("c8")
        if grid.shape[0] != scan.shape[0]:
            data = axis_matrix(scan, grid, 0, lanczos(3)) @ data
        lines = torch.from_numpy(np.nonzero(kept)[0])
        return sampling, torch.from_numpy(np.ascontiguousarray(data)).to(device), lines.to(device)

    @cached_property
    def ramps(self) -> Tensor:
        """The terms of the contrast curve, band-limited like the prior."""
        return torch.stack([self._low_pass(ramp) for ramp in contrast.ramps(self._image)])

    def set_curve(self, curve: Tensor | None) -> None:
        """Give the prior the contrast of these weights of `ramps`, or its own."""
        self.curve = curve
        self.problem.set_prior(self.ramps[0] if curve is None else torch.tensordot(curve.to(self.ramps), self.ramps, 1))

    def set_contours(self, contours: Contours, placement: Placement) -> None:
        """Give the problem a sketch of the prior's contours."""
        if masks := placed_masks(contours, placement, self._prior_grid):
            self.problem.set_sketch(
                sketch(torch.stack(masks).to(self._image.device), self._low_pass(self._image).abs())
            )

    def still(self, image: Tensor) -> Tensor:
        """An image on the placed prior's grid, as it appears on this level's with no motion."""
        return self._low_pass(image)[..., self._slab, :, :]

    def from_scan_grid(self, images: Tensor) -> Tensor:
        """(..., *scan shape) smooth images on this level's grid."""
        return Separable.between(self._scan, self.grid, images.device, linear)(images)
