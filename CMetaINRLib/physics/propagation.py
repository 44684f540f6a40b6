"""Propagating the prior and its contours through a field."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..contours import Contours
from ..grid import Grid
from ..volume import Field, Volume
from .labels import LabelSampler
from .resampling import Separable, axis_matrix, linear
from .warping import Warp, field_tensor, is_inside, sample

CACHED_VOXELS = 2**18  # slabs of this size stay in the processor's cache, and need no fresh memory


def as_field(displacement: Tensor, grid: Grid) -> Field:
    """Return (3, *grid.shape) mm along the grid's axes, as LPS vectors."""
    return Field((displacement.movedim(0, -1) @ displacement.new_tensor(grid.axes)).cpu().numpy(), grid)


def propagate(
    field: Field, grid: Grid, prior: Volume, contours: Contours | None, device: torch.device
) -> tuple[Field, Volume, Contours | None]:
    """The field, the warped magnitude of the prior and the moved contours on `grid`, which has the field's axes."""
    magnitude = abs(prior.array) if np.iscomplexobj(prior.array) else prior.array
    source = torch.as_tensor(magnitude, dtype=torch.float32, device=device)[None]
    layers: np.ndarray = np.empty((0, 1, 1, 1), np.uint8) if contours is None else contours.layers
    samplers, moved = [*map(LabelSampler, layers)], np.empty((len(layers), *grid.shape), layers.dtype)
    dense, warped = np.empty((*grid.shape, 3), np.float32), np.empty(grid.shape, np.float32)
    matrices = [axis_matrix(field.grid, grid, axis, linear) for axis in range(3)]
    coarse = field_tensor(field, device).contiguous()
    depth = max(CACHED_VOXELS // math.prod(grid.shape[1:]), 1) if device.type == "cpu" else grid.shape[0]
    for start in range(0, grid.shape[0], depth):
        part = slice(start, min(start + depth, grid.shape[0]))
        slab = grid.window([part.start, 0, 0], [part.stop, *grid.shape[1:]])
        vectors = Separable([matrices[0][part], *matrices[1:]], device)(coarse)
        dense[part] = torch.stack(vectors.unbind(), -1).cpu().numpy()
        at = Warp(prior.grid, slab, device, np.eye(3)).coordinates(vectors)
        warped[part] = (sample(source, at)[0] * is_inside(at)).cpu().numpy()
        if contours is not None and not contours.grid.matches(prior.grid):
            at = Warp(contours.grid, slab, device, np.eye(3)).coordinates(vectors)
        for layer, sampler in zip(moved, samplers, strict=True):
            layer[part] = sampler(at)
    return Field(dense, grid), Volume(warped, grid), contours and replace(contours, layers=moved, grid=grid)
