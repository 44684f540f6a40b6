"""One prior and one measurement, at one resolution."""

import torch
from torch import Tensor

from ..grid import Grid
from ..physics.encoding import Encoding, squared
from ..physics.resampling import Separable, with_midpoints
from ..physics.warping import Warp, sample


class Problem:
    """Predicts k-space from a displacement, and makes the networks' inputs.

    A displacement is (3, *lattice.shape) mm along the grid's axes.

    Args:
        prior: (slices, rows, columns) on `prior_grid`, with the spacing of `grid`, about 0 to 1.
        measured: (coils, planes, samples), on the scale of `encoding(prior)`.
        weight_cap: the quantile at which the density weights level off in the misfit.

    Attributes:
        weights: (samples,) of the misfit, scaled so that a measured plane has an energy of 1 on average.
    """

    def __init__(
        self,
        prior: Tensor,
        prior_grid: Grid,
        grid: Grid,
        lattice: Grid,
        encoding: Encoding,
        measured: Tensor,
        weight_cap: float = 1.0,
    ) -> None:
        self.grid, self.lattice, self._weight_cap = grid, lattice, weight_cap
        self.set_measurement(encoding, measured)
        self.device = prior.device
        self.upsample = Separable.between(lattice, self.grid, self.device)
        self._sharpen, halves = with_midpoints(prior_grid, self.device)
        self._warp = Warp(halves, self.grid, self.device)
        self.set_prior(prior)
        self._sketch: Tensor | None = None
        self.spacing = prior.real.new_tensor(grid.spacing)

    def set_measurement(self, encoding: Encoding, measured: Tensor) -> None:
        """Replace the data, and the model of how they were measured."""
        self.encoding, self.measured = encoding, measured
        weights = encoding.weights.clamp(max=encoding.weights.quantile(self._weight_cap))
        self.weights = weights / (squared(measured).sum(0) @ weights).mean()
        self._gridded: Tensor | None = None
        self._resting_inputs: Tensor | None = None

    def set_prior(self, prior: Tensor) -> None:
        """Replace the prior by another on the same grid."""
        self._source, self._resting_inputs = self._sharpen(prior)[None], None

    def set_sketch(self, sketch: Tensor) -> None:
        """Give the prior contours, as a (2, ...) `sketch` on its grid."""
        self._sketch = self._sharpen(sketch)

    def warped_sketch(self, displacement: Tensor) -> Tensor:
        """(2, slices, rows, columns); zero without contours."""
        if self._sketch is None:
            return displacement.new_zeros((2, *self.grid.shape))
        return sample(self._sketch, self._coordinates(displacement))

    def at_rest(self) -> Tensor:
        """The zero displacement."""
        return torch.zeros((3, *self.lattice.shape), device=self.device)

    def warped(self, displacement: Tensor) -> Tensor:
        """(slices, rows, columns); the prior's border continues where tissue from outside it moves in."""
        return sample(self._source, self._coordinates(displacement))[0]

    def warped_channels(self, images: Tensor, displacement: Tensor) -> Tensor:
        """Other (channels, ...) images on the prior's grid, warped alike."""
        return sample(self._sharpen(images), self._coordinates(displacement))

    def _coordinates(self, displacement: Tensor) -> Tensor:
        return self._warp.at_rest + self.upsample(self._warp.offsets(displacement))

    def misfit(self, predicted: Tensor) -> Tensor:
        """(planes,) weighted squared error of predicted k-space, over the mean energy of a measured plane."""
        return squared(predicted - self.measured).sum(0) @ self.weights

    def misfit_of(self, displacement: Tensor) -> Tensor:
        """(planes,) the `misfit` of the prior under a displacement."""
        return self.misfit(self.encoding(self.warped(displacement)))

    def inputs(self, displacement: Tensor | None = None) -> Tensor:
        """(6, slices, rows, columns): real and imaginary parts of the prior, gridded prior and gridded on-board data.

        The prior is warped by `displacement`, if there is one.
        """
        if displacement is None:
            if self._resting_inputs is None:
                self._resting_inputs = self.inputs(self.at_rest())
            return self._resting_inputs
        if self._gridded is None:
            self._gridded = self.encoding.gridded(self.measured)
        prior = self.warped(displacement)
        return as_channels(prior, prior, self.encoding.gridded(self.encoding(prior)), self._gridded)


def as_channels(prior: Tensor, *images: Tensor) -> Tensor:
    """(2 per image, slices, rows, columns) real and imaginary parts, in the phase of `prior`."""
    if prior.is_complex():
        images = tuple(image * prior.sgn().conj() for image in images)
    return torch.stack(
        [part for image in images for part in (image.real, image.imag if image.is_complex() else 0 * image)]
    )
