"""A plain image from k-space, for previews, priors and reference scans."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from ..grid import Grid
from ..scan import Scan
from ..volume import Volume
from .coils import mix_coils, virtual_coils
from .delays import find_delay, with_delay
from .encoding import Sampling, squared
from .hybrid import to_hybrid_space
from .resampling import blurred

COIL_MM = 20.0  # coil sensitivities have no finer detail


def reconstruct(scan: Scan, keep_phase: bool = False, pixel_mm: float = 0.0) -> Volume:
    """Return the density-weighted adjoint over the scan's field of view, as the root sum of squares over coils.

    Args:
        keep_phase: give that magnitude the tissue's phase.
        pixel_mm: finer detail in plane is left out.
    """
    hybrid = to_hybrid_space(mix_coils(scan, virtual_coils(scan, kept_energy=0.99)))
    hybrid = with_delay(hybrid, find_delay(hybrid))
    grid = scan.grid
    if (coarser := grid.coarsened(np.maximum(grid.spacing, [0, pixel_mm, pixel_mm]))).shape != grid.shape:
        grid = Grid.around(coarser.shape, coarser.spacing, grid.centre, grid.axes)
    kept = (abs(hybrid.frequencies[..., -2:]) * grid.spacing[1:] <= 0.501).all(-1)
    sampling = Sampling.for_whole(grid, hybrid.frequencies[kept])
    images: Iterable[Tensor] = (
        sampling.adjoint(torch.from_numpy(coil[:, kept]) * sampling.weights) for coil in hybrid.data
    )
    images = [*images] if keep_phase else images  # a preview holds only one coil at a time
    image = reduce(torch.add, map(squared, images)).sqrt()
    return Volume((image * _phase([*images], grid) if keep_phase else image).numpy(), grid, scan.identity)


def _phase(images: list[Tensor], grid: Grid) -> Tensor:
    """Return the tissue's (*grid.shape) phase factors, from the coils' images.

    They have one coil's smooth phase too. That is the coil which is nowhere weak, since a null would add a vortex.
    """
    few = grid.resized(images[0][:, ::2, ::2].shape)
    power = torch.stack([blurred(squared(image[:, ::2, ::2]), few, COIL_MM).flatten() for image in images])
    total = power.sum(0)
    anchor = images[int((power / total)[:, total > 0.1 * total.mean()].log().mean(1).argmax())].conj()
    return reduce(torch.add, (blurred(image * anchor, grid, COIL_MM).conj() * image for image in images)).sgn()
