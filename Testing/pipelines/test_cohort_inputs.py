"""What a cohort's model is shown beyond the six channels: the contours, and where the motion is."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from CMetaINRLib import Contours, Grid, Volume, estimate, simulate
from CMetaINRLib.appearance.contour_channels import placed_masks
from CMetaINRLib.appearance.placement import Placement
from CMetaINRLib.contours import Structure
from CMetaINRLib.motion.template import condition
from CMetaINRLib.networks.model import Model
from CMetaINRLib.training.subjects import beating_subject
from Testing.support import TILT, TORSO_GRID, torso


def test_masks_land_where_the_placement_puts_them():
    own = Grid.around((41, 47, 53), (2, 1.5, 1.5), (10, 0, -5), np.eye(3)[::-1] @ TILT.T)
    ball = np.linalg.norm(own.all_points() - [14, -6, -2], axis=-1) < 20
    placement = Placement().shifted(np.array([9.0, -4, 3]))
    (mask,) = placed_masks(Contours.from_label_map(ball * 7, own), placement, TORSO_GRID)
    centre = np.average(TORSO_GRID.all_points().reshape(-1, 3), 0, mask.flatten())
    assert centre == pytest.approx([5, -2, -5], abs=0.3)
    assert float(mask.sum()) * TORSO_GRID.spacing.prod() == pytest.approx(4 / 3 * np.pi * 20**3, rel=0.03)


def test_contours_count_but_not_their_numbers_nor_a_body_outline():
    grid = Grid.around((9, 72, 72), (10, 2.8, 2.8))
    heart = beating_subject(np.random.default_rng(3), grid.shape, grid.spacing, None)
    prior, scan = Volume(heart.prior.numpy(), grid), simulate(Volume(heart.onboard.numpy(), grid))
    labels = np.where(heart.prior_masks.sum(0) > 0.5, heart.prior_masks.argmax(0) + 1, 0)
    renumbered = Contours.from_label_map(np.array([0, 30, 5, 12])[labels], grid)
    with_body = replace(
        renumbered,
        layers=np.stack([renumbered.layers[0], np.ones_like(labels)]),
        structures=(*renumbered.structures, Structure("Body", 1, 1)),
    )
    plain, other, none = (
        estimate(prior, scan, contours, model="cardiac").field.vectors[labels > 0]
        for contours in (Contours.from_label_map(labels, grid), with_body, None)
    )
    assert np.linalg.norm(other - plain, axis=1).mean() < 0.1 < 0.3 < np.linalg.norm(none - plain, axis=1).mean()


def test_contours_of_the_wrong_anatomy_do_no_harm():
    case = torso()
    assert case.error(estimate(case.prior, case.scan, case.contours, model="cardiac").field) < 1.2
    still = estimate(case.prior, simulate(case.prior), case.contours, model="cardiac").field
    assert np.linalg.norm(still.vectors[case.contours.layers[0] > 0], axis=1).mean() < 0.3


def test_the_template_is_centred_on_the_disagreement():
    grid = Grid.around((7, 120, 132), (9, 2.8, 2.8))
    rows, columns = np.meshgrid(*[(np.arange(n) - (n - 1) / 2) * 2.8 for n in grid.shape[1:]], indexing="ij")
    inputs = 0.03 * torch.randn(6, *grid.shape, generator=torch.Generator().manual_seed(0))
    inputs[4] += 0.2 * torch.from_numpy(abs(np.hypot(rows - 45, columns + 70) - 25) < 5)
    assert condition(Model().modulator, inputs, grid).focus.tolist() == pytest.approx([0, 45, -70], abs=3)
