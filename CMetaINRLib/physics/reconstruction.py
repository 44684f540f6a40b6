"""A plain image from k-space, for previews and for priors."""

import numpy as np
import torch

from ..scan import Scan
from ..volume import Volume
from .coils import mix_coils, virtual_coils
from .delays import find_delay, with_delay
from .encoding import Sampling, squared
from .hybrid import to_hybrid_space


def reconstruct(scan: Scan, keep_phase: bool = False) -> Volume:
    """The density-weighted adjoint on the scan's grid, as the root sum of squares over coils.

    With `keep_phase`, a scan of one coil gives its complex image.
    """
    hybrid = to_hybrid_space(mix_coils(scan, virtual_coils(scan, most=8)))
    hybrid = with_delay(hybrid, find_delay(hybrid))
    axes = hybrid.frequencies.shape[-1]
    shape, spacing = np.array(scan.grid.shape[-axes:]), scan.grid.spacing[-axes:]
    frequencies = hybrid.frequencies.reshape(-1, axes)
    # The weights must suit an object as large as the field of view.
    sampling = Sampling(shape.tolist(), spacing, frequencies, reach=shape * spacing / (3 if axes == 2 else 6))
    images = (sampling.adjoint(torch.from_numpy(coil).flatten(1) * sampling.weights) for coil in hybrid.data)
    if keep_phase and len(scan.data) == 1:
        return Volume(next(images).numpy(), scan.grid, scan.identity)
    return Volume(np.sqrt(np.asarray(sum(map(squared, images)))), scan.grid, scan.identity)
