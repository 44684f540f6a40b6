"""Estimates and tracking on k-space that a real scanner measured."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from CMetaINRLib import ScanOptions, Tracker, Verdict, Volume, estimate, read_scan
from CMetaINRLib.physics.reconstruction import reconstruct
from CMetaINRLib.workflows.inputs import read_prior

FOLDER = Path(__file__).parents[3] / "shared" / "data" / "kspace"
ABDOMEN = FOLDER / "abdomen_golden_angle" / "radial_data.mat"
OPTIONS = ScanOptions(scheme="golden-angle", first_angle=90, matrix=(384, 384, 1), field_of_view=(384, 384, 5))
pytestmark = pytest.mark.skipif(not FOLDER.exists(), reason="needs the scanner data")


@cache
def abdomen(magnitude: bool) -> Volume:
    prior = read_prior(ABDOMEN, options=replace(OPTIONS, spoke_range=(0, 480)))
    return replace(prior, array=abs(prior.array)) if magnitude else prior


@pytest.mark.parametrize(("magnitude", "pixels"), [(False, 0.3), (True, 0.5)])
@pytest.mark.parametrize(("first", "shift"), [(500, (0, 3.4, -5.2)), (560, (0, -6.3, 1.7))])
def test_a_phase_ramp_is_recovered_as_a_shift(first, shift, magnitude, pixels):
    prior, scan = abdomen(magnitude), read_scan(ABDOMEN, replace(OPTIONS, spoke_range=(first, first + 13)))
    ramp = np.exp(-2j * np.pi * scan.trajectory @ shift).astype("c8")
    result = estimate(prior, replace(scan, data=scan.data * ramp))
    body = abs(prior.array) > 0.2 * np.percentile(abs(prior.array), 99)
    assert result.verdict != Verdict.REJECTED
    assert np.linalg.norm(result.field.vectors[body].mean(0) + shift @ scan.grid.axes) < pixels


@pytest.mark.parametrize("mirrored", [False, True])
def test_measured_frames_are_tracked_unless_the_prior_is_mirrored(mirrored):
    prior, series = abdomen(True), read_scan(ABDOMEN, replace(OPTIONS, spoke_range=(481, 598), spokes_per_frame=13))
    prior = replace(prior, array=prior.array[..., ::-1]) if mirrored else prior
    tracker = Tracker(prior, calibration_frames=6, frame_seconds=1)
    frames = [
        each for number in np.unique(series.frames) for each in tracker.add(series.select(series.frames == number))
    ]
    assert [each.verdict == Verdict.REJECTED for each in frames] == [mirrored] * 9


def test_twelve_measured_coils_match_their_own_magnitude():
    options = ScanOptions(matrix=(128, 128, 1), field_of_view=(300, 300, 8))
    scan = read_scan(FOLDER / "heart_25spokes" / "radial_cardiac_25_projections.mat", options)
    result = estimate(prior := reconstruct(scan), scan)
    assert result.verdict != Verdict.REJECTED
    assert np.linalg.norm(result.field.vectors[prior.array > 0.2 * prior.array.max()], axis=1).mean() < 300 / 128
