"""Jacobians, inverses, structures and agreement, against closed forms and SimpleITK."""

import numpy as np
import pytest
import SimpleITK as sitk

from CMetaINRLib import Contours, Field, Grid, Volume
from CMetaINRLib.io.images import to_image
from CMetaINRLib.measures.agreement import compare_masks, structural_similarity
from CMetaINRLib.measures.inverse import inverse_at, invert
from CMetaINRLib.measures.jacobian import field_determinant
from CMetaINRLib.measures.structures import clouds, movement
from Testing.support import itk_transform, oblique_grid, smooth

GRID = oblique_grid((13, 41, 37), left_handed=True)


def affine_field(matrix, shift=(0, 0, 0)):
    return Field(((GRID.all_points() - GRID.centre) @ (matrix - np.eye(3)).T + shift).astype("f4"), GRID)


def ball(centre, radius):
    return np.linalg.norm(GRID.all_points() - centre, axis=-1) < radius


def test_jacobian_of_an_affine_map_is_its_determinant():
    matrix = np.eye(3) + 0.3 * np.random.default_rng(0).standard_normal((3, 3))
    np.testing.assert_allclose(field_determinant(affine_field(matrix)), np.linalg.det(matrix), rtol=1e-4)


def test_inverse_undoes_the_field_in_itk():
    field = Field(1.5 * smooth((*GRID.shape, 3), width=4), GRID)
    there, back = itk_transform(field), itk_transform(invert(field, GRID))
    for point in GRID.points(np.random.default_rng(0).integers([3, 8, 8], [10, 30, 28], (30, 3))):
        assert there.TransformPoint(back.TransformPoint(point)) == pytest.approx(point, abs=0.03)


@pytest.mark.parametrize("stretch", [0.4, 3.0])
def test_inverse_converges_under_strong_compression_and_stretch(stretch):
    offsets = np.random.default_rng(0).uniform(-4, 4, (20, 3))
    found = inverse_at(affine_field(stretch * np.eye(3)), GRID.centre + offsets)
    np.testing.assert_allclose(found, offsets / stretch - offsets, atol=0.06)


def test_shift_of_a_structure_that_leaves_the_scan_is_not_biased():
    start, shift = GRID.points([6, 20, 28]), 7 * GRID.spacing[2] * GRID.axes[2]
    (before,) = clouds(Contours.from_label_map(ball(start, 9).astype("u1"), GRID))
    moved = movement(before, affine_field(np.eye(3), -shift), Volume(np.ones(GRID.shape), GRID), GRID, GRID, True)
    assert before.volume_ml == pytest.approx(4 / 3 * np.pi * 0.9**3, rel=0.15)
    assert 0.15 < moved.outside < 0.5
    assert moved.shift_mm == pytest.approx(shift, abs=0.01)


def test_mask_agreement_matches_itk():
    masks = ball(GRID.centre, 14), ball(np.add(GRID.centre, [2, -1, 3]), 12)
    overlap, distance = sitk.LabelOverlapMeasuresImageFilter(), sitk.HausdorffDistanceImageFilter()
    for measure in (overlap, distance):
        measure.Execute(*(to_image(mask.astype("u1"), GRID) for mask in masks))
    found = compare_masks(*masks, GRID.spacing)
    assert found.dice == pytest.approx(overlap.GetDiceCoefficient())
    assert found.centre_error == pytest.approx(np.sqrt(14), abs=0.5)
    assert found.mean_surface_distance < found.hausdorff_95 <= distance.GetHausdorffDistance()


def test_surface_distance_of_nested_squares_in_one_slice():
    outer, inner = np.zeros((2, 1, 200, 200), bool)
    outer[:, 5:195, 5:195], inner[:, 8:192, 8:192] = True, True
    assert compare_masks(
        outer, inner, Grid.around((1, 1, 1), (9, 2, 2)).spacing
    ).mean_surface_distance == pytest.approx(6, abs=0.1)


def test_ssim_of_a_scaled_checkerboard():
    board = (np.indices((1, 64, 64)).sum(0) % 2).astype(float)
    assert structural_similarity(board, board) == pytest.approx(1)
    assert structural_similarity(board / 2, board) == pytest.approx(0.8 * 0.8, abs=0.005)
