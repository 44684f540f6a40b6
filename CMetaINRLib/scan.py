"""Measured k-space."""

from dataclasses import dataclass, field, replace

import numpy as np

from .arguments import require
from .arrays import checked_array
from .errors import InputError
from .grid import Grid, checked_shape
from .identity import ANONYMOUS, Identity


@dataclass(frozen=True, eq=False)
class Scan:
    """This holds imaging readouts, in the order of their acquisition.

    A sample at frequency k is the sum over positions x of image(x) exp(-2 pi i k . (x - grid.centre)), times
    any gain.

    Attributes:
        data: (coils, readouts, samples) complex64.
        trajectory: (readouts, samples, 3) float32, in cycles per mm along `grid.axes`. In a stack, column 0 is
            a whole multiple of 1 / `grid.extent[0]`.
        grid: the image wanted: no readout oversampling, but every encoded partition.
        frames: (readouts,) the frame that each readout belongs to, or None for a single frame.
        noise: (coils, samples) measured with no signal, on the scale of `data`.
        coil_maps: (coils, *grid.shape) complex sensitivities, if the user supplied them.
        repetition_time: seconds from one readout to the next, if known.
        positioned: False if the file says nothing of where the scan lies, so that `grid` has only the right
            shape and spacing; estimation then takes the prior's centre and axes.
        simulated: the data were computed from an image.
        assumptions: sentences on what the reader had to assume.
        isocentre: (3,) LPS mm of the magnet's, which leaves the origin when the table moves.
    """

    data: np.ndarray
    trajectory: np.ndarray
    grid: Grid
    frames: np.ndarray | None = None
    noise: np.ndarray | None = None
    coil_maps: np.ndarray | None = None
    repetition_time: float | None = None
    positioned: bool = True
    simulated: bool = False
    identity: Identity = ANONYMOUS
    assumptions: tuple[str, ...] = ()
    isocentre: np.ndarray = field(default_factory=lambda: np.zeros(3))

    def __post_init__(self) -> None:
        coils, readouts, samples = checked_array("data", self.data, ("coils", "readouts", "samples"), "c").shape
        for name, shape, kinds, stored in (
            ("data", (coils, readouts, samples), "c", np.complex64),
            ("trajectory", (readouts, samples, 3), "buif", np.float32),
            ("isocentre", (3,), "buif", float),
            ("frames", (readouts,), "bui", int),
            ("noise", (coils, "samples"), "c", np.complex64),
            ("coil_maps", (coils, *checked_shape(self.grid)), "buifc", np.complex64),
        ):
            if (values := getattr(self, name)) is not None or name == "trajectory":
                object.__setattr__(self, name, checked_array(name, values, shape, kinds).astype(stored, copy=False))
        require("identity", self.identity, Identity)
        require("repetition_time", self.repetition_time, float | None)
        if self.repetition_time is not None and not 0 < self.repetition_time < np.inf:
            raise InputError(f"`repetition_time` cannot be {self.repetition_time}. Give seconds above 0, or None.")

    def __repr__(self) -> str:
        return "Scan({} coils, {} readouts of {} samples, {})".format(*self.data.shape, self.grid)

    def select(self, readouts: np.ndarray | slice) -> "Scan":
        """Return the scan of some readouts only, given as indices, booleans or a slice."""
        frames = None if self.frames is None else self.frames[readouts]
        return replace(self, data=self.data[:, readouts], trajectory=self.trajectory[readouts], frames=frames)
