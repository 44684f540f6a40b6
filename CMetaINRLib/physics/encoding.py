"""The forward model: what each coil measures of an image."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from ..grid import Grid
from .density import density_weights
from .nufft import Nufft

DENSITY_REACH_MM = 25.0


def squared(values: Tensor) -> Tensor:
    """|values|^2 of a complex tensor, without the square root of `abs`."""
    return (values * values.conj()).real


@lru_cache(maxsize=2)  # the two levels of an estimate; a scanner repeats its trajectory
def _plan(
    shape: tuple[int, ...], cycles: bytes, reach: tuple[float, ...], device: torch.device | str
) -> tuple[Nufft, Tensor]:
    frequencies = np.frombuffer(cycles).reshape(-1, len(shape))
    nufft = Nufft(shape, frequencies, device, 5 if len(shape) == 2 else 4)
    return nufft, density_weights(frequencies, np.array(reach), max(shape), device)


class Operator(Protocol):
    """This is a linear map from (..., slices, rows, columns) images to (..., planes, samples), with its adjoint.

    Attributes:
        frequencies: (samples, 2 or 3) in cycles per mm.
        weights: (samples,) under which the adjoint keeps an image's intensity.
        slice_by_slice: each plane is a slice, and all are sampled alike.
    """

    frequencies: np.ndarray
    weights: Tensor
    slice_by_slice: bool

    def __call__(self, images: Tensor) -> Tensor: ...

    def adjoint(self, samples: Tensor) -> Tensor: ...


class Sampling:
    """This is a trajectory planned for one matrix and spacing.

    Two axes sample every slice alike, as a stack of stars does once it has been transformed along kz;
    the measurement then has one plane per slice. Three axes give one plane.

    Args:
        shape, spacing: of the image's last two or three axes; mm.
        frequencies: (samples, axes) in cycles per mm.
        slice_mixing: (slices, slices) complex projection onto the measured partitions, if some are missing.
        reach: mm; the size of object for which the density weights are made.

    Attributes:
        weights: (samples,) density weights.
    """

    def __init__(
        self,
        shape: Sequence[int],
        spacing: np.ndarray,
        frequencies: np.ndarray,
        device: torch.device | str = "cpu",
        slice_mixing: Tensor | None = None,
        reach: float | np.ndarray = DENSITY_REACH_MM,
    ) -> None:
        self.frequencies, self.slice_by_slice, self._mixing = frequencies, len(shape) == 2, slice_mixing
        cycles = np.asarray(frequencies * spacing, float).tobytes()
        self._nufft, self.weights = _plan(tuple(shape), cycles, tuple(reach / spacing), device)

    @classmethod
    def for_whole(cls, grid: Grid, frequencies: np.ndarray, device: torch.device | str = "cpu") -> "Sampling":
        """Plan a well-sampled trajectory, with weights that suit an object as large as the field of view."""
        axes = frequencies.shape[1]
        reach = grid.extent[-axes:] / (3 if axes == 2 else 6)
        return cls(grid.shape[-axes:], grid.spacing[-axes:], frequencies, device, reach=reach)

    def __call__(self, images: Tensor) -> Tensor:
        """Map (..., slices, rows, columns) to (..., planes, samples)."""
        samples = self._nufft(images)
        return self._mixed(samples) if self.slice_by_slice else samples.unsqueeze(-2)

    def adjoint(self, samples: Tensor) -> Tensor:
        """Map (..., planes, samples) to (..., slices, rows, columns)."""
        return self._nufft.adjoint(self._mixed(samples) if self.slice_by_slice else samples.squeeze(-2))

    def _mixed(self, samples: Tensor) -> Tensor:
        return samples if self._mixing is None else self._mixing @ samples


@dataclass(frozen=True)
class Encoding:
    """Coil maps, then sampling.

    Attributes:
        maps: (coils, slices, rows, columns) complex sensitivities, or None for one uniform coil.
        used: (samples,) 0 for samples that are held out and about 1 for the rest, or None to use all.
    """

    sampling: Operator
    maps: Tensor | None = None
    used: Tensor | None = None

    @cached_property
    def weights(self) -> Tensor:
        """These are the (samples,) density weights."""
        return self.sampling.weights if self.used is None else self.sampling.weights * self.used

    @cached_property
    def _power(self) -> Tensor | float:
        if self.maps is None:
            return 1.0
        power = squared(self.maps).sum(0)
        return power + 0.01 * power[:, ::4, ::4].median()

    def __call__(self, image: Tensor) -> Tensor:
        """Map (slices, rows, columns) to (coils, planes, samples)."""
        return self.sampling(image[None] if self.maps is None else self.maps * image)

    def adjoint(self, samples: Tensor) -> Tensor:
        """Map (coils, planes, samples) to (slices, rows, columns) complex."""
        images = self.sampling.adjoint(samples)
        return images[0] if self.maps is None else (self.maps.conj() * images).sum(0)

    def combined(self, weighted: Tensor) -> Tensor:
        """Return the coil-combined image of density-weighted (coils, planes, samples), on the scale of the prior."""
        return self.adjoint(weighted) / self._power

    def gridded(self, samples: Tensor) -> Tensor:
        """Return the `combined` image of (coils, planes, samples), under their own density weights."""
        return self.combined(samples * self.weights)
