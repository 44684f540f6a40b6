"""Data with their linear operator, noise and held-out lines, at any resolution."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from ..grid import Grid
from ..scan import Scan
from ..volume import Volume
from .encoding import Operator

BAND = 0.45  # cycles per voxel; the low-pass filter on the prior is flat up to here
HELD_OUT_SHARE = 0.07  # one spoke of 13: enough for a check, and little lost to the fit


@dataclass(frozen=True, eq=False)
class Samples:
    """These are a measurement's data within the band of one grid.

    Attributes:
        data: (coils, planes, samples), in units of that grid's voxels.
        held_out: (samples,) booleans; these check the fit before they join it.
        noise_scale: a sample's noise variance over the measurement's `noise_variance`.
        coil_maps: (coils, *grid.shape) sensitivities, if the user supplied them.
    """

    sampling: Operator
    data: Tensor
    held_out: Tensor
    noise_scale: float
    coil_maps: Tensor | None


@dataclass(frozen=True, eq=False)
class Measurement(ABC):
    """This is what was measured of the on-board anatomy. Each kind of `source` brings its own operator."""

    source: Scan | Volume
    device: torch.device
    _bands: dict[Grid, Samples] = field(default_factory=dict, init=False)

    @property
    def grid(self) -> Grid:
        """The results are wanted on this grid."""
        return self.source.grid

    @property
    @abstractmethod
    def cropped(self) -> bool:
        """Whether nothing shows beyond the field of view, as in an image. Raw readouts see past it."""

    @property
    @abstractmethod
    def has_whole_slices(self) -> bool:
        """Whether each plane is a slice of its own, so that thin ones can be merged."""

    @cached_property
    @abstractmethod
    def noise_variance(self) -> float:
        """This is the variance of one of the source's values, on the scale of the samples."""

    def on(self, grid: Grid) -> Samples:
        """Return the samples that a grid with the source's axes can predict."""
        if grid not in self._bands:
            self._bands[grid] = self._band_limited(grid)
        return self._bands[grid]

    @abstractmethod
    def _band_limited(self, grid: Grid) -> Samples: ...
