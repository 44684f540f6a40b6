"""All that depends only on the prior and the scan's geometry."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..contours import Contours
from ..grid import Grid
from ..networks.ksregnet import STRIDE, VOXEL_MM
from ..physics.forward_model import LatticeWarp
from ..physics.resampling import Separable, axis_matrix, lanczos
from ..physics.warping import Warp, is_inside, sample
from ..volume import Volume
from . import contrast
from .contour_channels import contour_channels, placed_masks
from .placement import REACH_MM, PlacedPrior, Placement, place

THINNEST_SLICE_MM = 3.0  # thinner ones cost time, and show the fit nothing more
MARGIN_MM = 6.0  # room for the low-pass filter's ringing


def lattice_of(grid: Grid) -> Grid:
    """Return the grid on which the displacement of a working grid is stored."""
    return grid.resized(np.floor_divide(grid.shape, STRIDE))


@dataclass(frozen=True, eq=False)
class PreparedPrior:
    """This is the prior, placed on the device for every scan of one geometry, and band-limited on demand.

    Attributes:
        contours: those that KS-RegNet is shown, if any.
        scan: the scans' grid.
        merges_slices: their thin slices may be merged.
    """

    volume: Volume
    contours: Contours | None
    placement: Placement
    scan: Grid
    merges_slices: bool
    device: torch.device
    _levels: dict[float, "Level"] = field(default_factory=dict, init=False)

    def shifted(self, shift: np.ndarray) -> "PreparedPrior":
        """Return the prior as it lies after on-board points have moved by (3,) LPS mm."""
        return replace(self, placement=self.placement.shifted(shift))

    @cached_property
    def placed(self) -> PlacedPrior:
        """This is the prior on a grid with the scan's axes."""
        return place(self.volume, self.scan, self.placement, self.device)

    @cached_property
    def grid(self) -> Grid:
        """The working grid is KS-RegNet's: the scan's slices, and in plane the scan and what the prior adds to it."""
        scan = slab = self.scan
        half = scan.extent * [0, 1, 1]  # readout oversampling sees up to twice the field of view
        beside = np.clip((self.placed.grid.corners - scan.centre) @ scan.axes.T, -half, half)
        offsets = np.vstack([beside, (scan.corners - scan.centre) @ scan.axes.T])[:, 1:]
        low, high = offsets.min(0) - MARGIN_MM, offsets.max(0) + MARGIN_MM
        if self.merges_slices and scan.spacing[0] < 0.8 * THINNEST_SLICE_MM:
            slab = scan.coarsened([THINNEST_SLICE_MM, *scan.spacing[1:]])
        size = 4 * np.ceil((high - low) / VOXEL_MM / 4)
        centre = slab.centre + (low + high) / 2 @ scan.axes[1:]
        return Grid.around([slab.shape[0], *size], [slab.spacing[0], VOXEL_MM, VOXEL_MM], centre, scan.axes)

    @cached_property
    def lattice(self) -> Grid:
        """The displacement lies on this grid at every level."""
        return lattice_of(self.grid)

    def at(self, pixel_mm: float) -> "Level":
        """Return the prior band-limited to pixels of about this size."""
        if pixel_mm not in self._levels:
            coarseness = pixel_mm / VOXEL_MM
            grid = self.grid.resized(np.round(np.divide(self.grid.shape, [1, coarseness, coarseness])))
            self._levels[pixel_mm] = Level(self.placed, grid, self.lattice)
        return self._levels[pixel_mm]

    @cached_property
    def contour_channels(self) -> Tensor | None:
        """These are (2, ...) `sharpened` images for the warp of KS-RegNet's level, or None if no contour shows."""
        level = self.at(VOXEL_MM)
        masks = placed_masks(self.contours, self.placement, level.warp.source) if self.contours else []
        if not masks:
            return None
        return level.warp.sharpened(contour_channels(torch.stack(masks).to(self.device), level.image.abs()))


class Level:
    """This is the placed prior at one in-plane resolution. Its images lie on `warp.source`, which outreaches the slab.

    Attributes:
        image: the prior itself.
    """

    def __init__(self, placed: PlacedPrior, grid: Grid, lattice: Grid) -> None:
        self.grid, self._placed, prior, device = grid, placed, placed.grid, placed.image.device
        first, last = np.sort(grid.indices(prior.points(np.outer([0, 1], np.subtract(prior.shape, 1))))[:, 0])
        spare, slices = REACH_MM / grid.spacing[0], grid.shape[0]
        start, stop = np.clip(np.round([first, last + 1]), [-spare, slices], [0, slices + spare]).astype(int)
        source = grid.window([start, 0, 0], [stop, *grid.shape[1:]])
        in_plane = [axis_matrix(prior, grid, axis, lanczos(8), extend=False) for axis in (1, 2)]
        self._low_pass = Separable([axis_matrix(prior, source, 0, lanczos(3)), *in_plane], device)
        self._slab = slice(-start, slices - start)
        self.warp, self.image = LatticeWarp(source, grid, lattice, device), self._low_pass(placed.image)

    @cached_property
    def sharpened(self) -> Tensor:
        """This is the `image`, ready for the warp."""
        return self.warp.sharpened(self.image)

    @cached_property
    def ramps(self) -> Tensor:
        """These are the terms of the contrast curve, band-limited like the prior."""
        return torch.stack([self._low_pass(ramp) for ramp in contrast.ramps(self._placed.image)])

    @cached_property
    def still_phase(self) -> Tensor | None:
        """This is the (*grid.shape) smooth phase of a complex prior, which stays with the scanner."""
        return None if self._placed.phase is None else self._low_pass(self._placed.phase)[self._slab].sgn()

    @cached_property
    def known(self) -> Tensor:
        """These (*grid.shape) booleans say where the prior has data."""
        at, known = Warp(self._placed.grid, self.grid, self.warp.device).at_rest, self._placed.known
        return is_inside(at) if known is None else (sample(known[None], at)[0] > 0.5) & is_inside(at)
