"""Where a target will be in a moment."""

from collections import deque

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

MEMORY, ORDER = 150, 3  # frames


class Predictor:
    """Each step of the target as a linear function of the steps before it, refitted to its recent past.

    Steps, unlike positions, are not thrown off when the patient shifts.
    """

    def __init__(self) -> None:
        self._past: deque[tuple[int, np.ndarray]] = deque(maxlen=MEMORY)

    def add(self, frame: int, position: np.ndarray) -> None:
        """Note a trusted (3,) position. Frames may be missing, but must come in order."""
        self._past.append((frame, position))

    def at(self, frame: float) -> np.ndarray:
        """Return the position at a later, fractional frame; the last one while there is too little to learn from."""
        frames, positions = (np.array(each) for each in zip(*self._past, strict=True))
        every = np.arange(max(frames[0], frames[-1] - MEMORY), frames[-1] + 1)
        steps = np.diff(np.stack([np.interp(every, frames, axis) for axis in positions.T], 1), axis=0)
        if len(steps) < 3 * ORDER:
            return positions[-1]
        windows = sliding_window_view(steps, ORDER + 1, axis=0).reshape(-1, ORDER + 1)
        normal = windows[:, :-1].T @ windows[:, :-1]
        ridge = (0.01 * np.trace(normal) / ORDER + 1e-9) * np.eye(ORDER)
        weights = np.linalg.solve(normal + ridge, windows[:, :-1].T @ windows[:, -1])
        position, recent = positions[-1], steps[-ORDER:]
        for remaining in np.arange(frame - frames[-1], 0, -1)[:MEMORY]:
            recent = np.vstack([recent[1:], weights @ recent])
            position = position + min(remaining, 1) * recent[-1]
        return position
