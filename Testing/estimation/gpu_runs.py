"""What `test_gpu` runs on the stand-in GPU, in a process of its own."""

from dataclasses import replace
from unittest import mock

import numpy as np

from CMetaINRLib import Field, Tracker, Volume, estimate, simulate
from CMetaINRLib.estimation import graphs, motion
from CMetaINRLib.estimation.presets import RECIPES
from Testing.support import TORSO_GRID, torso

BRIEF = replace(RECIPES["default"], coarse_steps=10, fine_steps=4)


def _gpu():
    from .stand_in_gpu import stand_in_gpu

    torso()
    return stand_in_gpu()


def counted_fit(recipe) -> dict[str, int]:
    """Waits and replays in the runs of steps of one estimate."""
    counts, run = {"waits": 0, "replays": 0}, motion._Fit._run

    def counted(*arguments):
        before = {name: getattr(gpu, name) for name in counts}
        result = run(*arguments)
        counts.update({name: counts[name] + getattr(gpu, name) - before[name] for name in counts})
        return result

    with _gpu() as gpu, mock.patch.object(motion._Fit, "_run", counted):
        estimate(torso().prior, torso().scan, preset=recipe, device="cuda")
    return counts


def estimated(with_graphs: bool) -> Field:
    with _gpu(), mock.patch.object(graphs, "LEAST_REPEATS", graphs.LEAST_REPEATS if with_graphs else np.inf):
        return estimate(torso().prior, torso().scan, preset=BRIEF, device="cuda").field


def other_errors() -> list[float]:
    """mm, with coils, contrast, a complex and a narrow prior, distortion, contours as an input, and in tracking."""
    case, still = torso(), Field(np.zeros((*TORSO_GRID.shape, 3), np.float32), TORSO_GRID)
    narrow = Volume(case.prior.array[..., :100], TORSO_GRID.window([0, 0, 0], [*TORSO_GRID.shape[:2], 100]))
    runs = [
        (Volume(case.prior.array**0.7 * 1j, TORSO_GRID), simulate(case.onboard, coils=3), {"distortion": still}),
        (narrow, case.scan.select(np.arange(13 * 17) % 17 > 2), {"model": "cardiac"}),
        (case.prior, simulate(case.onboard, trajectory="kooshball"), {}),
    ]
    with _gpu():
        fields = [
            estimate(prior, scan, case.contours, preset=BRIEF, device="cuda", **more).field
            for prior, scan, more in runs
        ]
        tracker = Tracker(case.prior, case.contours, calibration_frames=1, device="cuda")
        fields += [frame.field for _ in range(2) for frame in tracker.add(case.scan)]
    return [*map(case.error, fields)]
