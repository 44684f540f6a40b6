"""What `test_gpu` runs on the stand-in GPU, in a process of its own."""

from dataclasses import replace
from unittest import mock

import numpy as np

from CMetaINRLib import Field, Tracker, Volume, estimate, simulate
from CMetaINRLib.fitting import adaptation, graphs, spline_stages, state
from CMetaINRLib.fitting.adaptation import Schedule
from CMetaINRLib.fitting.spline_stages import StartCorrection
from CMetaINRLib.fitting.stages import RunRegNet
from CMetaINRLib.pipelines import presets
from Testing.support import TORSO_GRID, torso


def _shortened(more: int = 0):
    """Give the presets few steps, but `more` in each run of them."""
    start = StartCorrection(presets.COARSE_MM, 4 + more)
    default = (*presets.coarse_stages(2, start, 8 + more), *presets.fine_stages(4 + more))
    paper = (*presets.START, RunRegNet(), replace(presets.PAPER, schedule=Schedule(4, 4 + more)))
    return mock.patch.dict(presets.STAGES, default=default, paper=paper)


def _gpu():
    from .stand_in_gpu import stand_in_gpu

    torso()
    return stand_in_gpu()


def counted_fit(preset: str, more: int) -> dict[str, int]:
    """Waits and replays in the runs of steps of one estimate."""
    counts = {"waits": 0, "replays": 0}

    def counted(*arguments):
        before = {name: getattr(gpu, name) for name in counts}
        result = state.descend(*arguments)
        counts.update({name: counts[name] + getattr(gpu, name) - before[name] for name in counts})
        return result

    with (
        _gpu() as gpu,
        _shortened(more),
        mock.patch.object(spline_stages, "descend", counted),
        mock.patch.object(adaptation, "descend", counted),
    ):
        estimate(torso().prior, torso().scan, preset=preset, device="cuda")
    return counts


def estimated(with_graphs: bool) -> Field:
    least = graphs.LEAST_REPEATS if with_graphs else np.inf
    with _gpu(), _shortened(2), mock.patch.object(graphs, "LEAST_REPEATS", least):
        return estimate(torso().prior, torso().scan, device="cuda").field


def other_errors() -> list[float]:
    """mm, with coils, contrast, a complex and a narrow prior, distortion, contours as an input, and in tracking."""
    case, still = torso(), Field(np.zeros((*TORSO_GRID.shape, 3), np.float32), TORSO_GRID)
    narrow = Volume(case.prior.array[..., :100], TORSO_GRID.window([0, 0, 0], [*TORSO_GRID.shape[:2], 100]))
    runs = [
        (Volume(case.prior.array**0.7 * 1j, TORSO_GRID), simulate(case.onboard, coils=3), {"distortion": still}),
        (narrow, case.scan.select(np.arange(13 * 17) % 17 > 2), {"model": "cardiac"}),
        (case.prior, simulate(case.onboard, trajectory="kooshball"), {}),
    ]
    with _gpu(), _shortened(2):
        fields = [estimate(prior, scan, case.contours, device="cuda", **more).field for prior, scan, more in runs]
        tracker = Tracker(case.prior, case.contours, calibration_frames=1, device="cuda")
        fields += [frame.field for _ in range(2) for frame in tracker.add(case.scan)]
    return [*map(case.error, fields)]
