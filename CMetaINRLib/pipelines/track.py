"""Following motion one frame at a time."""

import hashlib
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..appearance.placement import Placement
from ..arguments import checks_arguments
from ..contours import Contours
from ..errors import IncompleteFrame, InputError, flag
from ..fitting.devices import choose_device, computing
from ..fitting.state import FitState
from ..measures.inverse import inverse_at
from ..measures.jacobian import determinant, displacement_gradient
from ..measures.structures import clouds
from ..motion.prediction import Predictor
from ..networks.model import load_model
from ..physics.hybrid import to_hybrid_space
from ..progress import SILENT, Monitor
from ..quality.evidence import FrameEvidence
from ..quality.verdicts import verdict_of_frame
from ..reference import Reference
from ..scan import Scan
from ..series import FRAME_SECONDS, Calibration, Frame, check_settings, refuse_beside_calibration
from ..verdict import Verdict
from ..volume import Field, Volume
from .calibration import Following, calibrate, misfit_of, pooled, resume, unexplained, with_frame
from .outcome import by_way_of, field_of
from .presets import TRACKING_PASSES, check_preset
from .reference import matched_to_scan
from .start import start_fit

UNUSUAL = 1.4  # a frame that fits this much worse than its forerunners is solved a second time
POINTS = 300  # per structure


@dataclass(frozen=True)
class _Arrival:
    index: int
    scan: Scan
    clock: float


class Tracker:
    """This follows a series, whose frames are given in order with `add`.

    After calibration, an answer uses nothing later than its frame.

    Args:
        reference: from `prepare_reference`. Without one, the calibration frames serve as it.
        calibration_frames: how many frames are fitted together first.
        calibration: one from an earlier series with the same prior and geometry, to use instead.
        target: the structure whose predicted centre is compared with `margin`, in mm from its place in the prior.
        latency: seconds past the middle of a frame for which that is predicted.
        frame_seconds: how long a frame takes to acquire; by default its readouts times the scan's repetition time.

    Attributes:
        calibration: None until enough frames have come.
    """

    @checks_arguments
    def __init__(
        self,
        prior: Volume,
        contours: Contours | None = None,
        *,
        reference: Reference | None = None,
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
        check_settings(calibration_frames, margin, latency, frame_seconds)
        if calibration is not None:
            refuse_beside_calibration(reference_scan=reference, initial_transform=initial_transform)
        contours = contours and contours.with_distinct_names()
        found = zip(contours.structures, clouds(contours), strict=True) if contours else ()
        self._points = {each.name: cloud.even_sample(POINTS) for each, cloud in found if len(cloud.points)}
        if target is not None and target not in self._points:
            raise InputError(
                f"There is no structure {target}. "
                f"Give {flag('labels')}, and a {flag('target')} from: {', '.join(self._points)}."
            )
        self._digest = hashlib.sha256(prior.array.data).hexdigest()
        if calibration is not None and calibration.prior_digest != self._digest:
            raise InputError("The calibration was made with another prior. Give that prior, or calibrate again.")
        self.calibration, self.frame_seconds, self._device = calibration, frame_seconds, choose_device(device)
        self._networks, self._passes = load_model(model, self._device), TRACKING_PASSES[check_preset(preset)]
        self._reference = calibration.reference if calibration else reference
        self._moving, self._drawn, self._placement = matched_to_scan(
            prior, contours, Placement.of(initial_transform, distortion), self._reference, self._networks
        )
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
    @checks_arguments
    def add(
        self, frame: Scan, index: int | None = None, arrived: float | None = None, monitor: Monitor = SILENT
    ) -> list[Frame]:
        """Return the answers that this frame completes: none while calibrating, then all so far, then its own.

        Args:
            index: its place in the series, if frames were skipped.
            arrived: the `time.perf_counter()` at which its last readout came, if that was before now.
        """
        arrival = _Arrival(self._next_index if index is None else index, frame, arrived or time.perf_counter())
        self._next_index = arrival.index + 1
        if self.frame_seconds is None:
            seconds = (frame.repetition_time or 0) * frame.data.shape[1]
            if not FRAME_SECONDS[0] <= seconds <= FRAME_SECONDS[1]:
                raise InputError(f"The scan does not say how long a frame takes. Give {flag('frame_seconds')}.")
            self.frame_seconds = seconds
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
        # A frame that waits would otherwise fail only with the whole calibration, which pools it with others.
        if self._waiting and frame.data.shape != self._first.data.shape:
            first, both = map(to_hybrid_space, (self._first, pooled([self._first, frame])))
            if first.is_stack != both.is_stack:
                raise IncompleteFrame

    def _start(self, scan: Scan, placement: Placement) -> FitState:
        return start_fit(self._moving, self._drawn, placement, scan, self._networks, self._device, holds_out=False)

    def _calibrate(self, arrivals: list[_Arrival], monitor: Monitor) -> list[Frame]:
        scans = [each.scan for each in arrivals]
        calibration, self._following, states = calibrate(
            scans, self._start, self._placement, self._passes, self._digest, monitor
        )
        differences = tuple(by_way_of(self._reference, calibration.differences))
        self.calibration = replace(calibration, reference=self._reference, differences=differences)
        return [self._answer(each, state, misfit_of(state), True) for each, state in zip(arrivals, states, strict=True)]

    def _resume(self, arrival: _Arrival, calibration: Calibration) -> list[Frame]:
        self._following = resume(
            calibration, self._start(arrival.scan, replace(self._placement, rigid=calibration.rigid))
        )
        return [self._follow(arrival)]

    def _follow(self, arrival: _Arrival) -> Frame:
        state, solve = with_frame(self._following.state, arrival.scan), self._following.solve
        usual = max(solve.usual**0.5, unexplained(solve.recent))
        for _ in range(2):
            state = solve(state, SILENT)
            solve = replace(solve, recent=misfit_of(state))
            if unexplained(solve.recent) < UNUSUAL * usual:
                break
        answer = self._answer(arrival, state, solve.recent, False)
        if answer.verdict != Verdict.REJECTED:  # one corrupt frame must not lead the next astray
            self._following = Following(state, solve)
        return answer

    def _answer(self, arrival: _Arrival, state: FitState, by_plane: Tensor, calibrating: bool) -> Frame:
        assert self.frame_seconds is not None and self.calibration is not None
        field, misfit = field_of(state, self._reference), unexplained(by_plane)
        gradient = displacement_gradient(state.displacement[:, :, ::2, ::2], field.grid.spacing * [1, 2, 2])
        evidence = FrameEvidence(
            misfit_percent=100 * misfit,
            misfit_ratio=misfit / max(self.calibration.usual_misfit, 1e-3),
            detail_mismatch_percent=self.calibration.detail_mismatch_percent,
            folded_percent=100 * float((determinant(gradient) <= 0).float().mean()),
        )
        verdict, reasons = verdict_of_frame(evidence, self._reference)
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
