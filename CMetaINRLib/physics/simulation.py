"""k-space from an image."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ..arguments import checks_arguments
from ..errors import InputError
from ..grid import Grid
from ..memory import require_memory
from ..progress import CancelCallback, Monitor, ProgressCallback
from ..scan import Scan
from ..volume import Volume
from . import trajectories
from .encoding import squared
from .nufft import Nufft

REPETITION_TIME = 0.003  # seconds
NOISE_READOUTS = 16
NEIGHBOURS = 6  # more exact than the transform that estimates


def surface_coils(grid: Grid, count: int) -> Iterator[Tensor]:
    """(*grid.shape) complex maps of loops on a helix around the slice axis, one at a time."""
    z, y, x = (torch.linspace(-1, 1, size) * (size > 1) for size in grid.shape)

    def loop(coil: int, stride: int = 1) -> Tensor:
        angle = coil * trajectories.GOLDEN_ANGLE * 2
        across = (x[::stride] - 1.4 * np.cos(angle)) + 1j * (y[::stride, None] - 1.4 * np.sin(angle))
        along = (z[:, None, None] - (2 * coil + 1) / count + 1) ** 2 / 2 + 0.3
        return across * (squared(across) + along).rsqrt_().pow_(3)

    size = torch.stack([squared(loop(coil, 4)) for coil in range(count)]).sum(0).sqrt().mean()
    return (loop(coil).mul_(1 / size) for coil in range(count))


def _along_slices(planes: np.ndarray) -> np.ndarray:
    """Return the centred Fourier transform along the first axis."""
    return np.fft.fftshift(np.fft.fft(np.fft.ifftshift(planes, 0), axis=0), 0)


@checks_arguments
def simulate(
    image: Volume,
    spokes: int = 13,
    *,
    trajectory: str = "stars",
    coils: int = 1,
    noise: float = 0.03,
    first_spoke: int = 0,
    seed: int = 0,
    progress: ProgressCallback | None = None,
    cancelled: CancelCallback | None = None,
) -> Scan:
    """Golden-angle radial k-space of an image, with twofold readout oversampling.

    Args:
        spokes: per partition; a `kooshball` gets as many readouts in all as the `stars` would have.
        noise: of a fully sampled image, as a share of the mean intensity.
    """
    if spokes < 1 or coils < 1 or not 0 <= noise <= 1000 or trajectory not in ("stars", "kooshball"):
        raise InputError("Simulation needs at least 1 spoke and 1 coil, noise of 0 to 1000, and stars or kooshball.")
    grid, random = image.grid, np.random.default_rng(seed)
    slices, samples = grid.shape[0], 2 * max(grid.shape[1:])
    stars = trajectory == "stars"
    planned = spokes * samples * (NEIGHBOURS**2 if stars else slices * NEIGHBOURS**3)
    needed = 80 * image.array.size + 40 * coils * spokes * slices * samples + 10 * planned
    require_memory(needed, "This simulation", "Use fewer spokes or coils.")
    values = torch.from_numpy(image.array.astype(np.complex64 if np.iscomplexobj(image.array) else np.float32))
    images = (each.mul_(values) for each in surface_coils(grid, coils)) if coils > 1 else [values]
    seen = Monitor(progress, cancelled).over(images, coils, "Simulating")
    if stars:
        cycles = trajectories.stack_of_stars(spokes, samples, slices, first_spoke)
        nufft = Nufft(grid.shape[1:], cycles[::slices, :, 1:].reshape(-1, 2), neighbours=NEIGHBOURS)
        planes = [_along_slices(nufft(each).numpy()) for each in seen]
        data = np.reshape(planes, (coils, slices, spokes, samples)).swapaxes(1, 2)
    else:
        cycles = trajectories.koosh_ball(spokes * slices, samples, first_spoke * slices)
        data = torch.stack([*map(Nufft(grid.shape, cycles.reshape(-1, 3), neighbours=NEIGHBOURS), seen)]).numpy()

    def noise_of(*shape: int) -> np.ndarray:
        deviation = np.float32(noise * abs(image.array).mean() * np.sqrt(image.array.size / 2))
        return deviation * random.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]

    data = data.reshape(coils, -1, samples).astype(np.complex64) + noise_of(coils, len(cycles), samples)
    return Scan(
        data,
        (cycles / grid.spacing).astype(np.float32),
        grid,
        noise=noise_of(coils, NOISE_READOUTS * samples) if noise else None,
        repetition_time=REPETITION_TIME,
        simulated=True,
        identity=image.identity,
    )
