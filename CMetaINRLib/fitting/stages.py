"""The stages that take no steps down the objective."""

from dataclasses import dataclass, replace

from ..appearance.fit import fit_appearance
from ..motion.correction import Correction
from ..motion.folds import remove_folds
from ..motion.regnet import refined_locally, regnet_field
from ..motion.strain import strain_mask
from ..progress import Monitor
from .state import FitState, Stage, run_stages


@dataclass(frozen=True)
class FitAppearance:
    """This fits all that is not motion, with the anatomy where the displacement puts it."""

    pixel_mm: float
    moved: bool = True
    explore: bool = True

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        monitor(0, "Matching the appearance")
        signal = fit_appearance(state.signal, state.displacement, self.pixel_mm, self.moved, self.explore)
        return replace(state, signal=signal)


@dataclass(frozen=True)
class IfAppearanceDiffers:
    """This runs `stages` where appearance and motion must converge together, and `otherwise` elsewhere."""

    stages: tuple[Stage, ...]
    otherwise: tuple[Stage, ...] = ()

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        return run_stages(self.otherwise if state.signal.appearance.is_plain else self.stages, state, monitor)


@dataclass(frozen=True)
class RunRegNet:
    """This runs KS-RegNet on the whole image. One pass does not reach across a full contraction."""

    passes: int = 1

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        monitor(0, "Running KS-RegNet")
        start = state.displacement if state.displacement.any() else None
        return state.moved(regnet_field(state.networks.regnet, state.signal.at(), self.passes, start))


def refine_heart(state: FitState, monitor: Monitor) -> FitState:
    """Run KS-RegNet again where it found strong strain. Matching intensities misleads there."""
    monitor(0, "Running KS-RegNet")
    model, displacement, motion = state.signal.at(), state.displacement, state.motion
    mask = motion.strain_mask if isinstance(motion, Correction) else strain_mask(displacement, model.lattice)
    return state.moved(refined_locally(state.networks.regnet, model, displacement, mask))


def admit_held_out_lines(state: FitState, monitor: Monitor) -> FitState:
    """Let the held-out lines join the fit, and keep the state that has not seen them, to be checked against them."""
    return replace(state, signal=replace(state.signal, holds_out=False), checked=state)


def smooth_folds(state: FitState, monitor: Monitor) -> FitState:
    """Smooth small folds away. Those that remain lower the verdict."""
    return state.moved(remove_folds(state.displacement, state.signal.prior.lattice.spacing))
