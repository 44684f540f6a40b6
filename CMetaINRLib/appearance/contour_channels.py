"""The prior's contours as two images, for the models that take them as an input."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..contours import Contours
from ..grid import Grid
from ..physics.warping import coordinates_of, sample
from .placement import Placement

LARGEST_ML = 1000.0  # outlines of the body or a lung would hide the rest
MARGIN_MM = 10.0  # room for the scanner's distortion


def placed_masks(contours: Contours, placement: Placement, grid: Grid) -> list[Tensor]:
    """(*grid.shape) shares of each voxel, for every structure of modest size that the placed prior shows there."""
    masks = []
    for structure in contours.structures:
        mask = contours.mask(structure)
        if not 0 < np.count_nonzero(mask) * contours.grid.spacing.prod() / 1000 <= LARGEST_ML:
            continue
        spans = [np.flatnonzero(mask.any(others))[[0, -1]] + [0, 1] for others in ((1, 2), (0, 2), (0, 1))]
        box = contours.grid.window(*np.transpose(spans))
        corners, margin = grid.indices(box.moved(np.linalg.inv(placement.rigid)).corners), MARGIN_MM / grid.spacing
        low, high = np.clip([corners.min(0) - margin, corners.max(0) + margin + 1], 0, grid.shape).astype(int)
        if (low < high).all():
            points = grid.window(low, high).resized((high - low) * [1, 2, 2]).all_points()
            cropped = torch.from_numpy(mask[*(slice(*span) for span in spans)]).float()
            shares = sample(cropped[None], coordinates_of(box, placement.to_prior(points)), "zeros")
            masks.append(torch.zeros(grid.shape))
            masks[-1][*map(slice, low, high)] = functional.avg_pool2d(shares[0], 2)
    return masks


def contour_channels(masks: Tensor, prior: Tensor) -> Tensor:
    """Return (2, ...): where there is any structure, and each structure filled with its mean brightness in the prior.

    Neither depends on the structures' names, numbers or order.

    Args:
        masks: (structures, ...) the share of each voxel.
        prior: (...) real.
    """
    shades = (masks.flatten(1) @ prior.flatten() / (masks.flatten(1).sum(1) + 1e-3)).clamp(min=1e-3)
    covered = masks.sum(0)
    return torch.stack([covered, torch.tensordot(shades / shades.max(), masks, 1)]) / covered.clamp(min=1)
