"""Following motion one frame at a time."""

import hashlib
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..contours import Contours
from ..errors import InputError
from ..measures.inverse import inverse_at
from ..measures.jacobian import determinant, slopes
from ..measures.structures import clouds
from ..networks.model import load_model
from ..progress import SILENT, Monitor
from ..result import Verdict
from ..scan import Scan
from ..series import Calibration, Frame
from ..volume import Field, Volume
from . import trust
from .devices import choose_device, computing
from .estimator import open_workspace
from .motion_model import MotionModel, learn_components
from .outcome import as_field
from .prediction import Predictor
from .presets import recipe_of
from .problem import Problem
from .reference import reference_field
from .workspace import FINE, Workspace

TRACKING = 1.8  # the in-plane voxel, as a multiple of KS-RegNet's
EVALUATIONS = 6  # per frame, and as many again if its misfit is then UNUSUAL times that of its forerunners
UNUSUAL = 1.4
POINTS = 300  # per structure


@dataclass(frozen=True)
class _Arrival:
    index: int
    scan: Scan
    clock: float


def _level(misfit: Tensor) -> float:
    """The median plane's misfit, as a share of the signal."""
    return float(misfit.median().sqrt())


class Tracker:
    """Give it frames in order with `add`. After calibration, an answer uses nothing later than its frame.

    Args:
        calibration_frames: how many frames are fitted together first.
        calibration: one from an earlier series with the same prior and geometry, to use instead.
        target: the structure whose predicted centre is compared with `margin`, in mm from its place in the prior.
        latency: seconds past the middle of a frame for which that is predicted.
        frame_seconds: how long a frame takes to acquire; by default its readouts times the scan's repetition time.

    Attributes:
        calibration: None until enough frames have come.
    """

    def __init__(
        self,
        prior: Volume,
        contours: Contours | None = None,
        *,
        calibration_frames: int = 24,
        calibration: Calibration | None = None,
        target: str | None = None,
        margin: float = 5.0,
        latency: float = 0.4,
        frame_seconds: float | None = None,
        model: str | Path = "general",
        preset: str = "default",
        device: str = "auto",
        initial_transform: np.ndarray | None = None,
        distortion: Field | None = None,
    ) -> None:
        found = zip(contours.structures, clouds(contours), strict=True) if contours else ()
        self._points = {each.name: cloud.even_sample(POINTS) for each, cloud in found if len(cloud.points)}
        if target is not None and target not in self._points:
            raise InputError(
                f"There is no structure {target}. Give --labels, and a --target from: {', '.join(self._points)}."
            )
        if (
            calibration_frames < 1
            or not (margin > 0 and 0 <= latency < 10)
            or not (frame_seconds is None or frame_seconds > 0)
        ):
            raise InputError(
                "--calibration-frames, --margin and --frame-seconds must be above 0, and --latency 0 to 10 seconds."
            )
        self._digest = hashlib.sha256(prior.array.data).hexdigest()
        if calibration is not None and calibration.prior_digest != self._digest:
            raise InputError("The calibration was made with another prior. Give that prior, or calibrate again.")
        self.calibration, self.frame_seconds, self._device = calibration, frame_seconds, choose_device(device)
        self._regnet, self._passes = load_model(model, self._device).regnet, recipe_of(preset).passes
        self._prior, self._contours = prior, contours
        self._initial_transform, self._distortion = initial_transform, distortion
        self._target, self._margin, self._latency, self._predictor = target, margin, latency, Predictor()
        self._wanted = calibration_frames if calibration is None else 1
        self._waiting: list[_Arrival] = []
        self._started, self._next_index = False, 0

    @property
    def frames_wanted(self) -> int:
        """How many more frames must come before the first answers."""
        return 0 if self._started else self._wanted - len(self._waiting)

    @computing()
    @torch.no_grad()
    def add(
        self, frame: Scan, index: int | None = None, arrived: float | None = None, monitor: Monitor = SILENT
    ) -> list[Frame]:
        """The answers that this frame completes: none while calibrating, then all so far, then its own.

        Args:
            index: its place in the series, if frames were skipped.
            arrived: the `time.perf_counter()` at which its last readout came, if that was before now.
        """
        arrival = _Arrival(self._next_index if index is None else index, frame, arrived or time.perf_counter())
        self._next_index = arrival.index + 1
        if self.frame_seconds is None:
            if frame.repetition_time is None:
                raise InputError("The scan does not say how long a frame takes. Give --frame-seconds.")
            self.frame_seconds = frame.repetition_time * frame.data.shape[1]
        self._check_like_first(frame)
        if self._started:
            return [self._follow(arrival)]
        self._waiting.append(arrival)
        return [] if self.frames_wanted else self.finish(monitor)

    @computing()
    @torch.no_grad()
    def finish(self, monitor: Monitor = SILENT) -> list[Frame]:
        """Answer the frames that still wait, if a series ends before its calibration is complete."""
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return []
        answers = (
            self._calibrate(waiting, monitor)
            if self.calibration is None
            else self._resume(waiting[0], self.calibration)
        )
        self._started = True
        return answers

    def _check_like_first(self, frame: Scan) -> None:
        if not (self._started or self._waiting):
            self._first = frame
        if not frame.grid.matches(self._first.grid) or frame.data.shape[::2] != self._first.data.shape[::2]:
            raise InputError(
                "A frame has another geometry, coils or readout length than the first. Track each scan apart."
            )

    def _open(self, arrivals: list[_Arrival], rigid: np.ndarray | None, search: bool) -> Workspace:
        scans = [each.scan for each in arrivals]
        data, trajectory = (
            np.concatenate([each.data for each in scans], 1),
            np.concatenate([each.trajectory for each in scans]),
        )
        pooled = replace(scans[0], data=data, trajectory=trajectory, frames=None)
        return open_workspace(self._prior, pooled, rigid, self._distortion, self._device, search)

    def _calibrate(self, arrivals: list[_Arrival], monitor: Monitor) -> list[Frame]:
        workspace, guesses = self._open(arrivals[:: max(len(arrivals) // 8, 1)], self._initial_transform, True), []
        workspace.show_contours(self._contours, self._regnet)
        workspace.calibrate()
        if workspace.is_calibrated:
            workspace.calibrate(reference_field(self._regnet, workspace.problem()))
        for each in monitor.part(0, 0.4).over(arrivals, len(arrivals), "Running KS-RegNet"):
            guesses.append(reference_field(self._regnet, workspace.frame_problem(each.scan, FINE), self._passes))
        # Coils and contrast are best fitted to frames in one state of motion, and people pause in one.
        fields, alike = torch.stack(guesses), -(-len(arrivals) // 4)
        nearest = torch.cdist(fields.flatten(1), fields.flatten(1)).topk(alike, largest=False)
        still = nearest.indices[nearest.values.sum(1).argmin()]
        self._workspace = self._open([arrivals[each] for each in still], workspace.placement.rigid, False)
        self._workspace.calibrate(fields[still].mean(0), TRACKING)
        problems = [self._workspace.frame_problem(each.scan, TRACKING) for each in arrivals]
        components, weights = learn_components(problems, fields, monitor.part(0.4, 0.95))
        if self._workspace.is_calibrated:
            self._workspace.calibrate(torch.tensordot(weights[still].mean(0), components, 1), TRACKING)
            problems = [self._workspace.frame_problem(each.scan, TRACKING) for each in arrivals]
        self._model = MotionModel(components, problems[0].lattice)
        states = [self._model.state_of(each) for each in weights]
        by_plane = [self._model.misfit(*pair) for pair in zip(problems, states, strict=True)]
        misfits = [_level(each) for each in by_plane]
        self._usual_misfit, self._state, self._recent = float(np.quantile(misfits, 0.8)), states[-1], by_plane[-1]
        self._model.precondition(problems[::-1][::8], states[::-1][::8], self._usual_misfit**2)
        rigid = self._workspace.placement.rigid
        self.calibration = Calibration(
            components.cpu().numpy(), problems[0].lattice, rigid, self._usual_misfit, self._digest
        )
        return [self._answer(*each, True) for each in zip(arrivals, problems, states, misfits, strict=True)]

    def _resume(self, arrival: _Arrival, calibration: Calibration) -> list[Frame]:
        """Coils and gain may have changed since the calibration, so they are fitted again on the first frame."""
        self._workspace, self._usual_misfit = self._open([arrival], calibration.rigid, False), calibration.usual_misfit
        if not self._workspace.problem(TRACKING).lattice.matches(calibration.lattice):
            raise InputError("The calibration was made with another scan geometry. Calibrate again.")
        self._model = MotionModel(torch.from_numpy(calibration.components).to(self._device), calibration.lattice)
        self._state = self._model.state_of(torch.zeros(len(calibration.components), device=self._device))
        for _ in range(3):
            self._workspace.calibrate(self._model(self._state), TRACKING)
            problem = self._workspace.problem(TRACKING)
            self._recent = self._model.misfit(problem, self._state)
            self._model.precondition([problem], [self._state], self._usual_misfit**2)
            self._state = self._model.solve(problem, self._state, self._recent, 2 * EVALUATIONS)
        self._recent = self._model.misfit(problem, self._state)
        return [self._follow(arrival)]

    def _follow(self, arrival: _Arrival) -> Frame:
        problem, state, misfit = self._workspace.frame_problem(arrival.scan, TRACKING), self._state, self._recent
        for _ in range(2):
            state = self._model.solve(problem, state, misfit, EVALUATIONS)
            misfit = self._model.misfit(problem, state)
            if _level(misfit) < UNUSUAL * max(self._usual_misfit, _level(self._recent)):
                break
        answer = self._answer(arrival, problem, state, _level(misfit), False)
        if answer.verdict != Verdict.REJECTED:  # one corrupt frame must not lead the next astray
            self._state, self._recent = state, misfit
        return answer

    def _answer(self, arrival: _Arrival, problem: Problem, state: Tensor, misfit: float, calibrating: bool) -> Frame:
        assert self.frame_seconds is not None
        displacement = self._model(state)
        field = self._workspace.placement.whole_field(as_field(displacement, problem.lattice))
        folded = determinant(slopes(displacement[:, :, ::2, ::2], problem.lattice.spacing * [1, 2, 2])) <= 0
        evidence = {
            "misfit_ratio": misfit / max(self._usual_misfit, 1e-3),
            "misfit_percent": 100 * misfit,
            "folded_percent": 100 * float(folded.float().mean()),
        }
        verdict, reasons = trust.judge(evidence, trust.FRAME)
        shifts, predicted, inside = {}, None, None
        if self._points:
            vectors = inverse_at(field, np.concatenate([*self._points.values()])).reshape(len(self._points), POINTS, 3)
            shifts = dict(zip(self._points, vectors.mean(1, float), strict=True))
        if self._target is not None:
            predicted = shifts[self._target]
            if verdict != Verdict.REJECTED:
                self._predictor.add(arrival.index, predicted)
                predicted = self._predictor.at(arrival.index + self._latency / self.frame_seconds)
        seconds = time.perf_counter() - arrival.clock
        late = calibrating or seconds > self.frame_seconds
        if predicted is not None:
            inside = bool(verdict == Verdict.ACCEPTED and not late and np.linalg.norm(predicted) <= self._margin)
        return Frame(
            arrival.index,
            round((arrival.index + 0.5) * self.frame_seconds, 4),
            field,
            {name: shift.round(3).tolist() for name, shift in shifts.items()},
            None if predicted is None else predicted.round(3).tolist(),
            inside,
            verdict,
            reasons,
            round(100 * misfit, 3),
            round(seconds, 4),
            late,
            calibrating,
        )
