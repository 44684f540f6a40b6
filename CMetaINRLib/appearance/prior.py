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
from ..physics.resampling import Separable, axis_matrix, lanczos, low_pass
from ..physics.warping import Warp, is_inside
from ..volume import Volume
from .contour_channels import contour_channels, placed_masks
from .contrast import tissue_classes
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
        cropped: they show nothing beyond their field of view, as an image does. Raw data do.
    """

    volume: Volume
    contours: Contours | None
    placement: Placement
    scan: Grid
    merges_slices: bool
    cropped: bool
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
            self._levels[pixel_mm] = Level(self, grid, None if pixel_mm <= VOXEL_MM else self.at(VOXEL_MM))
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

    Anatomy goes on beyond the prior's edges, so its border is continued. An edge that moved would hold the field back.

    Args:
        finer: a level whose tissue classes this one shrinks, since a class of a blurred image means little.

    Attributes:
        image: the prior itself.
        known: (*grid.shape) from 0 to 1, where the prior has data.
        in_scan: (rows, columns) from 0 to 1, the scan's field of view.
        window: (rows, columns) from 0 to 1, where the scan shows the prior.
    """

    def __init__(self, prior: PreparedPrior, grid: Grid, finer: "Level | None") -> None:
        self.grid, self._finer, placed, device = grid, finer, prior.placed, prior.device
        ends = placed.grid.points(np.outer([0, 1], np.subtract(placed.grid.shape, 1)))
        first, last = np.sort(grid.indices(ends)[:, 0])
        spare, slices = REACH_MM / grid.spacing[0], grid.shape[0]
        start, stop = np.clip(np.round([first, last + 1]), [-spare, slices], [0, slices + spare]).astype(int)
        source = grid.window([start, 0, 0], [stop, *grid.shape[1:]])
        self.warp = LatticeWarp(source, grid, prior.lattice, device)
        self.image = low_pass(placed.grid, source, device)(placed.image)
        self.in_scan, window = _field_of_view(prior.scan, grid, device), _field_of_view(placed.grid, grid, device)
        known = is_inside(Warp(placed.grid, grid, device).at_rest).any(2, keepdim=True).any(1, keepdim=True).float()
        if placed.known is not None:
            known = known * Separable.between(placed.grid, grid, device)(placed.known)
            window = window * known.amax(0)
        self.known = torch.minimum(known, window).clamp(0, 1)
        self.window = torch.minimum(window, self.in_scan) if prior.cropped else window

    @cached_property
    def sharpened(self) -> Tensor:
        """This is the `image`, ready for the warp."""
        return self.warp.sharpened(self.image)

    @cached_property
    def classes(self) -> Tensor:
        """These are the prior's (classes, ...) tissue classes."""
        if self._finer is None:
            return tissue_classes(self.image.abs())
        return low_pass(self._finer.warp.source, self.warp.source, self.warp.device)(self._finer.classes)

    @cached_property
    def sharpened_classes(self) -> Tensor:
        """These are the `classes`, ready for the warp."""
        return self.warp.sharpened(self.classes)


def _field_of_view(box: Grid, grid: Grid, device: torch.device) -> Tensor:
    """Return the (rows, columns) image of a box, band-limited to a grid."""
    rows, columns = (axis_matrix(box, grid, axis, lanczos(8), extend=False).sum(1) for axis in (1, 2))
    return torch.from_numpy(np.outer(rows, columns)).to(device)
