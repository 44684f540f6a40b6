"""Moving label maps."""

import itertools

import numpy as np
import torch
from torch import Tensor

from .warping import is_inside

CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))


class LabelSampler:
    """Gives the label with the largest trilinear share at (3, ...) `sample` coordinates, and 0 outside.

    Only points in cells whose corners differ need a vote, so the cost does not grow with the number of labels.
    """

    def __init__(self, labels: np.ndarray) -> None:
        padded = np.pad(labels, 1, "edge")
        self._size, self._steps = labels.shape[::-1], np.array(padded.strides) // padded.itemsize
        self._flat, self._offsets = padded.ravel(), CORNERS @ self._steps
        self._mixed = np.zeros(padded.size, bool)
        for offset in self._offsets[1:]:
            self._mixed[:-offset] |= self._flat[offset:] != self._flat[:-offset]

    def __call__(self, coordinates: Tensor) -> np.ndarray:
        size = coordinates.new_tensor(self._size)[:, None]
        places = coordinates.flatten(1).clamp(-1, 1).mul_(size / 2).add_((size + 1) / 2)  # in the padded labels
        x, y, z = places.int()
        cells = x.add_(y, alpha=int(self._steps[1])).add_(z, alpha=int(self._steps[0])).cpu().numpy()
        moved, voting = self._flat.take(cells), np.flatnonzero(self._mixed.take(cells))
        fractions = places[:, torch.from_numpy(voting)].frac().flip(0).cpu().numpy()
        shares = np.where(CORNERS[..., None], fractions, 1 - fractions).prod(1)
        candidates = self._flat[self._offsets[:, None] + cells[voting]]
        votes = np.stack([(shares * (candidates == each)).sum(0) for each in candidates])
        moved[voting] = np.take_along_axis(candidates, votes.argmax(0)[None], 0)[0]
        return moved.reshape(coordinates.shape[1:]) * is_inside(coordinates).cpu().numpy()
