"""The non-uniform Fourier transform, with torchkbnufft's kernel gathered once into a sparse matrix."""

import math
import warnings
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", ".*torch.jit.script")  # deprecated by torch, and in a part that we never call
    import torchkbnufft

OVERSAMPLING = 1.25
KERNEL_SHAPE = 1.85  # the Kaiser-Bessel width that suits this oversampling
TABLE_STEPS = 128  # per grid point
CACHED_CELLS = 2**19


def _fast_length(least: float) -> int:
    """Return the next even size whose only prime factors are 2, 3 and 5."""
    size = 2 * math.ceil(least / 2)
    while 30**10 % size:
        size += 2
    return size


@lru_cache(maxsize=64)
def _kernel(size: int, padded: int, neighbours: int) -> tuple[np.ndarray, Tensor]:
    """Return a table of the kernel across its width, and (size,) factors that undo its roll-off."""
    odd = size // 2 * 2 + 1  # then torchkbnufft's centre is ours
    nufft = torchkbnufft.KbNufft((odd,), (padded,), neighbours, table_oversamp=TABLE_STEPS, kbwidth=KERNEL_SHAPE)
    return nufft.table_0.abs().numpy(), nufft.scaling_coef.real[:size].contiguous()


def _neighbours(positions: np.ndarray, table: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return (samples, count) grid points along one axis, and their weights.

    With the image in the middle of its padding, the weights are real, and only their sign alternates.
    """
    cells = np.floor(positions - count / 2).astype(np.int32)[:, None] + np.arange(1, count + 1, dtype=np.int32)
    weights = np.interp(positions[:, None] - cells, np.linspace(-count / 2, count / 2, len(table)), table)
    return cells, np.where(cells % 2, -weights, weights).astype(np.float32)


class _Sparse:
    """This is a real matrix that acts on each row of a complex batch.

    `embedding_bag` is a sparse product too, and on the CPU twenty times as fast as torch's complex one.
    """

    def __init__(self, matrix: sparse.csr_array, device: torch.device | str) -> None:
        parts = (matrix.indices, matrix.indptr[:-1], matrix.data)
        self._columns, self._starts, self._weights = (torch.from_numpy(part).to(device) for part in parts)

    def __call__(self, rows: Tensor) -> Tensor:
        table = torch.view_as_real(rows.T.contiguous()).flatten(1)
        sums = functional.embedding_bag(
            self._columns, table, self._starts, mode="sum", per_sample_weights=self._weights
        )
        return torch.view_as_complex(sums.unflatten(1, (-1, 2))).T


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
        starts = [padded // 2 - size // 2 for size, padded in zip(shape, self._padded, strict=True)]
        self._middle: tuple[Any, ...] = (
            ...,
            *(slice(start, start + size) for start, size in zip(starts, shape, strict=True)),
        )
        # The kernel is a product over axes.
        scaling, cells, weights = torch.ones(()), np.zeros((len(frequencies), 1), np.int32), np.ones((1, 1), np.float32)
        for size, padded, cycles in zip(self.shape, self._padded, frequencies.T, strict=True):
            table, factors = _kernel(size, padded, neighbours)
            near, shares = _neighbours(cycles * padded, table, neighbours)
            scaling = scaling[..., None] * factors
            cells = (cells[:, :, None] * padded + near[:, None] % padded).reshape(len(near), -1)
            weights = (weights[:, :, None] * shares[:, None]).reshape(len(near), -1)
        rows = np.arange(0, cells.size + 1, cells.shape[1], dtype=np.int32 if cells.size < 2**31 else np.int64)
        self._matrix = sparse.csr_array((weights.ravel(), cells.ravel(), rows), (len(cells), math.prod(self._padded)))
        self._scaling, self._gather = scaling.to(device), _Sparse(self._matrix, device)

    @cached_property
    def _scatter(self) -> _Sparse:
        """Simulation never needs it."""
        return _Sparse(self._matrix.T.tocsr(), self._scaling.device)

    def __call__(self, images: Tensor) -> Tensor:
        """Map (..., *shape), real or complex, to (..., samples) complex. Differentiable."""
        return _Linear.apply(images, self._forward, self._adjoint)

    def adjoint(self, samples: Tensor) -> Tensor:
        """Map (..., samples) complex to (..., *shape) complex. Differentiable."""
        return _Linear.apply(samples, self._adjoint, self._forward)

    def _forward(self, images: Tensor) -> Tensor:
        parts = self._cached_parts(images.reshape(-1, *self.shape))
        padded, samples = images.new_zeros((len(parts[0]), *self._padded), dtype=torch.complex64), []
        for part in parts:
            torch.mul(part, self._scaling, out=padded[: len(part)][self._middle])
            samples.append(self._gather(torch.fft.fftn(padded[: len(part)], dim=self._axes).flatten(1)))
        return torch.cat(samples).reshape(*images.shape[: -len(self.shape)], -1)

    def _adjoint(self, samples: Tensor) -> Tensor:
        rows = samples.reshape(-1, samples.shape[-1])
        images = samples.new_empty((len(rows), *self.shape))
        for part, image in zip(self._cached_parts(rows), self._cached_parts(images), strict=True):
            spectra = self._scatter(part).unflatten(1, self._padded)
            torch.mul(torch.fft.ifftn(spectra, dim=self._axes, norm="forward")[self._middle], self._scaling, out=image)
        return images.view(*samples.shape[:-1], *self.shape)

    def _cached_parts(self, batch: Tensor) -> Sequence[Tensor]:
        """Parts that stay in the processor's cache. A GPU takes all at once."""
        return batch.split(max(CACHED_CELLS // math.prod(self._padded), 1)) if batch.is_cpu else [batch]


class _Linear(torch.autograd.Function):
    """This is a linear map whose backward pass is its adjoint, so that autograd stores nothing."""

    @staticmethod
    def forward(context: Any, values: Tensor, operator: Any, adjoint: Any) -> Tensor:
        context.adjoint, context.was_complex = adjoint, values.is_complex()
        return operator(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:  # type: ignore[override]
        pulled = context.adjoint(gradient.resolve_conj())
        return (pulled if context.was_complex else pulled.real), None, None
