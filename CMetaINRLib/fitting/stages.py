"""The stages that take no steps down the objective."""

from dataclasses import dataclass, replace

import torch

from ..appearance.fit import AppearanceFit
from ..motion.correction import Correction
from ..motion.folds import remove_folds
from ..motion.regnet import refined_locally, regnet_field
from ..motion.strain import BEATING, strain_mask
from ..progress import Monitor
from .state import FitState, Stage, run_stages


@dataclass(frozen=True)
class FitAppearance:
    """This fits all that is not motion, with the anatomy where the displacement puts it."""

    pixel_mm: float
    fit: AppearanceFit = AppearanceFit()

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        monitor(0, "Matching the appearance")
        return state.under(self.fit(state.signal, state.displacement, self.pixel_mm))


@dataclass(frozen=True)
class IfAppearanceDiffers:
    """This runs more stages where appearance and motion must converge together. One gain needs no such rounds.

    Attributes:
        coils, tissue: if given, whether coil maps, and whether any other part, must be among what differs.
    """

    stages: tuple[Stage, ...]
    coils: bool | None = None
    tissue: bool | None = None

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        appearance = state.signal.appearance
        applies = self.coils in (None, appearance.maps is not None) and self.tissue in (None, any(appearance.belief))
        return run_stages(self.stages, state, monitor) if applies and not appearance.is_plain else state


@dataclass(frozen=True)
class RunRegNet:
    """This runs KS-RegNet on the whole image. One pass does not reach across a full contraction."""

    passes: int = 1

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        monitor(0, "Running KS-RegNet")
        model = state.signal.without_local_magnitude.at()
        start = state.displacement if state.displacement.any() else None
        return state.moved(regnet_field(state.networks.regnet, model, self.passes, start))


def refine_heart(state: FitState, monitor: Monitor) -> FitState:
    """Run KS-RegNet again where it found strong strain. Matching intensities misleads there."""
    monitor(0, "Running KS-RegNet")
    displacement, motion, lattice = state.displacement, state.motion, state.signal.prior.lattice
    mask = motion.strain_mask if isinstance(motion, Correction) else strain_mask(displacement, lattice)
    if not mask.max() > BEATING:
        return state
    model = state.signal.without_local_magnitude.at()
    return state.moved(refined_locally(state.networks.regnet, model, displacement, mask))


def admit_held_out_lines(state: FitState, monitor: Monitor) -> FitState:
    """Let the held-out lines join the fit, and keep the state that has not seen them, to be checked against them."""
    return replace(state, signal=replace(state.signal, holds_out=False), checked=state)


def smooth_folds(state: FitState, monitor: Monitor) -> FitState:
    """Smooth small folds away. Those that remain lower the verdict."""
    return state.moved(remove_folds(state.displacement, state.signal.prior.lattice.spacing))


def keep_in_plane(state: FitState, monitor: Monitor) -> FitState:
    """Drop the motion through a scan of one slice, which shows nothing of it."""
    if state.signal.prior.lattice.shape[0] > 1:
        return state
    flat = state.moved(torch.cat([0 * state.displacement[:1], state.displacement[1:]]))
    return replace(flat, checked=state.checked and keep_in_plane(state.checked, monitor))
