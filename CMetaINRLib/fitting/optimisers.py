"""Small optimisers on one flat vector.

The first use of `torch.optim` imports the compiler stack, which takes longer than a whole estimate.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from .graphs import repeatable

Loss = Callable[[Tensor], Tensor]
HISTORY = 10


def _evaluator(loss: Loss, like: Tensor, repeats: int) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
    """Return the value and gradient of `loss` at a point. The loss must suit `graphs.repeatable`."""
    point, value, gradient = torch.empty_like(like), like.new_empty(()), torch.empty_like(like)

    def step() -> None:
        with torch.enable_grad():
            found = loss(trial := point.detach().requires_grad_())
        gradient.copy_(torch.autograd.grad(found, trial)[0])
        value.copy_(found.detach())

    run = repeatable(step, like.device, repeats)

    def evaluate(at: Tensor) -> tuple[Tensor, Tensor]:
        point.copy_(at.detach())
        run()
        return value.clone(), gradient.clone()

    return evaluate


class Adam:
    """Yields the point after each step. The rate rises over the first steps and falls over the second half.

    Steps are divided by the largest gradients so far (AMSGrad). They then shrink near a minimum, where plain Adam
    keeps circling and turns rounding into differences of a tenth of a millimetre.

    Args:
        damping: slows parameters whose gradient is below this share of the mean, as those in air are.

    Attributes:
        spread: the damped size of each parameter's recent gradients.
    """

    def __init__(self, loss: Loss, start: Tensor, steps: int, rate: Tensor | float, damping: float = 0.0) -> None:
        self._loss, self._start, self._steps, self._rate, self._damping = loss, start, steps, rate, damping
        self.spread = torch.ones_like(start)

    def __iter__(self) -> Iterator[Tensor]:
        point, steps, evaluate = self._start, self._steps, _evaluator(self._loss, self._start, self._steps)
        mean, square, largest = (torch.zeros_like(point) for _ in range(3))
        for step in range(1, steps + 1):
            gradient = evaluate(point)[1]
            mean.lerp_(gradient, 0.25)
            spread = (square.lerp_(gradient.square(), 0.1) / (1 - 0.9**step)).sqrt()
            self.spread, largest = self._damped(spread), torch.maximum(largest, spread)
            share = min(step / 2, 1, 2 * (steps + 1 - step) / steps) / (1 - 0.75**step)
            point = point - self._rate * share * mean / self._damped(largest)
            yield point

    def _damped(self, sizes: Tensor) -> Tensor:
        return sizes + (self._damping * sizes.mean() + 1e-12)


def lbfgs(loss: Loss, point: Tensor, evaluations: int) -> Iterator[Tensor]:
    """Yield the best point after each evaluation. A trial that is worse is kept for its curvature alone.

    The curvature should be near the identity. Every choice is made by `torch.where`, so a GPU never waits for the host.
    """
    evaluate = _evaluator(loss, point, evaluations)
    value, gradient = evaluate(point)
    scale = length = torch.ones_like(value)
    history: list[tuple[Tensor, Tensor, Tensor]] = []
    for _ in range(evaluations - 1):
        direction, factors = gradient.clone(), []
        for step, change, inverse in reversed(history):
            factors.append(inverse * (step @ direction))
            direction.addcmul_(change, -factors[-1])
        direction *= scale
        for (step, change, inverse), factor in zip(history, reversed(factors), strict=True):
            direction.addcmul_(step, factor - inverse * (change @ direction))
        step = -length * direction
        new_value, new_gradient = evaluate(point + step)
        change = new_gradient - gradient
        curvature, better = step @ change, new_value < value
        history = [*history[1 - HISTORY :], (step, change, torch.where(curvature > 1e-20, 1 / curvature, 0))]
        scale = torch.where(curvature > 1e-20, curvature / (change @ change), scale)
        point, gradient = torch.where(better, point + step, point), torch.where(better, new_gradient, gradient)
        value, length = torch.where(better, new_value, value), torch.where(better, 1.0, length / 2)
        yield point
