"""Training subjects: a prior and an on-board image, with whatever is known of the motion between them."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..grid import Grid
from ..phantoms.heart import Heart
from ..phantoms.motion import any_motion, drift, set_up_shift
from ..phantoms.randomness import Random, column, log_uniform, rotation, smooth_noise, tensor, transformed
from ..phantoms.torso import synthetic_torso
from ..physics.resampling import Separable, lanczos
from ..physics.warping import Warp, affine_coordinates, sample
from ..volume import Volume
from .cohort import Patient

LAYERS = 3  # thin layers averaged into each slice


@dataclass(frozen=True)
class Subject:
    """Images are (slices, rows, columns); masks (structures, ...); the displacement (3, ...) mm along the axes."""

    spacing: np.ndarray
    prior: Tensor
    onboard: Tensor
    displacement: Tensor | None = None
    prior_masks: Tensor | None = None
    onboard_masks: Tensor | None = None

    def to(self, device: torch.device) -> "Subject":
        """The same subject on another device."""
        return Subject(*(each.to(device) if torch.is_tensor(each) else each for each in vars(self).values()))  # type: ignore[arg-type]


def _layered(grid: Grid, layers: int = LAYERS) -> Grid:
    return grid.resized(np.multiply(grid.shape, (layers, 1, 1)))


def _as_slices(layers: Tensor, count: int = LAYERS) -> Tensor:
    return layers.unflatten(-3, (-1, count)).mean(-3)


def _any_axes(random: Random, tilt: float) -> np.ndarray:
    """Slices near the third LPS axis, turned by any angle in their plane, and of either handedness."""
    turned = Grid.around((1, 1, 1), (1, 1, 1)).axes @ rotation(np.array([0, 0, random.uniform(0, 7)]))
    return turned @ rotation(random.normal(0, tilt, 3)) * random.choice([-1, 1], (3, 1))


def _place_on(random: Random, volume: Volume, shape: tuple[int, ...], spacing: np.ndarray, spread: float) -> Grid:
    """A grid near the middle of a real volume, with slices parallel to its own."""
    axes = _any_axes(random, 0)[:, ::-1] @ volume.grid.axes
    centre = volume.grid.centre + (random.normal(0, spread, 3) * volume.grid.extent) @ volume.grid.axes
    return Grid.around(shape, spacing * random.uniform(0.9, 1.25), centre, axes)


def _read_off(volume: Volume, grid: Grid) -> Tensor:
    """A real volume on a grid, mirrored where it ends."""
    return sample(torch.from_numpy(volume.array)[None], Warp(volume.grid, grid).at_rest, "reflection")[0]


def moved_subject(random: Random, shape: tuple[int, ...], spacing: np.ndarray, real: Volume | None) -> Subject:
    """A synthetic torso, or a real volume, under synthetic motion."""
    if real is None:
        axes = _any_axes(random, 0.1 if random.random() < 0.7 else 2)
        grid = Grid.around(shape, spacing, random.normal([0, 0, -15], [40, 20, 30]), axes)
    else:
        grid = _place_on(random, real, shape, spacing, 0.08)
    layers, margin = _layered(grid, 2), np.array([4, 3, 3])
    # Both images are interpolated from the canvas, so that blur does not tell which has moved.
    canvas = layers.window(-margin + random.uniform(-0.5, 0.5, 3), layers.shape + margin)
    if real is None:
        image, _, depth = synthetic_torso(random, canvas)
        depth = Separable.between(canvas, layers)(depth)
    else:
        image, depth = _read_off(real, canvas), 25 * smooth_noise(random, layers, 70)[0] + 20
    displacement = any_motion(random, layers, depth)
    warp = Warp(canvas, layers, components=np.eye(3))
    prior, onboard = (
        _as_slices(sample(image[None], at)[0], 2) for at in (warp.at_rest, warp.coordinates(displacement))
    )
    along_axes = transformed(grid.axes * (spacing / grid.spacing)[:, None], _as_slices(displacement, 2))
    return Subject(spacing, prior, onboard, along_axes)


def beating_subject(random: Random, shape: tuple[int, ...], spacing: np.ndarray, real: Volume | None) -> Subject:
    """A synthetic heart at two phases, in short-axis slices, among synthetic or real surroundings."""
    heart, grid = Heart(random), Grid.around(shape, spacing, axes=np.eye(3))
    layers = _layered(grid)
    if real is None:
        chest = Grid.around(shape, spacing, random.normal([40, -25, 75], [25, 15, 25]), _any_axes(random, 0.7))
        surroundings = synthetic_torso(random, chest).image
    else:
        surroundings = _read_off(real, _place_on(random, real, shape, spacing, 0.15))
    to_heart = _any_axes(random, 0.07)[:, ::-1].T * random.uniform(0.9, 1.12, 3)
    slab = grid.extent[0] - spacing[0]
    top = random.uniform(-12, 3)  # clinical stacks mostly start at the relaxed base
    if random.random() < 0.4:
        top += random.uniform(0, 15) + random.random() * (slab - heart.length - 10)
    middle = np.array([top - slab / 2, *random.normal([0, 14], 9)])
    centred = affine_coordinates(layers.shape, -(layers.extent - layers.spacing) / 2, layers.steps, "cpu")
    points = transformed(to_heart, centred) + column(middle)
    texture = torch.cat([smooth_noise(random, layers, random.uniform(3, 6)), smooth_noise(random, layers, 12)])

    phases = [random.uniform(0, 0.08), 1.0] if random.random() < 0.75 else sorted(random.random(2))
    before, after = phases if random.random() < 0.8 else phases[::-1]
    extra = drift(random, layers) * 0.25 + (set_up_shift(random, layers) if random.random() < 0.12 else 0)
    shifted = points + transformed(to_heart, extra)
    displacement = transformed(np.linalg.inv(to_heart), heart.correspond(shifted, after, before) - points)
    coordinates = Warp(grid, layers).coordinates(displacement)
    still = sample(surroundings[None], Warp(grid, layers).at_rest)[0]
    prior, prior_masks = heart.draw(points, before, still, texture)
    texture = torch.stack([sample(texture[:1], coordinates)[0], smooth_noise(random, layers, 12)[0]])
    onboard, onboard_masks = heart.draw(shifted, after, sample(surroundings[None], coordinates)[0], texture)
    mid = slice(LAYERS // 2, None, LAYERS)
    subject = Subject(
        spacing,
        _as_slices(prior),
        _as_slices(onboard),
        displacement[:, mid],
        prior_masks[:, mid],
        onboard_masks[:, mid],
    )
    return _misaligned(random, subject, grid) if random.random() < 0.5 else subject


def _misaligned(random: Random, subject: Subject, grid: Grid) -> Subject:
    """Slices from separate breath-holds, which never quite line up."""
    assert subject.displacement is not None and subject.prior_masks is not None and subject.onboard_masks is not None
    jitter = tensor(random.normal(0, random.uniform(0.3, 2), (3, grid.shape[0], 1, 1))) * column([0, 1, 1])
    jitter = jitter.expand(3, *grid.shape)
    warp = Warp(grid, grid)
    parts = [
        subject.prior[None],
        subject.onboard[None],
        subject.displacement,
        subject.prior_masks,
        subject.onboard_masks,
    ]
    prior, onboard, displacement, *masks = sample(torch.cat(parts), warp.coordinates(jitter)).split([*map(len, parts)])
    displacement = displacement + jitter - sample(jitter, warp.coordinates(displacement))
    return Subject(subject.spacing, prior[0], onboard[0], displacement, *masks)


def measured_subject(random: Random, shape: tuple[int, ...], spacing: np.ndarray, patient: Patient) -> Subject:
    """Two phases of a real patient: true motion, but no known field. The patient has at least `shape[0]` slices."""
    first, second = (0, 1) if len(patient.phases) == 2 else random.choice(len(patient.phases), 2, replace=False)
    if random.random() < 0.2:
        first, second = second, first
    source = patient.phases[first].grid
    # Slices are taken as they are: interpolation between them would blur both images and contours.
    spacing, axes = np.array([source.spacing[0], *spacing[1:]]), _any_axes(random, 0)[:, ::-1] @ source.axes
    middle = source.indices(patient.focus) + random.normal(
        0, [0.4 + 0.1 * (source.shape[0] - shape[0]), *(10 / source.spacing[1:])]
    )
    top = np.clip(round(middle[0] - (shape[0] - 1) / 2), 0, source.shape[0] - shape[0])
    middle[0] = top + (shape[0] // 2 if axes[0] @ source.axes[0] > 0 else (shape[0] - 1) // 2)
    zoom = np.array([1, *random.uniform(0.88, 1.15) * random.uniform(0.95, 1.05, 2)])
    grid = Grid.around(shape, spacing * zoom, source.points(middle), axes)
    fine = grid.resized(np.multiply(shape, (1, 2, 2)))
    shrink = Separable.between(fine, grid, kernel=lanczos(3))
    wobble = 0.5 * drift(random, fine) * random.random()
    wobble -= column(fine.axes[0]) * (column(fine.axes[0]) * wobble).sum(0)
    bent = wobble + (set_up_shift(random, fine) * 0.5 if random.random() < 0.1 else 0)
    images, masks = [], []
    for phase, displacement in ((first, wobble), (second, bent)):
        volume, labels = patient.phases[phase], patient.labels[phase]
        at = Warp(volume.grid, fine, components=np.eye(3)).coordinates(displacement)
        images.append(shrink(sample(torch.from_numpy(volume.array)[None], at, "reflection")[0]))
        if labels is not None:
            one_hot = torch.from_numpy(labels == patient.label_values[:, None, None, None]).float()
            masks.append(torch.nn.functional.avg_pool2d(sample(one_hot, at, "reflection"), 2))
    return Subject(spacing, images[0], images[1], None, *(masks if len(masks) == 2 else []))


def with_scanner_look(random: Random, subject: Subject) -> Subject:
    """Random shading, contrast, sharpness and noise, and small changes that no motion explains."""
    grid = Grid.around(subject.prior.shape, subject.spacing)
    pair = torch.stack([subject.prior, subject.onboard]).clamp(min=0)
    pair = (pair * torch.exp(random.uniform(0, 0.35) * smooth_noise(random, grid, 90))) ** log_uniform(
        random, 0.75, 1.4
    )
    pair = pair + random.uniform(0, 1.2) * (
        pair - torch.nn.functional.avg_pool2d(pair, 3, 1, 1, count_include_pad=False)
    )
    pair = pair / pair[0].flatten()[::7].quantile(0.99).clamp(min=0.05) * random.uniform(0.75, 1.3)
    if random.random() < 0.5:
        pair = pair.clamp(max=random.uniform(0.9, 1.3))
    pair[1] *= 1 + log_uniform(random, 0.003, 0.05) * smooth_noise(random, grid, log_uniform(random, 8, 60))[0]
    pair += log_uniform(random, 0.002, 0.025) * torch.from_numpy(random.standard_normal(pair.shape, np.float32))
    return replace(subject, prior=pair[0], onboard=pair[1])


def at_rest(subject: Subject) -> Subject:
    """The same anatomy with no motion at all."""
    still = torch.zeros(3, *subject.prior.shape)
    return Subject(subject.spacing, subject.prior, subject.prior, still, subject.prior_masks, subject.prior_masks)
