"""The non-uniform Fourier transform, with torchkbnufft's interpolation weights gathered once."""

import math
import warnings
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", ".*torch.jit.script")  # deprecated by torch, and in a part that we never call
    import torchkbnufft

OVERSAMPLING = 1.25
KERNEL_SHAPE = 1.85  # the Kaiser-Bessel width that suits this oversampling


def _fast_length(least: float) -> int:
    """The next size whose only prime factors are 2, 3 and 5."""
    size = math.ceil(least)
    while 30**10 % size:
        size += 1
    return size


@lru_cache(maxsize=64)
def _scaling(size: int, padded: int, neighbours: int) -> Tensor:
    """(size,) factors that undo the kernel's roll-off."""
    nufft = torchkbnufft.KbNufft((size,), (padded,), neighbours, table_oversamp=2, kbwidth=KERNEL_SHAPE)
    return nufft.scaling_coef.real.contiguous()


def _neighbours(cycles: np.ndarray, size: int, padded: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(samples, count) grid points along one axis, in rising order, and their complex weights."""
    radians = torch.from_numpy(2 * np.pi * cycles.astype(float))[None]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse invariant checks")
        real, imaginary = torchkbnufft.calc_tensor_spmatrix(radians, (size,), (padded,), count, kbwidth=KERNEL_SHAPE)
    cells, order = real._indices()[1].view(-1, count).sort()
    weights = torch.complex(real._values().float(), imaginary._values().float()).view(-1, count)
    return cells.int().numpy(), weights.gather(1, order).numpy()


def _to_torch(matrix: sparse.csr_array, device: torch.device | str) -> Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        starts, columns, values = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
        return torch.sparse_csr_tensor(starts, columns, values, matrix.shape, check_invariants=False).to(device)


class Nufft:
    """y(k) = sum over n of x[n] exp(-2 pi i k . (n - N // 2)), unscaled, over the last two or three axes.

    Args:
        shape: the size N of the transformed axes.
        frequencies: (samples, len(shape)) in cycles per voxel.
        neighbours: grid points per axis behind each sample; 4, 5 and 6 give errors near 6e-3, 2e-3 and 3e-4.
    """

    def __init__(
        self, shape: Sequence[int], frequencies: np.ndarray, device: torch.device | str = "cpu", neighbours: int = 5
    ) -> None:
        self.shape = tuple(shape)
        self._padded = tuple(_fast_length(max(OVERSAMPLING * size, neighbours)) for size in shape)
        self._axes = tuple(range(-len(shape), 0))
        # The kernel is a product over axes, so torchkbnufft is asked for one axis at a time.
        scaling, cells, weights = (
            torch.ones(()),
            np.zeros((len(frequencies), 1), np.int32),
            np.ones((1, 1), np.complex64),
        )
        for size, padded, cycles in zip(self.shape, self._padded, frequencies.T, strict=True):
            scaling = scaling[..., None] * _scaling(size, padded, neighbours)
            near, shares = _neighbours(cycles, size, padded, neighbours)
            cells = (cells[:, :, None] * padded + near[:, None]).reshape(len(near), -1)
            weights = (weights[:, :, None] * shares[:, None]).reshape(len(near), -1)
        starts = np.arange(0, cells.size + 1, cells.shape[1], dtype=np.int32 if cells.size < 2**31 else np.int64)
        self._matrix = sparse.csr_array((weights.ravel(), cells.ravel(), starts), (len(cells), math.prod(self._padded)))
        self._scaling, self._gather = scaling.to(device), _to_torch(self._matrix, device)

    @cached_property
    def _scatter(self) -> Tensor:
        """Simulation never needs it."""
        return _to_torch(self._matrix.T.conj().tocsr(), self._scaling.device)

    def __call__(self, images: Tensor) -> Tensor:
        """(..., *shape), real or complex, to (..., samples) complex. Differentiable."""
        return _Linear.apply(images, self._forward, self._adjoint)

    def adjoint(self, samples: Tensor) -> Tensor:
        """(..., samples) complex to (..., *shape) complex. Differentiable."""
        return _Linear.apply(samples, self._adjoint, self._forward)

    def _forward(self, images: Tensor) -> Tensor:
        batch = images.shape[: -len(self.shape)]
        padded = images.new_zeros((*batch, *self._padded), dtype=torch.complex64)
        torch.mul(images, self._scaling, out=self._crop(padded))
        spectra = torch.fft.fftn(padded, dim=self._axes).reshape(math.prod(batch), -1)
        return (self._gather @ spectra.T.contiguous()).T.reshape(*batch, -1)

    def _adjoint(self, samples: Tensor) -> Tensor:
        columns = samples.reshape(-1, samples.shape[-1]).T.contiguous()
        spectra = (self._scatter @ columns).T.reshape(*samples.shape[:-1], *self._padded)
        return self._crop(torch.fft.ifftn(spectra, dim=self._axes, norm="forward")) * self._scaling

    def _crop(self, padded: Tensor) -> Tensor:
        return padded[..., *map(slice, self.shape)]  # type: ignore[index]


class _Linear(torch.autograd.Function):
    """A linear map whose backward pass is its adjoint, so that autograd stores nothing."""

    @staticmethod
    def forward(context: Any, values: Tensor, operator: Any, adjoint: Any) -> Tensor:
        context.adjoint, context.was_complex = adjoint, values.is_complex()
        return operator(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:  # type: ignore[override]
        pulled = context.adjoint(gradient.resolve_conj())
        return (pulled if context.was_complex else pulled.real), None, None
