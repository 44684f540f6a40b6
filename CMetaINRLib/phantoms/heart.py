"""A synthetic heart that can be shown at any phase of its contraction.

The heart's own frame is (height, y, x) in mm: height rises along the long axis to 0 at the relaxed
base, and +x points to the right ventricle. Every boundary is a radius, tabulated by height and angle.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .randomness import Random, column, soft, tensor

TABLE_REACH = 128.0  # mm above and below the base
ATRIAL_ROOF = 55.0  # mm above the base, where nothing moves
HEIGHTS, ANGLES = np.meshgrid(
    np.linspace(-TABLE_REACH, TABLE_REACH, 129), np.linspace(-np.pi, np.pi, 65), indexing="ij"
)


class Polar(NamedTuple):
    """Points of the heart at one phase, named by the tissue that lies there."""

    height: Tensor  # where that tissue lies when relaxed
    angle: Tensor  # likewise
    radius: Tensor


def _piecewise(value: Tensor, knots: list, images: list) -> Tensor:
    """The map that is linear between knots, and a shift beyond them."""
    result = value + (images[0] - knots[0])
    for index in range(1, len(knots)):
        gain = (images[index] - knots[index]) - (images[index - 1] - knots[index - 1])
        result = result + gain * ((value - knots[index - 1]) / (knots[index] - knots[index - 1] + 1e-3)).clamp(0, 1)
    return result


def _dome(depth: np.ndarray, power: float) -> np.ndarray:
    return np.sqrt(np.maximum(1 - abs(depth) ** power, 0))


class Heart:
    """One random heart, from dilated and weak to thick-walled and vigorous. Phase 0 is relaxed, 1 contracted."""

    def __init__(self, random: Random) -> None:
        uniform = random.uniform

        def ripple(amount: float, orders: int = 3) -> np.ndarray:
            waves = [
                random.normal() / order * np.cos(order * ANGLES + uniform(0, 7) + random.normal(0, 0.025) * HEIGHTS)
                for order in range(1, orders + 1)
            ]
            return amount * np.sum(waves, 0)

        vigour = uniform(0.1, 1) if random.random() < 0.6 else uniform(0.6, 1)
        radius, self.length = 34 - 11 * vigour + uniform(-5, 5), uniform(65, 100)
        wall = uniform(5, 9.5) if random.random() < 0.75 else uniform(9, 16)
        power, widest = uniform(1.8, 3), -uniform(0.15, 0.3) * self.length
        above = np.clip(HEIGHTS / 12 + 0.5, 0, 1)  # 0 in the ventricles, 1 in the atria
        roundness = 1 + ripple(0.04)
        atrium = uniform(0.7, 1) * _dome(np.maximum(HEIGHTS, 0) / 50, 3) * (1 + ripple(0.15))

        def outline(size: float, length: float) -> np.ndarray:
            ventricle = _dome((np.minimum(HEIGHTS, 0) - widest) / (length + widest), power) * roundness
            return size * ((1 - above) * ventricle + above * atrium)

        self._cavity = outline(radius, self.length)
        thickness = outline(radius + wall, self.length + uniform(3, 8)) - self._cavity
        self._wall = (
            thickness * (1 + ripple(0.1) + uniform(0, 0.025) * wall * np.cos(ANGLES)).clip(0.4) * (1 - 0.6 * above)
        )
        across = ANGLES / uniform(1.0, 1.6) + random.normal(0, 0.003) * HEIGHTS
        crescent = np.maximum(1 - abs(across) ** uniform(1.6, 3.5), 0) ** uniform(0.5, 1) * (
            1 + uniform(-0.9, 0.9) * across
        )
        taper = _dome(np.minimum(HEIGHTS, 0) / (uniform(0.8, 1.02) * self.length), uniform(1.3, 2.4)) ** uniform(1, 1.8)
        self._right = uniform(20, 48) * crescent.clip(0) * taper * _dome(np.maximum(HEIGHTS, 0) / 50, 3)
        self._right *= (1 + ripple(0.12, 5)).clip(0.3)
        grooves = np.exp(-(((abs(across) - 1) / 0.3) ** 2)) + np.exp(-((HEIGHTS / 12) ** 2))
        self._fat = (uniform(0, 5) * (1 + ripple(0.8, 4)) + uniform(0, 7) * grooves).clip(0) * (self._wall > 0)
        self._free = self._cavity + self._wall + self._right + uniform(14, 35)

        apical = np.clip(-HEIGHTS / self.length, 0, 1)
        shortening = uniform(0.4, 0.65) * vigour * (1 + uniform(-0.1, 0.8) * (apical - 0.3)) + ripple(
            uniform(0.02, 0.1), 2
        )
        self._shortening = shortening.clip(-0.05, 0.85) * (1 - above) - uniform(0, 0.15) * above
        right_vigour = uniform(0.05, 0.55) if random.random() < 0.4 else 0.1 + uniform(0.2, 0.5) * vigour
        emptying = right_vigour * (1 + uniform(0, 0.7) * (apical - 0.3)) + ripple(0.07)
        self._emptying = emptying.clip(-0.05, 0.8) * (1 - above) - uniform(-0.1, 0.15) * above
        self._descent, self._right_descent = 3 + vigour * uniform(6, 14), uniform(0.02, 0.24)
        self._narrowing, self._sway = uniform(0, 0.45) * right_vigour, random.normal([0, 0, 1], [0.7, 1.6, 1.6])
        self._thickening = 1 + self._descent / self.length * uniform(0.3, 1.5)
        self._base_tilt, self._right_base = random.normal(0, 0.1, 2), uniform(-8, 5)
        self._papillary = [
            (side * uniform(1.6, 2.7), uniform(0.55, 0.9), uniform(2, 6)) for side in (-1, 1, random.choice([-1, 1]))
        ]
        self._trabeculae, self._crowding = uniform(0, 0.4), uniform(0, 0.15)
        self._right_wall, self._rim, self._gap = uniform(1, 3.5), uniform(0, 0.9), uniform(-0.4, 0.6)
        self._gap_width, self._gap_tone = uniform(0.08, 0.4), random.random()
        blood = uniform(0.45, 1.1)
        self._tones = [blood, blood * uniform(0.8, 1.15), blood * uniform(0.12, 0.45), uniform(0.25, 1.2)]
        if random.random() < 0.08:  # black-blood sequences
            self._tones[:3] = [0.08, 0.08, uniform(0.3, 0.7)]

    def correspond(self, points: Tensor, phase: float, other: float) -> Tensor:
        """Where the tissue at (3, ...) `points` lies at the `other` phase."""
        polar = self._polar(points, phase)
        here, there = self._radii(polar, phase)[:4], self._radii(polar, other)[:4]
        radius = _piecewise(polar.radius, [0, *here], [0, *there])
        angle = self._narrowed(polar.angle, -other)
        height = _piecewise(polar.height, *reversed(self._height_knots(points, other)))
        # The heart slides in the pericardium: its surroundings follow it inwards, but not along.
        within = soft(here[2] + 7 - polar.radius, 2.5) * soft(polar.height + self.length + 15, 4)
        start = points - phase * column(self._sway)
        carried = torch.stack([height, radius * angle.sin(), radius * angle.cos()]) - start
        outward = start * (radius / (polar.radius + 1e-3) - 1) * column([0, 1, 1])
        return points + torch.lerp(outward, carried + (other - phase) * column(self._sway), within)

    def draw(self, points: Tensor, phase: float, surroundings: Tensor, texture: Tensor) -> tuple[Tensor, Tensor]:
        """The image (...), and soft masks (3, ...) of right ventricle, myocardium and left ventricle.

        Args:
            texture: (2, ...) fine and coarse noise of unit variance.
        """
        polar = self._polar(points, phase)
        height, angle, radius = polar
        cavity, muscle, right, _, fat = self._radii(polar, phase)
        left_blood, right_blood, muscle_tone, fat_tone = self._tones
        in_cavity, in_muscle, in_right = (soft(edge - radius) * soft(edge - 1.5) for edge in (cavity, muscle, right))
        has_right = (right - muscle).clamp(0, 1)
        outer = right + self._right_wall * has_right
        fatty = fat.clamp(0, 1)
        image = surroundings * (1 - self._rim * fatty * soft(outer + fat + 2 - radius))
        image = image.lerp(fat_tone * (1 + 0.15 * texture[0]), fatty * soft(outer + fat - radius))
        image = image.lerp(tensor(muscle_tone), soft(outer - radius) * has_right)

        tilt = self._base_tilt[0] * points[1] + self._base_tilt[1] * points[2]
        ventricle, right_ventricle = soft(-height - tilt, 1.2), soft(self._right_base - height - tilt, 1.2)
        flow = 1 + (0.05 + 0.06 * phase) * texture[1]
        apical = (-height / self.length).clamp(0, 1)
        ridges = soft(texture[0] - 1.6 + 1.3 * apical + 0.6 * phase, 0.35) * soft(radius - (muscle + right) / 2, 3)
        # Above the valves the right heart parts into the outflow tract and the atrium, around the aortic root.
        parting = (
            self._gap_width * soft(height + tilt - self._right_base, 3) - (angle - self._gap + 0.08 * texture[1]).abs()
        )
        walls = torch.maximum(soft(parting - 0.03, 0.03), (1 - right_ventricle) * soft(3 + muscle - radius, 1.5) * 0.7)
        right_pool = (right_blood * flow).lerp(
            tensor(muscle_tone), torch.maximum(0.7 * ridges * right_ventricle, walls)
        )
        right_pool = right_pool.lerp(self._gap_tone * flow, soft(parting - 0.13, 0.03))
        image = image.lerp(right_pool, in_right * has_right)
        groove = (muscle_tone + left_blood) / 2 * (1 + 0.4 * texture[1])
        image = image.lerp(groove.lerp(muscle_tone * (1 + 0.1 * texture[0]), ventricle), in_muscle)

        # Papillary muscles and trabeculae count as cavity, and crowd it as it shrinks.
        lining = (self._trabeculae + self._crowding * phase) * (0.4 + apical) * cavity
        clutter = soft(radius - cavity + lining, 1) * soft(texture[0] + phase, 0.6) * 0.8
        for bearing, reach, size in self._papillary:
            offset = (reach + 0.08 * phase) * cavity
            distance = (radius**2 + offset**2 - 2 * radius * offset * torch.cos(angle - bearing)).clamp(min=0).sqrt()
            girth = size * (1 + 0.25 * phase) * (1 - ((apical - 0.5) / 0.32) ** 2) - 0.5
            clutter = torch.maximum(clutter, soft(girth - distance))
        image = image.lerp((left_blood * flow).lerp(tensor(muscle_tone), clutter * ventricle), in_cavity)
        masks = [(in_right - in_muscle) * right_ventricle, (in_muscle - in_cavity) * ventricle, in_cavity * ventricle]
        return image, torch.stack(masks).clamp(min=0)

    def _height_knots(self, points: Tensor, phase: float) -> tuple[list, list]:
        """Apex, base and atrial roof: at this phase, and relaxed."""
        base = -phase * (self._descent + self._right_descent * points[2].clamp(-20, 60))
        return [-self.length, base, ATRIAL_ROOF], [-self.length, 0, ATRIAL_ROOF]

    def _narrowed(self, angle: Tensor, phase: float) -> Tensor:
        """The right ventricle's arc shortens as it contracts; the opposite phase undoes that."""
        return 2 * torch.atan(torch.tan(angle * 0.49999) * float(np.exp(self._narrowing * phase)))

    def _polar(self, points: Tensor, phase: float) -> Polar:
        height, y, x = points - phase * column(self._sway)
        relaxed = _piecewise(height, *self._height_knots(points, phase))
        return Polar(relaxed, self._narrowed(torch.atan2(y, x), phase), torch.hypot(y, x))

    def _radii(self, polar: Polar, phase: float) -> Tensor:
        """(5, ...) mm: endocardium, epicardium, right free wall, still surroundings; and the fat's thickness."""
        cavity = self._cavity * (1 - phase * self._shortening)
        area = ((self._cavity + self._wall) ** 2 - self._cavity**2) * self._thickening**phase  # muscle keeps its volume
        muscle = np.sqrt(cavity**2 + area)
        table = tensor([cavity, muscle, muscle + self._right * (1 - phase * self._emptying), self._free, self._fat])
        where = torch.stack([polar.angle / np.pi, polar.height / TABLE_REACH], -1).view(1, 1, -1, 2)
        return functional.grid_sample(table[None], where, "bilinear", "border", True).view(5, *polar.radius.shape)
