"""Everything about a prior and a scan that is not motion: coils, gain, contrast, and anatomy that the prior lacks."""

from copy import copy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..contours import Contours
from ..errors import InputError
from ..networks.ksregnet import KSRegNet
from ..physics.coils import mix_coils, noise_variance, virtual_coils
from ..physics.delays import find_delay, with_delay
from ..physics.encoding import Encoding, squared
from ..physics.planes import arrange
from ..physics.warping import Warp, is_inside, sample
from ..scan import Scan
from ..volume import Volume
from . import contrast
from .coil_fit import SmoothMaps, fit_gain, fit_maps
from .levels import Level, working_grid
from .optimisers import conjugate_gradients
from .placement import Placement, place
from .problem import Problem
from .set_up import find_shift

COARSE, FINE = 2.5, 1.0  # in-plane voxel sizes, as multiples of KS-RegNet's
# Free terms can always explain some motion away, so each is kept only if it cuts the misfit to a share. The more
# freedom a term has, the lower that share.
CONTRAST_SHARE, MAPS_SHARE, OUTSIDE_SHARE = 0.9, 0.7, 0.6
# While no motion is known, all of it is there to be explained away: the shares are then stricter, the maps stiffer.
UNMOVED_SHARE, UNMOVED_STIFFNESS = 0.4, 40.0
HELD_OUT_SHARE = 0.07


class Workspace:
    """Gives the `Problem` at any resolution, under the current calibration.

    Args:
        search: look for a large shift between prior and scan, beyond `placement`.

    Attributes:
        delay: the gradient delay matrix, in samples.
        held_out: (lines,) the lines that `use_all_lines(False)` keeps out of every fit.
    """

    def __init__(
        self, prior: Volume, scan: Scan, placement: Placement, device: torch.device, search: bool = True
    ) -> None:
        self._coils = virtual_coils(scan) / abs(scan.data).max()
        self.scan = mix_coils(scan, self._coils)
        self.device, self.placement = device, placement
        planes = arrange(self.scan)
        self.delay = find_delay(planes)
        self.planes = with_delay(planes, self.delay)
        self._maps: SmoothMaps | None = None
        self._curve: Tensor | None = None
        self._gain = torch.ones((), device=device)
        self._fills_outside, self._all_lines = False, True
        self._caution = self._stiffness = 1.0
        self._displacement: Tensor | None = None
        self._beside: dict[float, Tensor] = {}
        self._place(prior)
        if search and (shift := find_shift(self._level(COARSE))) is not None:
            whole_voxels = np.round(scan.grid.axes @ shift / scan.grid.spacing) @ scan.grid.steps  # nothing is blurred
            self.placement = placement.shifted(whole_voxels)
            self._place(prior)
        self.held_out = _lines_to_hold_out(planes.frequencies * scan.grid.extent.max())

    def _place(self, prior: Volume) -> None:
        self.placed = place(prior, self.scan.grid, self.placement, self.device)
        self.grid = working_grid(self.placed.grid, self.scan.grid, self.planes)
        self._levels: dict[float, Level] = {}
        self._current: set[float] = set()

    def _level(self, coarseness: float) -> Level:
        if coarseness not in self._levels:
            self._levels[coarseness] = Level(self.placed, self.scan.grid, self.planes, self.grid, coarseness)
        return self._levels[coarseness]

    @property
    def is_calibrated(self) -> bool:
        """Whether the data needed more than one gain, so that calibration must follow the motion."""
        return self._maps is not None or self._curve is not None or self._fills_outside

    def show_contours(self, contours: Contours | None, network: KSRegNet) -> None:
        """Make the prior's contours an input of `network`, if it takes them."""
        if contours is not None and network.contours is not None:
            self._level(FINE).set_contours(contours, self.placement)

    def use_all_lines(self, everything: bool) -> None:
        """Let the held-out lines into the fits, or keep them out."""
        self._all_lines = everything
        self._current.clear()

    def held_out_samples(self, coarseness: float) -> Tensor:
        """(samples,) booleans of a level."""
        return torch.from_numpy(self.held_out).to(self.device)[self._level(coarseness).lines]

    def noise_variance(self, coarseness: float) -> float:
        """Of one of a problem's measured samples."""
        level = self._level(coarseness)
        per_plane = level.grid.shape[0] / self.scan.grid.shape[0] ** 2 if self.planes.is_stack else 1
        return noise_variance(self.scan) * per_plane * level.voxel_ratio**2 / float(self._gain.abs()) ** 2

    def problem(self, coarseness: float = FINE) -> Problem:
        """The problem at one resolution. The object stays the same, and follows each calibration."""
        level = self._level(coarseness)
        if coarseness not in self._current:
            self._current.add(coarseness)
            problem = level.problem
            if level.curve is not self._curve:
                level.set_curve(self._curve)
            problem.set_measurement(self._encoding(level, self._maps), level.data / self._gain)
            if self._fills_outside:
                self._beside[coarseness] = self._outside(level, self._displacement)
                problem.set_measurement(problem.encoding, problem.measured - problem.encoding(self._beside[coarseness]))
        return level.problem

    def frame_problem(self, frame: Scan, coarseness: float) -> Problem:
        """The problem of other readouts from the same coils and geometry, under the current calibration."""
        planes = with_delay(arrange(mix_coils(replace(frame, noise=None, coil_maps=None), self._coils)), self.delay)
        if planes.is_stack != self.planes.is_stack:
            raise InputError("A frame lacks some of its readouts. Give whole frames, or set --spokes-per-frame.")
        sampling, data, _ = self._level(coarseness).band_limited(planes)
        problem = copy(self.problem(coarseness))
        encoding = Encoding(sampling, problem.encoding.maps)
        problem.set_measurement(
            encoding, data / self._gain - (encoding(self._beside[coarseness]) if self._fills_outside else 0)
        )
        return problem

    def _encoding(self, level: Level, smooth: SmoothMaps | None) -> Encoding:
        maps = None if smooth is None else smooth.on(level.grid)
        if self.scan.coil_maps is not None:
            given = level.from_scan_grid(torch.from_numpy(self.scan.coil_maps).to(self.device))
            maps = given / given.abs().max() * (1 if maps is None else maps)
        if self.placed.phase is not None:
            maps = level.still(self.placed.phase).sgn()[None] * (1 if maps is None else maps)
        used = torch.from_numpy(~self.held_out / (~self.held_out).mean()).float().to(self.device)
        return Encoding(level.sampling, maps, None if self._all_lines else used[level.lines])

    def known(self, coarseness: float) -> Tensor:
        """(slices, rows, columns) booleans of a level: where the placed prior has data."""
        at = Warp(self.placed.grid, self._level(coarseness).grid, self.device).at_rest
        return (
            is_inside(at)
            if self.placed.known is None
            else (sample(self.placed.known[None], at)[0] > 0.5) & is_inside(at)
        )

    def _outside(self, level: Level, displacement: Tensor | None) -> Tensor:
        """The image that best explains the data where the scan sees and the prior does not."""
        problem, encoding = level.problem, level.problem.encoding
        unknown = is_inside(Warp(self.scan.grid, level.grid, self.device).at_rest) & ~self.known(level.coarseness)
        if not unknown.any():
            return unknown.float()
        residual = level.data / self._gain - encoding(
            problem.warped(problem.at_rest() if displacement is None else displacement)
        )

        def gathered(samples: Tensor) -> Tensor:
            return encoding.adjoint(samples * encoding.weights).real * unknown

        return conjugate_gradients(lambda image: gathered(encoding(image)), gathered(residual), 8)

    def calibrate(self, displacement: Tensor | None = None, coarseness: float = COARSE, explore: bool = True) -> None:
        """Fit all that is not motion, with the anatomy where `displacement` puts it.

        Args:
            explore: also try a contrast curve and anatomy beside the prior, if they are not yet in use.
        """
        level = self._level(coarseness)
        self._caution, self._stiffness = (UNMOVED_SHARE, UNMOVED_STIFFNESS) if displacement is None else (1, 1)
        self._displacement = displacement = level.problem.at_rest() if displacement is None else displacement
        # Smooth maps could pass for a contrast curve or for missing anatomy, so one coil tries those two first.
        smooth_first = len(level.data) > 1 or self._maps is not None
        self._fit_coils(level, displacement, smooth_first)
        changed = (explore or self._curve is not None) and self._fit_contrast(level, displacement)
        changed |= self._fit_outside(level, displacement) if explore else self._fills_outside
        if changed or not smooth_first:
            self._fit_coils(level, displacement, True)

    def _fit_coils(self, level: Level, displacement: Tensor, smoothly: bool) -> None:
        problem, plain = self.problem(level.coarseness), self._encoding(level, None)
        image = problem.warped(displacement)
        if self._fills_outside:
            image = image + self._outside(level, displacement)
        predicted = plain(image)
        one_factor = len(predicted) == len(level.data)
        self._gain = fit_gain(predicted, level.data, plain.weights)
        if one_factor:
            trust = _trust(squared(self._gain * predicted - level.data).sum(0) @ plain.weights)
            self._gain = fit_gain(predicted, level.data, plain.weights * trust[:, None])
        problem.set_measurement(problem.encoding, level.data / self._gain)
        self._current.clear()
        if not smoothly:
            return
        if self._maps is not None:
            misfit = problem.misfit(self._encoding(level, self._maps)(image))
        else:
            misfit = problem.misfit(predicted) if one_factor else torch.full_like(predicted[0, :, 0].real, 0.05)
        doubt = min(float(misfit.median()), 0.05) * self._stiffness
        maps = fit_maps(plain, image, level.grid, problem.measured, _trust(misfit), doubt)
        smooth = problem.misfit(self._encoding(level, maps)(image))
        self._maps = (
            maps
            if not one_factor or _convinces(smooth, problem.misfit(predicted), MAPS_SHARE * self._caution)
            else None
        )

    def _fit_contrast(self, level: Level, displacement: Tensor) -> bool:
        problem = self.problem(level.coarseness)
        ramps = problem.warped_channels(level.ramps, displacement)
        plain = problem.encoding(ramps[0])
        before = problem.misfit(plain * fit_gain(plain, problem.measured, problem.weights).abs())
        curve = contrast.fit_curve(problem.encoding, ramps, problem.measured, _trust(before))
        after = problem.misfit(problem.encoding(torch.tensordot(curve.to(ramps), ramps, 1)))
        earlier, self._curve = self._curve, None
        if _convinces(after, before, CONTRAST_SHARE * self._caution):
            self._curve = curve * ramps[0].norm() / torch.tensordot(curve.to(ramps), ramps, 1).norm()
        self._current.clear()
        return self._curve is not earlier

    def _fit_outside(self, level: Level, displacement: Tensor) -> bool:
        if not self._fills_outside:
            problem = self.problem(level.coarseness)
            image = problem.warped(displacement)
            filled = image + self._outside(level, displacement).clamp(min=0)
            after, before = (problem.misfit(problem.encoding(each)) for each in (filled, image))
            self._fills_outside = _convinces(after, before, OUTSIDE_SHARE * self._caution)
            self._current.clear()
        return self._fills_outside


def _lines_to_hold_out(frequencies: np.ndarray) -> np.ndarray:
    """(lines,) booleans, spread evenly; `frequencies` are in cycles per field of view."""
    central = np.linalg.norm(frequencies, axis=-1).min(1) < 3
    # Spokes all cross the centre, and each other. Of other lines, those near the centre cannot be spared.
    spare = np.flatnonzero(central if central.all() else ~central)
    held_out = np.zeros(len(central), bool)
    if len(spare) > 2:
        count = max(round(HELD_OUT_SHARE * len(spare)), 1)
        held_out[spare[((np.arange(count) + 0.5) * len(spare) / count).astype(int)]] = True
    return held_out


def _trust(misfit: Tensor) -> Tensor:
    """(planes,) weights that discount slices which fit far worse than the rest."""
    return 1 / (1 + misfit / misfit.median().clamp(min=1e-12))


def _convinces(after: Tensor, before: Tensor, share: float) -> bool:
    trust = _trust(before)
    return bool(after @ trust < share * (before @ trust))
