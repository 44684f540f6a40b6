"""A known shift in k-space that a real scanner measured."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from CMetaINRLib import ScanOptions, Verdict, estimate, read_scan
from CMetaINRLib.workflows.inputs import read_prior

FOLDER = Path(__file__).parents[3] / "shared" / "data" / "kspace" / "abdomen_golden_angle"
OPTIONS = ScanOptions(scheme="golden-angle", first_angle=90, matrix=(384, 384, 1), field_of_view=(384, 384, 5))


@pytest.mark.skipif(not FOLDER.exists(), reason="needs the scanner data")
@pytest.mark.parametrize(("first", "shift"), [(500, (0, 3.4, -5.2)), (560, (0, -6.3, 1.7))])
def test_a_phase_ramp_is_recovered_as_a_shift(first, shift):
    file = next(FOLDER.glob("*.mat"))
    prior = read_prior(file, options=replace(OPTIONS, spoke_range=(0, 480)))
    scan = read_scan(file, replace(OPTIONS, spoke_range=(first, first + 13)))
    ramp = np.exp(-2j * np.pi * scan.trajectory @ shift).astype("c8")
    result = estimate(prior, replace(scan, data=scan.data * ramp))
    body = abs(prior.array) > 0.2 * np.percentile(abs(prior.array), 99)
    assert result.verdict != Verdict.REJECTED
    assert np.linalg.norm(result.field.vectors[body].mean(0) + shift @ scan.grid.axes) < 0.3
