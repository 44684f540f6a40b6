"""The stages that take no steps down the objective."""

from dataclasses import dataclass, replace

from ..appearance.fit import AppearanceFit
from ..motion.correction import Correction
from ..motion.folds import remove_folds
from ..motion.model import free_field
from ..motion.regnet import refined_locally, regnet_field
from ..motion.strain import BEATING, strain_mask
from ..progress import Monitor
from .objective import Objective
from .state import FitState, Stage, run_stages


@dataclass(frozen=True)
class FitAppearance:
    """This fits all that is not motion, with the anatomy where the displacement puts it.

    Attributes:
        local: also use the local magnitude. Before the motion is roughly known, that would stand in for it.
    """

    pixel_mm: float
    local: bool = True
    fit: AppearanceFit = AppearanceFit()

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        monitor(0, "Matching the appearance")
        signal = replace(state.signal, appearance=self.fit(state.signal, state.displacement, self.pixel_mm))
        return replace(state, signal=signal if self.local else signal.without_local_magnitude)


@dataclass(frozen=True)
class IfAppearanceDiffers:
    """This runs more stages where appearance and motion must converge together. One gain needs no such rounds."""

    stages: tuple[Stage, ...]

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        return state if state.signal.appearance.is_plain else run_stages(self.stages, state, monitor)


@dataclass(frozen=True)
class IfBetter:
    """This runs stages from rest, and keeps their field only if that is a better start than the given one.

    KS-RegNet takes any residual for motion, so where the appearance is still poorly known its field can be far off.

    Attributes:
        kept, dropped: the stages that follow in either case.
    """

    pixel_mm: float
    stages: tuple[Stage, ...]
    kept: tuple[Stage, ...] = ()
    dropped: tuple[Stage, ...] = ()

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        found = run_stages(self.stages, state.moved(0 * state.displacement), monitor.part(0, 0.5))
        model = state.signal.at(self.pixel_mm)
        correction = Correction.of(found.displacement, model.lattice)
        before, after = Objective(model, free_field), Objective(model, correction)
        better = after(correction.start()) < before(state.displacement)
        state = replace(found if better else state, convergence=(before.misfit, after.misfit))
        return run_stages(self.kept if better else self.dropped, state, monitor.part(0.5, 1))


@dataclass(frozen=True)
class RunRegNet:
    """This runs KS-RegNet on the whole image. One pass does not reach across a full contraction."""

    passes: int = 1

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        monitor(0, "Running KS-RegNet")
        start, model = (
            state.displacement if state.displacement.any() else None,
            state.signal.without_local_magnitude.at(),
        )
        return state.moved(regnet_field(state.networks.regnet, model, self.passes, start))


def refine_heart(state: FitState, monitor: Monitor) -> FitState:
    """Run KS-RegNet again where it found strong strain. Matching intensities misleads there."""
    monitor(0, "Running KS-RegNet")
    displacement, motion = state.displacement, state.motion
    mask = (
        motion.strain_mask if isinstance(motion, Correction) else strain_mask(displacement, state.signal.prior.lattice)
    )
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
