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
        in_coils_alone: run them only if nothing but the coils differs.
    """

    stages: tuple[Stage, ...]
    in_coils_alone: bool = False

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        appearance = state.signal.appearance
        skips = appearance.is_plain or (self.in_coils_alone and any(appearance.belief))
        return state if skips else run_stages(self.stages, state, monitor)


@dataclass(frozen=True)
class UnlessMisled:
    """This runs KS-RegNet from rest, and keeps its field unless the given one is clearly the better start.

    The network takes any residual for motion, so it can be far off where the contrast is still poorly known.

    Attributes:
        kept, dropped: the stages that follow in either case.
        benefit: of the doubt, in units of the objective, where the contrast is the prior's. After a deep breath the
            network's field fits little better than a shift does, but only it leads on to the answer.
    """

    pixel_mm: float
    network: Stage
    kept: tuple[Stage, ...] = ()
    dropped: tuple[Stage, ...] = ()
    benefit: float = 0.5

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        found = self.network(state.moved(0 * state.displacement), monitor.part(0, 0.5))
        model = state.signal.at(self.pixel_mm)
        correction = Correction.of(found.displacement, model.lattice)
        before, after = Objective(model, free_field), Objective(model, correction)
        benefit = self.benefit * (1 - state.signal.appearance.belief.contrast) ** 2
        keeps = after(correction.start()) < before(state.displacement) + benefit
        state = replace(found if keeps else state, convergence=(before.misfit, after.misfit))
        return run_stages(self.kept if keeps else self.dropped, state, monitor.part(0.5, 1))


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
