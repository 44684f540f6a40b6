"""Classes of tissue, told apart by the prior's intensity. Their weighted sum is any curve of that intensity."""

import torch
from torch import Tensor

# Shares of bright tissue. They crowd at the dark end, where muscle, bone and air differ little in one contrast and
# much in another.
KNOTS = (0.0, 0.07, 0.17, 0.32, 0.52, 0.75, 1.0)


def tissue_classes(magnitude: Tensor) -> Tensor:
    """Return the (knots, ...) hat functions of a (...) magnitude.

    The last goes on rising in proportion, or hot spots beside a coil would pass for a difference in contrast.
    """
    knots = magnitude.new_tensor(KNOTS).view(-1, *[1] * magnitude.ndim)
    above = (magnitude - knots[:-1]).div_(knots.diff(dim=0)).clamp_(0, 1)
    return torch.cat([1 - above[:1], above[:-1] - above[1:], above[-1:] * magnitude.clamp(min=1)])
