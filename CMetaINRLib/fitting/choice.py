"""The stage that chooses where the fit starts."""

from dataclasses import dataclass, replace

from torch import Tensor

from ..progress import Monitor
from .objective import Objective
from .spline_stages import FitSplines, StartCorrection
from .state import FitState, Stage, run_stages


@dataclass(frozen=True)
class UnlessMisled:
    """This runs KS-RegNet from rest, and keeps its field unless the given one is as good a start.

    The network takes any residual for motion, so it can be far off where the appearance is still poorly known. But
    after a deep breath its field fits no better than a shift does, and yet only it leads on to the answer. So if it is
    not the better at once, both take a few steps.

    Attributes:
        kept, dropped: the stages that follow in either case.
        lead: by how much of the objective it must then be ahead; starts that lead to one minimum differ by less.
    """

    pixel_mm: float
    network: Stage
    kept: tuple[Stage, ...] = ()
    dropped: tuple[Stage, ...] = ()
    trial_steps: int = 8
    lead: float = 0.02

    def __call__(self, state: FitState, monitor: Monitor) -> FitState:
        found = self.network(state.moved(0 * state.displacement), monitor.part(0, 0.4))
        starts = [StartCorrection(self.pixel_mm)(each, monitor) for each in (state, found)]
        (given, given_misfit), (own, own_misfit) = map(self._objective, starts)
        if not own < given:
            trial, pausing = FitSplines(self.pixel_mm, self.trial_steps), monitor.part(0.4, 0.4)
            given, own = (self._objective(trial(each, pausing))[0] for each in starts)
            own = own + self.lead
        state, stages = (found, self.kept) if own < given else (state, self.dropped)
        return run_stages(stages, replace(state, convergence=(given_misfit, own_misfit)), monitor.part(0.5, 1))

    def _objective(self, state: FitState) -> tuple[Tensor, Tensor]:
        """Return its value, and the median plane's misfit."""
        objective = Objective(state.signal.at(self.pixel_mm), state.motion)
        return objective(state.parameters), objective.misfit
