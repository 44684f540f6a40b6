"""A synthetic torso: body wall, lungs, abdominal organs, vessels and a tumour."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..grid import Grid
from ..physics.warping import affine_coordinates
from .randomness import Random, column, rotation, smooth_noise, soft, transformed


class Organ(NamedTuple):
    """An ellipsoid, in LPS mm from the middle of the upper abdomen."""

    name: str
    centre: tuple[float, float, float]
    radii: tuple[float, float, float]
    intensity: float


ORGANS = (
    Organ("Right lung", (-75, 0, 150), (70, 90, 125), 0.03),
    Organ("Left lung", (75, 5, 145), (70, 90, 125), 0.03),
    Organ("Liver", (-55, -10, 15), (88, 75, 68), 0.36),
    Organ("Stomach", (52, -32, 20), (38, 32, 45), 0.14),
    Organ("Spleen", (92, 42, 10), (28, 42, 52), 0.62),
    Organ("Right kidney", (-62, 46, -68), (26, 24, 52), 0.8),
    Organ("Left kidney", (60, 48, -56), (26, 24, 52), 0.8),
    Organ("Gall bladder", (-45, -48, -35), (13, 20, 17), 1.0),
    Organ("Tumour", (-72, -8, 22), (15, 13, 14), 0.85),
)
CONTOURED = ("Liver", "Spleen", "Right kidney", "Left kidney", "Tumour")
BOWEL_LOOPS = 7


class Torso(NamedTuple):
    """Attributes:
    image: (slices, rows, columns), about 0 to 1.
    masks: soft masks of the `CONTOURED` organs, each like the image.
    depth: like the image; mm inside the body wall, along which the organs slide.
    """

    image: Tensor
    masks: dict[str, Tensor]
    depth: Tensor


def synthetic_torso(random: Random, grid: Grid, variety: float = 1.0) -> Torso:
    """One random torso; `variety` 0 keeps a T2-like contrast, and 1 gives every organ any brightness."""

    def tone(usual: float) -> float:
        return usual + variety * (random.random() < 0.7) * (random.random() ** 1.5 - usual)

    points = affine_coordinates(grid.shape, grid.origin, grid.steps, "cpu") * random.uniform(0.88, 1.15)
    points += 5 * smooth_noise(random, grid, 60, 3)
    outline = column([random.uniform(140, 165), random.uniform(100, 120)])
    below_skin = 115 * (1 - (points[:2] / outline).square().sum(0).sqrt())
    fat = random.uniform(5, 16)
    depth = below_skin - fat - random.uniform(7, 13)
    lumpy = points + random.uniform(2, 4) * smooth_noise(random, grid, 20, 3)
    fine, medium = (
        smooth_noise(random, grid, random.uniform(3, 6))[0],
        smooth_noise(random, grid, random.uniform(8, 16), 3),
    )

    inside = torch.lerp(torch.full_like(fine, tone(0.24)), torch.tensor(tone(0.55)), soft(medium[0] - 0.6, 0.15))
    loops = [
        Organ(
            "",
            tuple(random.uniform([-90, -70, -150], [110, 10, -20])),
            tuple(random.uniform(10, 34, 3)),
            random.random(),
        )
        for _ in range(BOWEL_LOOPS)
    ]
    masks: dict[str, Tensor] = {}
    for organ in (*ORGANS[:2], *loops, *ORGANS[2:]):
        radii, centre = organ.radii * random.uniform(0.85, 1.15, 3), organ.centre + random.normal(0, 4, 3)
        to_sphere = rotation(random.normal(0, 0.15, 3)) / radii[:, None]
        below = radii.min() * (1 - transformed(to_sphere, lumpy - column(centre)).square_().sum(0).sqrt_())
        level, mask = organ.intensity if "lung" in organ.name else tone(organ.intensity), soft(below)
        inside.lerp_(torch.tensor(level), mask)
        if random.random() < 0.5 * variety or "kidney" in organ.name:  # a wall, capsule or cortex
            inside.lerp_(torch.tensor(level * random.uniform(0.2, 0.7)), mask * soft(random.uniform(2, 6) - below))
        if organ.name in CONTOURED:
            masks = {name: earlier * (1 - mask) for name, earlier in masks.items()} | {organ.name: mask}
    # Two noise fields vanish together along curves, which pass for vessels.
    vessels = soft(random.uniform(0.03, 0.1) - medium[1].square() - medium[2].square(), 0.02)
    inside.lerp_(torch.tensor(tone(0.75)), random.uniform(0.3, 0.9) * vessels)

    image = tone(0.7) * soft(below_skin)
    image.lerp_(tone(0.2) + 0.25 * soft(medium[0] - 0.8, 0.15), soft(below_skin - fat))
    from_spine = (points[:2] - column([0, 62])).square().sum(0).sqrt()
    depth = torch.minimum(depth, from_spine - 22)
    cavity = soft(depth)
    image.lerp_(inside, cavity)
    image.lerp_(tone(0.3) + 0.3 * soft(torch.sin(points[2] / 5) - 0.7, 0.1), soft(18 - from_spine))
    image *= 1 + random.uniform(0.02, 0.12) * fine + 0.05 * medium[1]
    return Torso(image.clamp_(min=0), {name: mask * cavity for name, mask in masks.items()}, depth)
