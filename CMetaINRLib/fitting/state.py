"""The state of a fit, and the stages that lead from one state to the next."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from torch import Tensor

from ..appearance.model import Appearance
from ..appearance.signal import SignalModel
from ..motion.model import MotionModel, free_field
from ..networks.model import Model
from ..progress import SILENT, Monitor


@dataclass(frozen=True, eq=False)
class FitState:
    """This is all that is known at one moment of a fit.

    Attributes:
        motion, parameters: the motion model in use, and its parameters.
        gradient_sizes: like `parameters`, from the latest steps; they stand in for the objective's curvature.
        convergence: the median plane's misfit at each step so far.
        checked: the state that had to predict the held-out lines, once they have joined the fit.
    """

    signal: SignalModel
    networks: Model
    motion: MotionModel
    parameters: Tensor
    gradient_sizes: Tensor | None = None
    convergence: tuple[Tensor, ...] = ()
    checked: "FitState | None" = None

    @classmethod
    def at_rest(cls, signal: SignalModel, networks: Model) -> "FitState":
        """Return the state in which nothing has moved."""
        rest = signal.appearance.gain.real.new_zeros((3, *signal.prior.lattice.shape))
        return cls(signal, networks, free_field, rest)

    @cached_property
    def displacement(self) -> Tensor:
        """This is (3, *lattice.shape) mm, from the scan's raw coordinates to the placed prior."""
        return self.motion(self.parameters)[0]

    def under(self, appearance: Appearance) -> "FitState":
        """Return this state with another appearance."""
        return replace(self, signal=replace(self.signal, appearance=appearance))

    def moved(self, displacement: Tensor) -> "FitState":
        """Return this state with a given (3, *lattice.shape) displacement in place of its motion model."""
        return replace(self, motion=free_field, parameters=displacement, gradient_sizes=None)


Stage = Callable[[FitState, Monitor], FitState]


def run_stages(stages: Sequence[Stage], state: FitState, monitor: Monitor = SILENT) -> FitState:
    """Apply the stages in turn, each with an equal share of the progress."""
    for done, stage in enumerate(stages):
        state = stage(state, monitor.part(done / len(stages), (done + 1) / len(stages)))
    return state


def descend(
    points: Iterable[Tensor], start: Tensor, count: int, misfit: Tensor, monitor: Monitor, task: str
) -> tuple[Tensor, tuple[Tensor, ...]]:
    """Take an optimiser's `count` steps, and return the last point and the value that `misfit` had at each.

    Nothing is read back from the device meanwhile.
    """
    latest, misfits = start, []
    for point in monitor.over(points, count, task):
        latest = point
        misfits.append(misfit.clone())
    return latest, tuple(misfits)
