"""Optimisers, penalties, prediction and the rules of the verdict."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from CMetaINRLib import Grid, Verdict
from CMetaINRLib.fitting.optimisers import Adam, lbfgs
from CMetaINRLib.motion import penalties
from CMetaINRLib.motion.prediction import Predictor
from CMetaINRLib.motion.strain import BEATING, strain_mask
from CMetaINRLib.physics.least_squares import conjugate_gradients
from CMetaINRLib.physics.warping import centred_points
from CMetaINRLib.quality.verdicts import Limit, apply_limits


def test_optimisers_solve_a_quadratic():
    generator = torch.Generator().manual_seed(0)
    root, right = torch.randn(30, 12, generator=generator), torch.randn(12, generator=generator)
    normal, start = root.T @ root, torch.zeros(12)

    def loss(point):
        return point @ normal @ point / 2 - point @ right

    for found in (
        list(lbfgs(loss, start, 30))[-1],
        list(Adam(loss, start, 300, 0.02))[-1],
        conjugate_gradients(normal.mv, right, 14),
    ):
        torch.testing.assert_close(found, torch.linalg.solve(normal, right), atol=2e-3, rtol=0)


def test_penalties_are_in_millimetres():
    spacing, field = np.array([6.0, 2, 3]), torch.zeros(3, 4, 5, 6)
    field[2] = -1.2 * 3 * torch.arange(6)
    assert penalties.smoothness(field, spacing) == pytest.approx(1.2**2 / 3)
    assert penalties.bending(field, spacing) == pytest.approx(0, abs=1e-9)
    assert penalties.folding(field, spacing) == pytest.approx(penalties.LEAST_JACOBIAN + 0.2)


def test_prediction_beats_holding_the_last_position_despite_a_gap():
    path = np.outer(np.sin(np.arange(60) * np.pi / 12) ** 4, [1, 3, 12])
    predictor, errors = Predictor(), []
    for frame in (each for each in range(59) if each != 20):
        predictor.add(frame, path[frame])
        errors.append(
            np.linalg.norm([predictor.at(frame + 1) - path[frame + 1], path[frame] - path[frame + 1]], axis=1)
        )
    predicted, held = np.mean(errors[24:], 0)
    assert predicted < 0.5 * held


@pytest.mark.parametrize(
    ("value", "verdict"), [(1, "accepted"), (1.5, "review"), (3, "rejected"), (np.nan, "rejected")]
)
def test_limits(value, verdict):
    found, reasons = apply_limits(SimpleNamespace(x=value), (Limit("x", 1, 2, "It is {}."),))
    assert found == verdict
    assert reasons == ([] if found == Verdict.ACCEPTED else [f"It is {value}."])


def test_strain_tells_of_a_heartbeat_only_beyond_what_a_breath_brings():
    lattice = Grid.around((9, 61, 67), (9, 5.6, 5.6))
    points = centred_points(lattice, "cpu")
    squeeze = (
        0.45 * points * torch.exp(-points[1:].square().sum(0) / 35**2) * torch.tensor([0, 1, 1])[:, None, None, None]
    )
    breath = torch.zeros_like(squeeze)
    breath[0] = 15 * torch.exp(-points[1:].square().sum(0) / 110**2)
    assert strain_mask(squeeze, lattice).max() > BEATING
    assert strain_mask(squeeze + 8, lattice).max() > BEATING  # a set-up shift changes nothing
    assert strain_mask(squeeze + breath, lattice).max() < 0.1
