"""Solving normal equations without forming them."""

from collections.abc import Callable

import torch
from torch import Tensor


def conjugate_gradients(
    normal: Callable[[Tensor], Tensor], right: Tensor, iterations: int, diagonal: Tensor | float = 1.0
) -> Tensor:
    """Solve normal(x) = right approximately, from zero, for a positive Hermitian operator with about this diagonal."""
    solution, residual, direction = torch.zeros_like(right), right, right / diagonal
    size = _inner(right, direction)
    for _ in range(iterations):
        bent = normal(direction)
        length = size / _inner(direction, bent)
        solution, residual = solution + length * direction, residual - length * bent
        scaled = residual / diagonal
        size, earlier = _inner(residual, scaled), size
        direction = scaled + size / earlier * direction
    return solution


def _inner(first: Tensor, second: Tensor) -> Tensor:
    return (first.conj() * second).real.sum() + 1e-30  # never zero, so that an exact solution stays put
