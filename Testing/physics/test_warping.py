"""Warping and resampling, against SimpleITK."""

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from hypothesis import given, settings, strategies as st

from CMetaINRLib import Field, Volume
from CMetaINRLib.physics.labels import LabelSampler
from CMetaINRLib.physics.resampling import Separable, with_midpoints
from CMetaINRLib.physics.warping import Warp, field_tensor, vectors_at
from Testing.support import itk_transform, itk_warp, oblique_grid, smooth


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 999), st.sampled_from([(7, 13, 11), (4, 8, 9), (1, 15, 12)]), st.booleans())
def test_warp_matches_itk_between_any_grids(seed, shape, left_handed):
    source, target = oblique_grid(shape, seed, left_handed), oblique_grid((5, 9, 7), seed + 1)
    image, field = smooth(shape, seed, 1), Field(1.5 * smooth((*target.shape, 3), seed), target)
    wanted = itk_warp(Volume(image, source), field)
    along_axes = field_tensor(Field(field.vectors @ target.axes.T, target))
    assert np.count_nonzero(wanted) > 5
    for warp, displacement in (
        (Warp(source, target, components=np.eye(3)), field_tensor(field)),
        (Warp(source, target), along_axes),
    ):
        np.testing.assert_allclose(warp(torch.from_numpy(image)[None], displacement)[0], wanted, atol=1e-4)


@pytest.mark.parametrize("shape", [(7, 21, 19), (1, 21, 19)])
def test_labels_move_as_in_itk(shape):
    grid = oblique_grid(shape)
    labels = np.digitize(smooth(shape, 1, 1.5), [-0.6, 0, 0.7]).astype(np.uint8) * 60
    field = Field(smooth((*shape, 3), 2), grid)
    moved = LabelSampler(labels)(Warp(grid, grid, components=np.eye(3)).coordinates(field_tensor(field)))
    assert (moved != labels).mean() > 0.1
    assert (moved != itk_warp(Volume(labels, grid), field, sitk.sitkLabelLinear)).mean() < 1e-3


def test_vectors_between_voxels_match_itk():
    grid = oblique_grid()
    field, points = Field(smooth((*grid.shape, 3)), grid), grid.points(np.random.default_rng(0).uniform(0, 6, (30, 3)))
    wanted = [itk_transform(field).TransformPoint(point) for point in points]
    np.testing.assert_allclose(points + vectors_at(field, points), wanted, atol=1e-4)


def test_upsampling_by_matrices_matches_itk():
    coarse = oblique_grid((3, 5, 4))
    fine, image = coarse.resized((7, 13, 11)), smooth(coarse.shape, width=0.5)
    wanted = itk_warp(Volume(image, coarse), Field(np.zeros((*fine.shape, 3)), fine))
    np.testing.assert_allclose(Separable.between(coarse, fine)(torch.from_numpy(image)), wanted, atol=1e-5)


def test_midpoints_keep_the_voxels_and_follow_a_wave():
    grid = oblique_grid((1, 3, 30))
    sharpen, _ = with_midpoints(grid)
    found = sharpen(torch.sin(torch.arange(30.0) * 1.3).expand(grid.shape))[0, 0]
    np.testing.assert_allclose(found[8:-8], np.sin(np.arange(59) * 0.65)[8:-8], atol=0.03)  # linear is 0.2 off
