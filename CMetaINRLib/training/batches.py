"""Batches of subjects, measured as a scanner would."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from ..appearance.contour_channels import contour_channels
from ..appearance.prior import lattice_of
from ..grid import Grid
from ..networks.ksregnet import VOXEL_MM
from ..phantoms.randomness import Random, log_uniform, smooth_noise, soft
from ..physics import trajectories
from ..physics.encoding import Encoding, Sampling
from ..physics.forward_model import ForwardModel, LatticeWarp
from ..physics.measurement import BAND
from ..volume import Volume
from .cohort import Patient
from .subjects import Subject, at_rest, beating_subject, measured_subject, moved_subject, with_scanner_look

SPOKES = (3, 5, 5, 7, 9, 9, 13, 13, 13, 13, 21, 34)
MOST_SLICES = 18


class Example(NamedTuple):
    """What the networks see, and the truth behind it."""

    forward: ForwardModel
    subject: Subject


@lru_cache(maxsize=512)
def _sampling(
    shape: tuple[int, ...], spacing: tuple[float, ...], spokes: int, first: int, device: torch.device
) -> Sampling:
    if len(shape) == 2:
        cycles = trajectories.star(spokes, 3 * shape[1] // 2, first)[..., 1:]
    else:
        cycles = trajectories.koosh_ball(spokes * shape[0], shape[1], first)
    kept = cycles[abs(cycles[..., -2:]).max(-1) < BAND]
    return Sampling(shape, np.array(spacing), kept / spacing, device)


def _measure(random: Random, subject: Subject, sampling: Sampling, device: torch.device) -> Example:
    grid, maps = Grid.around(subject.prior.shape, subject.spacing), None
    if random.random() < 0.1:
        maps = torch.complex(*(0.4 * smooth_noise(random, grid, 150, 6)).chunk(2)).to(device) + 0.4
    subject, encoding = subject.to(device), Encoding(sampling, maps)
    measured = encoding(subject.onboard)
    voxels = np.prod(grid.shape[-sampling.frequencies.shape[1] :])
    noise = torch.view_as_complex(torch.from_numpy(random.standard_normal((*measured.shape, 2), np.float32)))
    measured += log_uniform(random, 0.002, 0.04) * float(np.sqrt(voxels)) * noise.to(device)
    warp, masks = LatticeWarp(grid, grid, lattice_of(grid), device), _given_contours(random, subject, grid)
    channels = warp.sharpened(contour_channels(torch.stack(masks), subject.prior)) if masks else None
    return Example(ForwardModel(warp, warp.sharpened(subject.prior), encoding, measured, channels), subject)


def _given_contours(random: Random, subject: Subject, grid: Grid) -> list[torch.Tensor]:
    """What a user might supply: all the contours, some, none or their union, and now and then an unrelated one."""
    masks = [] if subject.prior_masks is None else list(subject.prior_masks)
    if masks:
        some = [mask for mask in masks if random.random() < 0.6]
        choices = [masks, [], some, [torch.stack(masks).sum(0).clamp(max=1)]]
        masks = choices[random.choice(4, p=[0.76, 0.14, 0.07, 0.03])]
    if random.random() < (0.08 if masks else 0.4):
        blob = soft(smooth_noise(random, grid, log_uniform(random, 25, 70))[0] - random.uniform(0.8, 2), 0.03)
        masks = [*masks, blob.to(subject.prior.device)]
    return masks


def draw_batch(
    random: Random, size: int, patients: Sequence[Patient], measured_share: float, device: torch.device
) -> list[Example]:
    """`size` examples of one shape. `measured_share` of the batches show real motion, if any patient has it."""
    series = [patient for patient in patients if len(patient.phases) > 1]
    real_motion = bool(series) and random.random() < measured_share
    beating, koosh_ball = random.random() < 0.6, not real_motion and random.random() < 0.06
    if koosh_ball:
        shape = (12, 64, 64)
    elif real_motion:  # whole stacks, so that the network sees how anatomy leaves their ends
        depths = [min(patient.phases[0].grid.shape[0], MOST_SLICES) for patient in series]
        shape = (depths[random.integers(len(series))], 56, 56)
        series = [patient for patient, depth in zip(series, depths, strict=True) if depth == shape[0]]
    elif beating:
        shape = (int(random.integers(7, 12)), 56, 56)
    else:
        shape = ((12, 80, 80), (20, 56, 56), (16, 64, 64), (1, 96, 96))[random.choice(4, p=[0.35, 0.3, 0.3, 0.05])]

    def any_volume(chance: float) -> Volume | None:
        if not patients or random.random() > chance:
            return None
        phases = patients[int(random.integers(len(patients)))].phases
        return phases[random.integers(len(phases))]

    examples = []
    for _ in range(size):
        pixel, spokes = VOXEL_MM * random.choice([0.87, 1, 1, 1.13]), int(random.choice(SPOKES))
        if koosh_ball:
            spacing = np.array([6, VOXEL_MM, VOXEL_MM])
            sampling = _sampling(shape, tuple(spacing), spokes, 0, device)
        else:
            thickness = min(random.uniform(6, 14), 10) if beating else random.uniform(2, 9)
            spacing = np.array([thickness, pixel, pixel])
            sampling = _sampling(shape[1:], (pixel, pixel), spokes, int(random.choice([0, 40, 77, 101])), device)
        if real_motion:
            subject = measured_subject(random, shape, spacing, series[random.integers(len(series))])
        elif beating:
            subject = beating_subject(random, shape, spacing, any_volume(0.5))
        else:
            subject = moved_subject(random, shape, spacing, any_volume(0.25))
        subject = with_scanner_look(random, at_rest(subject) if random.random() < 0.04 else subject)
        examples.append(_measure(random, subject, sampling, device))
    return examples
