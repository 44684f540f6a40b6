"""Learning a patient's motion from the first frames of a series, or taking it up from an earlier series."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..appearance.fit import fit_coils
from ..appearance.learning import learn_image
from ..appearance.placement import Placement
from ..appearance.wording import differences
from ..errors import InputError
from ..fitting.choice import UnlessMisled
from ..fitting.frames import LearnMotion, SolveFrame
from ..fitting.spline_stages import FitSplines, StartCorrection
from ..fitting.stages import FitAppearance, IfAppearanceDiffers, RunRegNet
from ..fitting.state import FitState, Stage, run_stages
from ..motion.low_rank import LowRankMotion
from ..physics.kspace_measurement import KspaceMeasurement
from ..progress import SILENT, Monitor
from ..quality.residuals import detail_mismatch_percent
from ..scan import Scan
from ..series import Calibration
from .presets import BROAD, COARSE_MM, STAGES, START

TRACKING_MM = 5.04  # finer pixels would not keep up with breathing
CHECK_EVERY = 4  # frames; one of so many stays out of the learned appearance, to show how well new frames will fit
MATCH = FitAppearance(TRACKING_MM)
RESUMING = (FitAppearance(TRACKING_MM, BROAD), MATCH, MATCH)  # on the first frame, each followed by its motion
FIT_FRAME = (StartCorrection(COARSE_MM), FitSplines(COARSE_MM, 10))  # only a start for the fit of all frames
Start = Callable[[Scan, Placement], FitState]


@dataclass(frozen=True, eq=False)
class Following:
    """This is all that the next frame starts from: the latest trusted frame's state, and the stage that solves one."""

    state: FitState
    solve: SolveFrame


def with_frame(state: FitState, frame: Scan) -> FitState:
    """Return a state with another frame of the same series as its measurement."""
    measurement = state.signal.measurement
    assert isinstance(measurement, KspaceMeasurement)
    return replace(state, signal=replace(state.signal, measurement=measurement.of_frame(frame)))


def misfit_of(state: FitState) -> Tensor:
    """Return a frame's (planes,) misfit."""
    return state.signal.at(TRACKING_MM).misfit_of(state.displacement)


def unexplained(misfit: Tensor) -> float:
    """Return the median plane's misfit, as a share of the signal."""
    return float(misfit.median().sqrt())


def calibrate(
    scans: Sequence[Scan], start: Start, placement: Placement, passes: int, digest: str, monitor: Monitor
) -> tuple[Calibration, Following, list[FitState]]:
    """Fit frames together, and return what was learned, what the next frame starts from, and each frame's state.

    Args:
        passes: of KS-RegNet on each frame.
        digest: of the prior.
    """
    paused, still, fields = _first_guesses(scans, start, placement, RunRegNet(passes), monitor.part(0, 0.5))
    frames = [with_frame(paused, scan).moved(field) for scan, field in zip(scans, fields, strict=True)]
    motion, parameters = LearnMotion(TRACKING_MM)(frames, monitor.part(0.5, 0.9))
    paused = IfAppearanceDiffers((MATCH,))(replace(paused, motion=motion, parameters=parameters[still].mean(0)), SILENT)

    appearance, checking, sentences = paused.signal.appearance, slice(None), differences(paused.signal.appearance)
    frames = [
        replace(each, motion=motion, parameters=own).under(appearance)
        for each, own in zip(frames, parameters, strict=True)
    ]
    image = background = None
    if not appearance.is_plain and len(frames) >= CHECK_EVERY:
        monitor(0.9, "Reconstructing the calibration frames")
        taught = [(each.signal, each.displacement) for index, each in enumerate(frames) if index % CHECK_EVERY]
        learned, checking = learn_image(taught, TRACKING_MM), slice(None, None, CHECK_EVERY)
        appearance, image = replace(appearance, tissue=None, learned=learned), learned.cpu().numpy()
        frames = [each.under(appearance) for each in frames]
        background = appearance.background[0].cpu().numpy() if appearance.background else None
        sentences.append("The calibration frames then served as the reference.")
    usual = float(np.quantile([unexplained(misfit_of(each)) for each in frames[checking]], 0.8))
    prior, mismatch = paused.signal.prior, detail_mismatch_percent(paused.checked or paused)
    components, rigid = motion.components.cpu().numpy(), prior.placement.rigid
    calibration = Calibration(
        components, prior.lattice, rigid, usual, digest, mismatch, tuple(sentences), image, background
    )
    return calibration, Following(frames[-1], SolveFrame.like(frames[::-8], motion, TRACKING_MM, usual**2)), frames


def _first_guesses(
    scans: Sequence[Scan], start: Start, placement: Placement, network: Stage, monitor: Monitor
) -> tuple[FitState, Tensor, Tensor]:
    """Return the pooled state of the frames in a pause, their indices, and all frames' (frames, 3, *lattice) mm.

    The appearance is best fitted to frames in one state of motion, and people pause in one.
    """
    some = run_stages(START, start(pooled(scans[:: max(len(scans) // 8, 1)]), placement))
    fields = _each_field((network,), some.moved(0 * some.displacement), scans, monitor.part(0, 0.5))
    still = _most_alike(fields)
    paused = start(pooled([scans[each] for each in still]), some.signal.prior.placement)
    if some.signal.appearance.is_plain:
        return MATCH(paused.moved(fields[still].mean(0)), SILENT), still, fields
    # The network saw a poor appearance, so the pause gets a whole estimate, and every frame starts again from that.
    paused = run_stages(STAGES["default"], paused, monitor.part(0.5, 0.6))
    again = (UnlessMisled(COARSE_MM, network), *FIT_FRAME)
    return paused, still, _each_field(again, paused, scans, monitor.part(0.6, 1))


def pooled(scans: Sequence[Scan]) -> Scan:
    """Return one scan with the readouts of several frames."""
    data = np.concatenate([each.data for each in scans], 1)
    return replace(scans[0], data=data, trajectory=np.concatenate([each.trajectory for each in scans]), frames=None)


def _each_field(stages: Sequence[Stage], state: FitState, scans: Sequence[Scan], monitor: Monitor) -> Tensor:
    """Return the (frames, 3, *lattice) mm to which the stages lead from one state, for each frame alone."""
    frames = monitor.over(scans, len(scans), "Estimating each frame")
    return torch.stack([run_stages(stages, with_frame(state, scan)).displacement for scan in frames])


def _most_alike(fields: Tensor) -> Tensor:
    """Return the indices of the quarter of the frames whose fields lie closest together."""
    count = min(max(-(-len(fields) // 4), 3), len(fields))  # one frame alone may be a fragment
    nearest = torch.cdist(fields.flatten(1), fields.flatten(1)).topk(count, largest=False)
    return nearest.indices[nearest.values.sum(1).argmin()]


def resume(calibration: Calibration, state: FitState) -> Following:
    """Take up a calibration at a first frame's `state`. Coils and gain may have changed, so they are fitted again."""
    prior, appearance = state.signal.prior, state.signal.appearance
    level = prior.at(TRACKING_MM)
    fits = calibration.image is None or calibration.image.shape == level.warp.source.shape
    if not (fits and prior.lattice.matches(calibration.lattice)):
        raise InputError("The calibration was made with another scan geometry. Calibrate again.")
    if calibration.image is not None:
        appearance = replace(appearance, learned=torch.from_numpy(calibration.image).to(prior.device))
    if calibration.background is not None:
        background = torch.from_numpy(calibration.background).to(prior.device)
        appearance = replace(appearance, background=(background, level.grid))
    motion = LowRankMotion(torch.from_numpy(calibration.components).to(prior.device), calibration.lattice)
    state = replace(state, motion=motion, parameters=torch.zeros_like(motion.size_cost)).under(appearance)
    for match in RESUMING:
        if calibration.image is None:
            state = match(state, SILENT)
        else:
            state = state.under(fit_coils(state.signal, state.displacement, TRACKING_MM))
        solve = SolveFrame.like([state], motion, TRACKING_MM, calibration.usual_misfit**2)
        state = replace(solve, evaluations=2 * solve.evaluations)(state, SILENT)
    return Following(state, replace(solve, recent=misfit_of(state)))
