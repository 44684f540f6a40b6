"""Putting the prior where the scanner would see it."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from ..arrays import checked_rigid
from ..errors import InputError, flag
from ..grid import Grid, mapped
from ..measures.inverse import invert
from ..measures.jacobian import determinant, displacement_gradient
from ..physics.resampling import Separable, lanczos, with_midpoints
from ..physics.warping import Warp, field_tensor, is_inside, sample, vectors_at
from ..volume import Field, Volume

REACH_MM = 40.0  # how far beyond the slab the prior is kept, for tissue that moves in
LEAST_OVERLAP = 0.1


@dataclass(frozen=True, eq=False)
class Placement:
    """This is the known part of the map from the scan's raw coordinates to the prior.

    Attributes:
        rigid: (4, 4), on-board to prior LPS points.
        gradient_error: raw point + vector = true point, with points counted from the isocentre.
        isocentre: (3,) LPS mm.
    """

    rigid: np.ndarray = field(default_factory=lambda: np.eye(4))
    gradient_error: Field | None = None
    isocentre: np.ndarray = field(default_factory=lambda: np.zeros(3))

    @property
    def distortion(self) -> Field | None:
        """This is the gradients' error in the patient's coordinates."""
        if self.gradient_error is None:
            return None
        grid = self.gradient_error.grid
        return replace(self.gradient_error, grid=replace(grid, origin=grid.origin + self.isocentre))

    @classmethod
    def of(cls, rigid: np.ndarray | None, distortion: Field | None) -> "Placement":
        """Return the placement that a user's optional transform and distortion give."""
        return cls(np.eye(4) if rigid is None else checked_rigid("`initial_transform`", rigid), distortion)

    def shifted(self, shift: np.ndarray) -> "Placement":
        """This placement after on-board points have moved by (3,) LPS mm."""
        translation = np.eye(4)
        translation[:3, 3] = shift
        return replace(self, rigid=self.rigid @ translation)

    def to_prior(self, points: np.ndarray) -> np.ndarray:
        """Return (..., 3) LPS points of the placed prior, as points of the prior itself."""
        if self.distortion is not None:
            points = points + vectors_at(self.distortion, points)
        return mapped(self.rigid, points)

    def whole_field(self, motion: Field) -> Field:
        """From true on-board points to the prior, given the motion from raw points to the placed prior."""
        points = motion.grid.all_points()
        if self.distortion is None:
            moved = points + motion.vectors
        else:
            moved = points + invert(self.distortion, motion.grid).vectors
            moved += vectors_at(motion, moved)
        return Field((self.to_prior(moved) - points).astype(np.float32), motion.grid)


@dataclass(frozen=True, eq=False)
class PlacedPrior:
    """This is the prior on a grid with the scan's axes.

    Attributes:
        image: (slices, rows, columns), real or complex, with bright tissue near 1.
        known: like `image`; 1 where the prior has data. None if it has everywhere.
    """

    image: Tensor
    grid: Grid
    known: Tensor | None


def brightness(array: np.ndarray) -> float:
    """Return the intensity that is scaled to 1: the 99th percentile, or the peak of a nearly empty image."""
    some = abs(array[:, ::3, ::3] * np.float32(1))  # a mask has no percentile
    return float(np.percentile(some, 99) or abs(array).max())


def check_overlap(prior: Grid, scan: Grid) -> None:
    """Refuse a prior that shares next to nothing with the scan."""
    shares = [a.contains(b.resized((12, 12, 12)).all_points()).mean() for a, b in ((prior, scan), (scan, prior))]
    if max(shares) < LEAST_OVERLAP:
        raise InputError(
            f"The prior lies outside the scan: their centres are {np.linalg.norm(prior.centre - scan.centre):.0f} mm"
            f" apart. Check that both show the same anatomy, or align them with {flag('initial_transform')}."
        )


def place(prior: Volume, scan: Grid, placement: Placement, device: torch.device) -> PlacedPrior:
    """Reorient the prior, and resample it only if it is oblique to the scan or must be distorted."""
    array, grid = _reoriented(prior.array, prior.grid.moved(np.linalg.inv(placement.rigid)), scan.axes)
    check_overlap(grid, scan)
    scaled = np.divide(
        array, brightness(array), dtype=np.complex64 if np.iscomplexobj(array) else np.float32, order="C"
    )
    image, known = torch.from_numpy(scaled).to(device), None
    if placement.distortion is not None or not np.allclose(grid.axes, scan.axes, atol=1e-4):
        image, grid, known = _resampled(image, grid, scan, placement.distortion)
    return PlacedPrior(image, grid, known)


def _reoriented(array: np.ndarray, grid: Grid, axes: np.ndarray) -> tuple[np.ndarray, Grid]:
    """Return the same voxels, with each array axis as near as possible to one of `axes`."""
    order = grid.nearest_axes(axes)
    signs = np.where((axes * grid.axes[order]).sum(1) < 0, -1, 1)
    corner = np.zeros(3)
    corner[order] = (signs < 0) * (np.array(grid.shape)[order] - 1)
    array = np.flip(array.transpose(order), tuple(np.flatnonzero(signs < 0)))
    return array, Grid(array.shape, grid.spacing[order], grid.points(corner), grid.axes[order] * signs[:, None])


def _resampled(image: Tensor, grid: Grid, scan: Grid, distortion: Field | None) -> tuple[Tensor, Grid, Tensor]:
    device = image.device
    spacing = np.maximum(scan.spacing, [1.5, 2, 2])  # finer detail is never used
    wanted = Grid.around(scan.shape, spacing, scan.centre, scan.axes)
    half = scan.extent * [0.5, 1, 1] + [REACH_MM, 0, 0]
    corners = np.clip((grid.corners - scan.centre) @ scan.axes.T, -half, half) @ scan.axes + scan.centre
    target = wanted.covering(corners)
    needed = grid.coarsened(spacing * 0.95)
    sharpen, halves = with_midpoints(needed, device)
    source = sharpen(Separable.between(grid, needed, device, lanczos(3))(image))
    offsets, density = torch.zeros((3, *target.shape), device=device), torch.ones((), device=device)
    if distortion is not None:
        offsets = sample(field_tensor(distortion, device), Warp(distortion.grid, target, device).at_rest)
        along_axes = torch.einsum("dc,c...->d...", offsets.new_tensor(target.axes), offsets)
        density = determinant(
            displacement_gradient(along_axes, target.spacing)
        )  # signal piles up where the image is squeezed
    known = is_inside(Warp(grid, target, device, np.eye(3)).coordinates(offsets))
    values = sample(source[None], Warp(halves, target, device, np.eye(3)).coordinates(offsets))[0]
    return values * density, target, known.float()
