"""Scans that do not look like their prior, or show more or less than it does."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from CMetaINRLib import Field, Grid, Verdict, Volume, estimate, simulate
from CMetaINRLib.io.results import report_of
from CMetaINRLib.phantoms.phantom import field_error
from CMetaINRLib.reporting.page import result_page
from CMetaINRLib.training.subjects import beating_subject
from Testing.support import TORSO_GRID, cropped, fat_suppressed, itk_warp, torso, with_phase


def error_within(result, grid: Grid) -> float:
    case = torso()
    inside = case.true_contours.layers * grid.contains(TORSO_GRID.all_points() + case.truth.vectors)
    inside *= result.field.grid.contains(TORSO_GRID.all_points())
    return field_error(result.field, case.truth, replace(case.true_contours, layers=inside)).mean()


@pytest.mark.parametrize(
    ("look", "coils", "words"),
    [
        (with_phase, 1, "The phase differs"),
        (with_phase, 8, "sensitivities were fitted"),
        (fat_suppressed, 1, "is now the darker"),
        (fat_suppressed, 8, "Contrast and shading differ"),
    ],
)
def test_another_appearance_is_fitted_and_told(look, coils, words):
    result = estimate(torso().prior, simulate(look(torso().onboard), coils=coils))
    assert torso().error(result.field) < 2  # the organs move about 9 mm
    assert result.verdict != Verdict.REJECTED
    assert words in " ".join(report_of(result)["differences"])
    assert words in result_page(result)


@pytest.mark.parametrize("look", [with_phase, fat_suppressed])
@pytest.mark.parametrize("wrong", ["mirrored", "another patient"])
def test_a_free_appearance_does_not_save_a_wrong_prior(look, wrong):
    array = torso().prior.array[..., ::-1] if wrong == "mirrored" else torso(6).prior.array
    result = estimate(Volume(array, TORSO_GRID), simulate(look(torso().onboard)))
    assert result.verdict == Verdict.REJECTED
    assert "this patient" in result.reasons[0]


def test_motion_alone_is_no_difference_in_appearance():
    assert estimate(torso().prior, torso().scan).differences == ["In appearance, only the overall gain differs."]


def test_hot_spots_are_no_difference_in_contrast():
    hot = 1 + 6 * np.exp(-np.square(TORSO_GRID.all_points() - [-60, -10, 0]).sum(-1) / 15**2)
    prior = Volume(torso().prior.array * hot, TORSO_GRID)
    assert estimate(prior, simulate(prior)).differences == ["In appearance, only the overall gain differs."]


def test_a_contraction_is_not_explained_away_under_a_phase():
    grid = Grid.around((9, 72, 72), (10, 2.8, 2.8))
    heart = beating_subject(np.random.default_rng(3), grid.shape, grid.spacing, None)
    prior, onboard = (Volume(700 * each.numpy(), grid) for each in (heart.prior, heart.onboard))
    phase, pool = np.exp(1j * grid.all_points() @ [0.04, 0.03, 0.02]), heart.onboard_masks.sum(0).numpy() > 0.5
    plain, turned = (estimate(prior, simulate(replace(onboard, array=onboard.array * each))) for each in (1, phase))
    motion = np.linalg.norm(plain.field.vectors[pool], axis=1).mean()
    assert motion > 3
    assert np.linalg.norm((turned.field.vectors - plain.field.vectors)[pool], axis=1).mean() < 0.35 * motion


def test_a_large_set_up_shift_is_found_across_contrasts():
    rigid = np.eye(4)
    rigid[:3, 3] = 31, -24, 12
    result = estimate(replace(torso().prior, grid=TORSO_GRID.moved(rigid)), simulate(fat_suppressed(torso().onboard)))
    assert torso().error(Field(result.field.vectors - rigid[:3, 3], TORSO_GRID)) < 2


@pytest.mark.parametrize("margins", [(0, 0, 0), (2, 22, 30)], ids=["whole", "narrow"])
def test_an_on_board_image_is_compared_and_shown_as_it_is(margins):
    image = cropped(torso().onboard, margins)
    result = estimate(torso().prior, replace(image, array=image.array.astype("i2")))
    assert error_within(result, TORSO_GRID) < 1.1
    assert result.verdict != Verdict.REJECTED
    assert result.evidence["disagreement_percent"] < 1.5
    assert result.onboard.grid.matches(image.grid)
    assert np.corrcoef(result.onboard.array.ravel(), image.array.ravel())[0, 1] > 0.9999
    assert not result.simulated


def test_detail_finer_than_the_networks_pixels_counts_in_an_image():
    grid = Grid.around((5, 71, 65), (5, 1, 1))
    x, y, _ = np.moveaxis(grid.all_points(), -1, 0)
    body = np.exp(-((np.hypot(x, y) / 25) ** 4))
    prior, onboard = (Volume(body * (3 + np.cos((x + shift) * 1.5)), grid) for shift in (0, 0.6))  # only stripes move
    assert estimate(prior, onboard).field.vectors[:, 28:-28, 25:-25, 0].mean() == pytest.approx(0.6, abs=0.15)


def test_spokes_simulated_from_a_narrow_image_lack_what_lies_beside_it():
    result = estimate(torso().prior, simulate(cropped(torso().onboard, (0, 22, 30))))
    assert error_within(result, TORSO_GRID) < 1.3
    assert result.differences == ["In appearance, only the overall gain differs."]


def test_a_tightly_cropped_prior_is_not_rejected():
    prior = cropped(torso().prior, (0, 24, 30))
    result = estimate(prior, torso().scan)
    assert error_within(result, prior.grid) < 2
    assert result.verdict != Verdict.REJECTED
    assert "beyond the edges" in " ".join(result.differences)


@pytest.mark.parametrize("as_image", [False, True])
def test_the_edge_of_a_cropped_field_of_view_does_not_hold_a_shift_back(as_image):
    shift, prior = np.array([3.0, -2, 4]), torso().prior
    moved = itk_warp(prior, Field(np.broadcast_to(-shift, (*TORSO_GRID.shape, 3)), TORSO_GRID), sitk.sitkBSpline)
    onboard = cropped(Volume(moved, TORSO_GRID), (2, 26, 32))
    result = estimate(cropped(prior, (2, 26, 32)), onboard if as_image else simulate(onboard))
    assert report_of(result)["set_up"]["shift_mm"] == pytest.approx(shift, abs=0.3)
