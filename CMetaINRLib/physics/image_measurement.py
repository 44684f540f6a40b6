"""A whole on-board image as a measurement."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..grid import Grid
from ..volume import Volume
from .measurement import BAND, HELD_OUT_SHARE, Measurement, Samples
from .resampling import axis_matrix, lanczos

EDGE_PIXELS = 3  # how far a band-limited edge rings beyond the field of view


class CartesianSampling:
    """This is the in-plane Fourier series over an image's field of view, of slices on any grid with its axes.

    By Parseval's theorem, comparing those coefficients compares the images, and they can be weighed as k-space is.

    Args:
        orders: along rows and along columns, the cycles per field of view.

    Attributes:
        frequencies: (samples, 2) in cycles per mm.
        weights: (samples,) under which the adjoint keeps an image's intensity.
    """

    slice_by_slice = True

    def __init__(self, image: Grid, grid: Grid, orders: list[np.ndarray], device: torch.device) -> None:
        cycles = [each / side for each, side in zip(orders, image.extent[1:], strict=True)]
        first, matrices = (grid.origin - image.corners.mean(0)) @ image.axes.T, []
        for axis, frequencies in enumerate(cycles, 1):
            places = first[axis] + grid.spacing[axis] * np.arange(grid.shape[axis])
            near = abs(places) < image.extent[axis] / 2 + EDGE_PIXELS * grid.spacing[axis]
            matrices.append(near * np.exp(-2j * np.pi * np.outer(frequencies, places)))
        self._rows, self._columns = (torch.from_numpy(each).to(device, torch.complex64) for each in matrices)
        self.frequencies = np.stack(np.meshgrid(*cycles, indexing="ij"), -1).reshape(-1, 2)
        share = float(np.prod(grid.spacing[1:] / image.extent[1:]))
        self.weights = torch.full((len(self.frequencies),), share, device=device)

    def __call__(self, images: Tensor) -> Tensor:
        """Map (..., slices, rows, columns) to (..., slices, samples)."""
        return (self._rows @ images.to(self._rows) @ self._columns.T).flatten(-2)

    def adjoint(self, samples: Tensor) -> Tensor:
        """Map (..., slices, samples) to (..., slices, rows, columns)."""
        return self._rows.mH @ samples.unflatten(-1, (len(self._rows), -1)) @ self._columns.conj()


@dataclass(frozen=True, eq=False)
class ImageMeasurement(Measurement):
    """This compares the warped prior with an image, within that image's field of view and at its resolution."""

    source: Volume

    @property
    def cropped(self) -> bool:
        return True

    @property
    def has_whole_slices(self) -> bool:
        return True

    @cached_property
    def noise_variance(self) -> float:
        """This is a voxel's, from the finest checkerboard in the image, which anatomy hardly has."""
        differences = np.diff(np.diff(self._scaled[:, :, ::2], 2, 1), 2, 2) / 6
        return float(np.median(abs(differences)) / 0.6745) ** 2 if differences.size else 0.0

    @cached_property
    def _scaled(self) -> np.ndarray:
        array = self.source.array.astype(np.complex64 if np.iscomplexobj(self.source.array) else np.float32)
        return array / np.abs(array).max()

    def _band_limited(self, grid: Grid) -> Samples:
        own, orders = self.grid, []
        for axis in (1, 2):
            every = np.arange(own.shape[axis]) - own.shape[axis] // 2
            orders.append(every[abs(every) / own.extent[axis] * grid.spacing[axis] < BAND])
        slices = torch.from_numpy(np.tensordot(axis_matrix(own, grid, 0, lanczos(3)), self._scaled, 1)).to(self.device)
        voxel_ratio, period = float(np.prod(own.spacing[1:] / grid.spacing[1:])), round(1 / HELD_OUT_SHARE)
        # A real image's opposite lines say the same, so they are held out in pairs.
        held_out = np.repeat(abs(orders[0]) % period == period // 2, len(orders[1]))
        return Samples(
            CartesianSampling(own, grid, orders, self.device),
            voxel_ratio * CartesianSampling(own, own, orders, self.device)(slices)[None],
            torch.from_numpy(held_out).to(self.device),
            voxel_ratio**2 * own.shape[1] * own.shape[2] * grid.shape[0] / own.shape[0],
            None,
        )
