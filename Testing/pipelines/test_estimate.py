"""The estimate on a phantom with a known answer, clean and as scanners deliver it."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from scipy.spatial.transform import Rotation

from CMetaINRLib import Cancelled, Contours, Field, Grid, InputError, Verdict, Volume, estimate, simulate
from CMetaINRLib.identity import Identity
from CMetaINRLib.physics.simulation import surface_coils
from CMetaINRLib.physics.warping import intensity_at, vectors_at
from Testing.support import TORSO_GRID, itk_transform, itk_warp, torso

GOOD_MM = 1.3  # the organs move about 9 mm


@cache
def clean():
    return estimate(torso().prior, torso().scan, torso().contours, device="cpu")


def assert_as_good(result, slack=0.3):
    assert torso().error(result.field) < torso().error(clean().field) + slack
    assert result.verdict != Verdict.REJECTED


def test_breathing_is_recovered_and_accepted():
    assert torso().error(clean().field) < GOOD_MM
    assert clean().verdict == Verdict.ACCEPTED
    assert clean().convergence[-1] < clean().convergence[-8]


def test_outputs_are_what_itk_makes_of_the_field():
    case, result = torso(), clean()
    assert result.field.grid.matches(case.scan.grid)
    assert np.mean(abs(result.warped.array - itk_warp(case.prior, result.field)) > 0.1) < 1e-4
    labels = itk_warp(Volume(case.contours.layers[0], TORSO_GRID), result.field, sitk.sitkLabelLinear)
    assert (labels != result.contours.layers[0]).mean() < 1e-4


def test_target_moves_from_prior_to_on_board():
    case, result = torso(), clean()
    after = TORSO_GRID.points(np.argwhere(case.true_contours.mask(case.true_contours.structures[-1])).mean(0))
    before = after + vectors_at(case.truth, after)
    assert result.structures[-1].name == "Tumour"
    assert result.structures[-1].shift_mm == pytest.approx((after - before).tolist(), abs=1)
    assert itk_transform(result.inverse).TransformPoint(before) == pytest.approx(after, abs=1.2)
    assert result.evidence["round_trip_mean_mm"] < 0.3


def test_the_same_inputs_give_the_same_field():
    np.testing.assert_array_equal(
        estimate(torso().prior, torso().scan, device="cpu").field.vectors, clean().field.vectors
    )


def test_no_motion_is_invented():
    result = estimate(torso().prior, simulate(torso().prior, 13))
    assert np.linalg.norm(result.field.vectors[torso().contours.layers[0] > 0], axis=1).mean() < 0.3


def test_the_papers_recipe_works():
    assert torso().error(estimate(torso().prior, torso().scan, preset="paper").field) < 2.2


def test_the_prior_is_placed_by_coordinates_not_by_index():
    prior, grid = torso().prior, TORSO_GRID
    padded = np.pad(prior.array, ((0, 0), (5, 2), (0, 9)))[:, ::-1].transpose(2, 0, 1)
    origin, axes = grid.points([0, grid.shape[1] + 1, 0]), (grid.axes * [[1], [-1], [1]])[[2, 0, 1]]
    assert_as_good(
        estimate(Volume(padded, Grid(padded.shape, grid.spacing[[2, 0, 1]], origin, axes)), torso().scan), 0.15
    )


def test_a_single_slice():
    plane = TORSO_GRID.window([8, 0, 0], [9, *TORSO_GRID.shape[1:]])
    prior, shift = Volume(torso().prior.array[8:9], plane), 3.3 * plane.axes[1] - 2.1 * plane.axes[2]
    moved = itk_warp(prior, Field(np.broadcast_to(shift, (*plane.shape, 3)), plane), sitk.sitkBSpline)
    found = estimate(prior, simulate(Volume(moved, plane), 13)).field.vectors[prior.array > 150]
    assert np.linalg.norm(found - shift, axis=1).mean() < 0.5
    assert abs(found @ plane.axes[0]).max() < 1e-3


def test_a_koosh_ball():
    assert_as_good(estimate(torso().prior, simulate(torso().onboard, 13, trajectory="kooshball")), 0.7)


def test_partial_fourier_along_kz():
    assert_as_good(estimate(torso().prior, torso().scan.select(np.arange(13 * 17) % 17 > 2)))


@pytest.mark.parametrize("maps_given", [False, True])
def test_unknown_coils_phase_and_gain(maps_given):
    phase = np.exp(0.8j * np.sin((TORSO_GRID.all_points() @ [1, 0.5, 0.8]) / 120)).astype("c8")
    scan = simulate(Volume(torso().onboard.array * phase * 3e-9, TORSO_GRID), 13, coils=8)
    assert_as_good(
        estimate(
            torso().prior, replace(scan, coil_maps=np.stack([*surface_coils(TORSO_GRID, 8)]) if maps_given else None)
        )
    )


def test_a_complex_prior_supplies_a_phase_too_quick_to_fit():
    scanners = TORSO_GRID.all_points() @ [0.01, 0.02, 0.015]
    images = (torso().prior.array, torso().onboard.array)  # bright tissue has its own phase, as fat does
    prior, onboard = (Volume((each * np.exp(1j * (scanners + each / 400))).astype("c8"), TORSO_GRID) for each in images)
    assert_as_good(estimate(prior, simulate(onboard, 13)))


def test_contrast_and_shading_are_not_taken_for_motion():
    shading = np.exp(TORSO_GRID.all_points()[..., 1] / 400).astype("f4")
    assert_as_good(estimate(Volume(torso().prior.array ** 0.7 * shading, TORSO_GRID), torso().scan))


def test_a_gradient_delay():
    scan = torso().scan
    result = estimate(
        torso().prior,
        replace(scan, trajectory=scan.trajectory - 1.5 * (scan.trajectory[:, 1:2] - scan.trajectory[:, :1])),
    )
    assert result.evidence["gradient_delay_samples"] == pytest.approx(1.5, abs=0.05)
    assert_as_good(result)


@pytest.mark.parametrize(("shift", "degrees", "given"), [((22, -17, 9), 3, False), ((300, 40, -200), 25, True)])
def test_a_set_up_difference_is_in_the_field_and_reported_apart(shift, degrees, given):
    rigid = np.eye(4)
    rigid[:3, :3], rigid[:3, 3] = Rotation.from_rotvec(degrees * TORSO_GRID.axes[0], degrees=True).as_matrix(), shift
    result = estimate(
        Volume(torso().prior.array, TORSO_GRID.moved(rigid)), torso().scan, initial_transform=rigid if given else None
    )
    points = TORSO_GRID.all_points()
    undone = (points + result.field.vectors - rigid[:3, 3]) @ rigid[:3, :3] - points
    assert_as_good(replace(result, field=Field(undone, TORSO_GRID)), 0.5)
    assert result.set_up[:3, 3] == pytest.approx(shift, abs=2.5)
    assert result.set_up[:3, :3] == pytest.approx(rigid[:3, :3], abs=0.015)


def test_a_known_distortion_is_not_taken_for_motion():
    points = TORSO_GRID.all_points()
    squared = np.square(points).sum(-1, keepdims=True) / 150**2
    distortion = Field((0.05 * squared * points).astype("f4"), TORSO_GRID)
    density = ((1 + 0.05 * squared) ** 2 * (1 + 0.15 * squared))[..., 0]
    raw = torso().phantom.moved(
        torch.from_numpy(distortion.vectors + vectors_at(torso().truth, points + distortion.vectors)).movedim(-1, 0)
    )[0]
    scan = simulate(Volume(raw.array * density.astype("f4"), TORSO_GRID), 13)
    assert_as_good(estimate(torso().prior, scan, distortion=distortion))
    table = np.array([0, 30.0, -200])  # the same distortion, about an isocentre that has moved
    centred = Field(distortion.vectors, replace(TORSO_GRID, origin=TORSO_GRID.origin - table))
    assert_as_good(estimate(torso().prior, replace(scan, isocentre=table), distortion=centred))
    assert torso().error(estimate(torso().prior, scan).field) > 1.5 * torso().error(clean().field)


def test_a_prior_narrower_than_the_scan():
    grid = TORSO_GRID.window([0, 0, 0], [17, 101, 95])
    contours = Contours(torso().contours.layers[..., :95], grid, torso().contours.structures)
    result = estimate(Volume(torso().prior.array[..., :95], grid), torso().scan, contours)
    assert result.structures[-1].shift_mm == pytest.approx(clean().structures[-1].shift_mm, abs=1)
    assert intensity_at(result.support, TORSO_GRID.points([[8, 50, 60], [8, 50, 110]])).tolist() == [1, 0]
    assert result.structures[1].verdict != Verdict.ACCEPTED  # the spleen


def test_a_prior_with_fewer_slices_than_the_scan():
    result = estimate(Volume(torso().prior.array[8:16], TORSO_GRID.window([8, 0, 0], [16, 101, 123])), torso().scan)
    liver = torso().true_contours.layers[0] == 1
    assert np.linalg.norm((result.field.vectors - torso().truth.vectors)[8:12][liver[8:12]], axis=1).mean() < 2
    assert result.verdict == Verdict.REVIEW


def test_a_structure_that_leaves_the_scan_is_flagged_alone():
    kidney = clean().structures[2]
    assert kidney.outside_percent > 5
    assert kidney.verdict == Verdict.REVIEW
    assert "outside the scan" in " ".join(kidney.reasons)


@pytest.mark.parametrize("wrong", ["mirrored", "another patient"])
def test_a_wrong_prior_is_rejected(wrong):
    array = torso().prior.array[..., ::-1].copy() if wrong == "mirrored" else torso(6).prior.array
    assert estimate(Volume(array, TORSO_GRID), torso().scan).verdict == Verdict.REJECTED


@pytest.mark.parametrize("power", [1, 0.7], ids=["same contrast", "another contrast"])
def test_a_new_lesion_is_the_peak_of_the_disagreement(power):
    centre = np.array([-35.0, -35, 0])
    lesion = (
        0.3
        * np.percentile(torso().onboard.array, 99)
        * (np.linalg.norm(TORSO_GRID.all_points() - centre, axis=-1) < 10)
    )
    prior = Volume(torso().prior.array ** power, TORSO_GRID)
    result = estimate(prior, simulate(Volume(torso().onboard.array + lesion.astype("f4"), TORSO_GRID), 13))
    peak = np.unravel_index(abs(result.disagreement.array).argmax(), result.disagreement.grid.shape)
    assert np.linalg.norm(result.disagreement.grid.points(peak) - centre) < 10
    assert result.verdict == Verdict.REVIEW


def test_progress_rises_and_cancelling_stops():
    seen = []
    with pytest.raises(Cancelled):
        estimate(
            torso().prior, torso().scan, progress=lambda done, _: seen.append(done), cancelled=lambda: len(seen) > 5
        )
    assert len(seen) == 6
    assert seen == sorted(seen)


def test_inputs_that_cannot_belong_together_are_refused():
    prior, scan = torso().prior, torso().scan
    far = replace(TORSO_GRID, origin=TORSO_GRID.origin + 500)
    for bad_prior, bad_scan, message in (
        (replace(prior, grid=far), scan, "outside the scan"),
        (replace(prior, array=0 * prior.array), scan, "blank"),
        (replace(prior, grid=replace(TORSO_GRID, spacing=TORSO_GRID.spacing / 1000)), scan, "units"),
        (replace(prior, identity=Identity("A")), replace(scan, identity=Identity("B")), "patient IDs"),
        (prior, replace(scan, frames=np.arange(13 * 17) // 100), "--frame"),
    ):
        with pytest.raises(InputError, match=message):
            estimate(bad_prior, bad_scan)
