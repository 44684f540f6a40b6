"""Coil maps, phase and gain, which are linear in the data once the anatomy is in place."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.polynomial.legendre import legvander
from torch import Tensor

from ..grid import Grid
from ..physics.encoding import Encoding, squared
from ..physics.resampling import Separable

STIFFNESS = 0.01  # how strongly higher degrees are held back, per unit of relative misfit


def _polynomials(grid: Grid, degrees: tuple[int, ...]) -> list[np.ndarray]:
    """Per axis, (size, degree + 1) Legendre polynomials across the field of view."""
    return [legvander((2 * np.arange(n) + 1) / n - 1, degree) for n, degree in zip(grid.shape, degrees, strict=True)]


@dataclass(frozen=True)
class SmoothMaps:
    """Complex polynomials over the working field of view: `coefficients` is (coils, *degrees + 1)."""

    coefficients: Tensor

    def on(self, grid: Grid) -> Tensor:
        """Return (coils, *grid.shape) on any level's grid."""
        degrees = tuple(size - 1 for size in self.coefficients.shape[1:])
        return Separable(_polynomials(grid, degrees), self.coefficients.device)(self.coefficients)


def fit_gain(predicted: Tensor, measured: Tensor, weights: Tensor) -> Tensor:
    """Return the one complex factor that takes (coils, planes, samples) predicted to measured.

    Its size matches their energies; least squares would shrink it for as long as the anatomy is out of place.
    """
    size = ((squared(measured) * weights).sum() / (squared(predicted) * weights).sum().clamp(min=1e-30)).sqrt()
    return size * torch.exp(1j * (predicted.conj() * measured * weights).sum().angle())


def fit_maps(
    encoding: Encoding, image: Tensor, grid: Grid, measured: Tensor, planes: Tensor, misfit: float
) -> SmoothMaps:
    """Least-squares polynomials that multiply the encoding's maps.

    Each measured coil gets its own, unless the encoding has a map per coil already; then they share one.

    Args:
        image: (slices, rows, columns) the anatomy.
        planes: (planes,) their weights.
        misfit: the relative error expected to remain; the larger it is, the smoother the maps.
    """
    stacked, shared = encoding.sampling.slice_by_slice, encoding.maps is not None and len(encoding.maps) > 1
    # Each term costs a transform of the whole image, so one slice can afford the most and a 3D trajectory the fewest.
    in_plane = 4 if shared else 5 if not stacked else 7 if grid.shape[0] > 1 else 14
    degrees = (min(4 if stacked else 3, (grid.shape[0] - 1) // 2), in_plane, in_plane)
    along = [torch.tensor(each, dtype=torch.float32, device=image.device) for each in _polynomials(grid, degrees)]
    # In a stack a polynomial along the slices just scales each plane, so it needs no transform of its own.
    by_plane = along[0] if stacked else image.new_ones(1, 1)
    terms = [
        (z, y, x)
        for z, y, x in np.ndindex(1 if stacked else degrees[0] + 1, in_plane + 1, in_plane + 1)
        if z + y + x <= in_plane
    ]
    root = (encoding.weights * planes[:, None]).sqrt()
    columns = torch.stack(
        [
            encoding(image * (along[0][:, z, None, None] * torch.outer(along[1][:, y], along[2][:, x]))) * root
            for z, y, x in terms
        ],
        -1,
    )
    design = columns.movedim(0, 1).flatten(1, 2)  # (planes, rows of the system, terms)
    wanted = (measured * root).movedim(0, 1).flatten(1)[..., None] if shared else (measured * root).movedim(0, -1)
    mixing = by_plane.to(torch.complex128)
    normal = torch.einsum("pa,pb,pij->aibj", mixing, mixing, (design.mH @ design).to(mixing)).flatten(2).flatten(0, 1)
    right = torch.einsum("pa,pic->aic", mixing, (design.mH @ wanted).to(mixing)).flatten(0, 1)
    where = torch.tensor([(a + z, y, x) for a in range(by_plane.shape[1]) for z, y, x in terms], device=image.device)
    ridge = normal[0, 0].real * (STIFFNESS * misfit * (where.sum(1) / in_plane) ** 3 + 1e-9)
    coefficients = measured.new_zeros((right.shape[1], *(degree + 1 for degree in degrees)))
    coefficients[:, *where.T] = torch.linalg.solve(normal + torch.diag(ridge), right).T.to(coefficients)
    return SmoothMaps(coefficients)
