"""The forward model at one resolution: from a displacement to the data that it predicts."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from ..grid import Grid
from .encoding import Encoding, squared
from .resampling import Separable, with_midpoints
from .warping import Warp, sample
from .whitening import WHITE, Colour, Whitening


class LatticeWarp:
    """This pulls images from a `source` grid onto `grid`, by a displacement that is stored on a coarser `lattice`.

    A displacement is (3, *lattice.shape) mm along the grids' common axes.

    Attributes:
        sharpened: adds the midpoints that an image on the source grid needs before it is pulled.
        upsample: from the lattice to the grid.
    """

    def __init__(self, source: Grid, grid: Grid, lattice: Grid, device: torch.device) -> None:
        self.source, self.grid, self.lattice, self.device = source, grid, lattice, device
        self.upsample = Separable.between(lattice, grid, device)
        self.sharpened, halves = with_midpoints(source, device)
        self._warp = Warp(halves, grid, device)

    def at_rest(self) -> Tensor:
        """Return the zero displacement."""
        return torch.zeros((3, *self.lattice.shape), device=self.device)

    def __call__(self, images: Tensor, displacement: Tensor) -> Tensor:
        """Pull (channels, ...) `sharpened` images to (channels, *grid.shape). Their border continues outside."""
        return sample(images, self._warp.at_rest + self.upsample(self._warp.offsets(displacement)))


@dataclass(frozen=True, eq=False)
class ForwardModel:
    """This holds both sides of y = E [A(x + u)]: the data y, the encoding E, and the prior A in the scan's appearance.

    Attributes:
        prior: A, `sharpened` for the warp, with bright tissue near 1.
        measured: y, (coils, planes, samples), on the scale of the encoded prior.
        contour_channels: (2, ...) like `prior`, for a network that takes contours.
        weight_cap: the quantile at which the density weights level off in the misfit.
        window: (rows, columns) from 0 to 1, where the warped prior counts. It does not move.
        colour: of what the model fails to explain.
    """

    warp: LatticeWarp
    prior: Tensor
    encoding: Encoding
    measured: Tensor
    contour_channels: Tensor | None = None
    weight_cap: float = 1.0
    window: Tensor | None = None
    colour: Colour = WHITE

    def __post_init__(self) -> None:
        self.whitening  # noqa: B018  made now, since a step that is replayed on a GPU cannot make it

    @property
    def grid(self) -> Grid:
        """The images lie on this grid."""
        return self.warp.grid

    @property
    def lattice(self) -> Grid:
        """The displacement lies on this grid."""
        return self.warp.lattice

    @cached_property
    def spacing(self) -> Tensor:
        """The grid's spacing is (3,) mm, on the device."""
        return self.measured.real.new_tensor(self.grid.spacing)

    @cached_property
    def weights(self) -> Tensor:
        """The misfit's (samples,) weights give a measured plane an energy of 1 on average."""
        weights = self.encoding.weights.clamp(max=self.encoding.weights.quantile(self.weight_cap))
        return weights / (squared(self.measured).sum(0) @ weights).mean()

    @cached_property
    def whitening(self) -> Whitening:
        """The objective weighs a residual by this."""
        return Whitening.of(self.colour, self.weights, self.encoding.sampling.frequencies, self.grid.spacing[0])

    @cached_property
    def gridded(self) -> Tensor:
        """The data's density-weighted, coil-combined image is (*grid.shape) complex."""
        return self.encoding.gridded(self.measured)

    def warped(self, displacement: Tensor) -> Tensor:
        """Return the (*grid.shape) image that a displacement predicts."""
        image = self.warp(self.prior[None], displacement)[0]
        return image if self.window is None else image * self.window

    def warped_contour_channels(self, displacement: Tensor) -> Tensor:
        """Return (2, *grid.shape), which is zero without contours."""
        if self.contour_channels is None:
            return displacement.new_zeros((2, *self.grid.shape))
        return self.warp(self.contour_channels, displacement)

    def predicted(self, displacement: Tensor) -> Tensor:
        """Return the (coils, planes, samples) data that a displacement predicts."""
        return self.encoding(self.warped(displacement))

    def misfit(self, predicted: Tensor) -> Tensor:
        """Return each plane's weighted squared error, (planes,), over the mean energy of a measured plane."""
        return squared(predicted - self.measured).sum(0) @ self.weights

    def whitened_misfit(self, predicted: Tensor) -> Tensor:
        """Return the (planes,) misfit after `whitening`."""
        return squared(self.whitening(predicted - self.measured)).sum(0) @ self.whitening.weights

    def misfit_of(self, displacement: Tensor) -> Tensor:
        """Return the (planes,) `misfit` of what a displacement predicts."""
        return self.misfit(self.predicted(displacement))

    def inputs(self, displacement: Tensor) -> Tensor:
        """Return the networks' (6, *grid.shape) inputs: the warped prior, its gridded prediction, and `gridded`."""
        prior = self.warped(displacement)
        return as_channels(prior, prior, self.encoding.gridded(self.encoding(prior)), self.gridded)

    @cached_property
    def resting_inputs(self) -> Tensor:
        """These are the `inputs` with no motion."""
        return self.inputs(self.warp.at_rest())


def as_channels(prior: Tensor, *images: Tensor) -> Tensor:
    """Return the (2 per image, slices, rows, columns) real and imaginary parts, in the phase of `prior`."""
    if prior.is_complex():
        images = tuple(image * prior.sgn().conj() for image in images)
    return torch.stack(
        [part for image in images for part in (image.real, image.imag if image.is_complex() else 0 * image)]
    )
