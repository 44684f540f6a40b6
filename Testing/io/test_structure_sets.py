"""RTSTRUCT, against volumes that are known in closed form and against plastimatch."""

import subprocess

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given, settings, strategies as st

from CMetaINRLib.errors import InputError
from CMetaINRLib.identity import Identity
from CMetaINRLib.io.contours import read_contours
from CMetaINRLib.io.dicom.polygons import fill, outlines
from CMetaINRLib.io.images import grid_of, read_volume
from CMetaINRLib.volume import Volume
from Testing.io.samples import (
    PRIOR_FRAME,
    ROTATION,
    anatomy,
    assert_same_place,
    box,
    needs,
    oblique,
    save_rtstruct,
    save_series,
)

IMAGE = anatomy()
VALUES = sitk.GetArrayFromImage(IMAGE)
TALL = oblique(np.zeros((41, 61, 67)), (0.9, 1.1, 3.27))
RADIUS = 15.0
SLICE_ML = np.pi * RADIUS**2 * 3.27 / 1000


def circles(slices, radius=RADIUS, aside=0.0, image=TALL):
    """One outline on each of these slices, which may be fractions."""
    turn, axes = np.linspace(0, 2 * np.pi, 90, endpoint=False), np.reshape(image.GetDirection(), (3, 3))
    ring = np.column_stack([radius * np.cos(turn) + aside, radius * np.sin(turn), 0 * turn]) @ axes.T
    return [ring + image.TransformContinuousIndexToPhysicalPoint((33.2, 30.4, float(z))) for z in slices]


def read(path, image=TALL):
    return read_contours(path, Volume(sitk.GetArrayFromImage(image), grid_of(image), Identity("P1", PRIOR_FRAME)))


def millilitres(contours):
    return [contours.mask(each).sum() * contours.grid.spacing.prod() / 1000 for each in contours.structures]


@pytest.mark.parametrize(
    ("slices", "thickness"),
    [
        ([10], 1),
        ([10.5], 1),
        ([10, 12], 4),
        (np.arange(10, 15, 0.5), 5),
        (np.arange(10.3, 15, 0.2), 4.8),
        ([10, 12, 14, 16, 18], 10),
        ([10, 13, 16, 19], 12),
        ([10, 11, 12, 13, 14, 16, 18, 20], 11.5),
        ([10, 11, 13, 14, 17, 18, 20], 11.5),
        ([3, 4, 5, 7, 8, 9], 6),
        ([3, 4, 5, 6, 8, 9, 10, 11, 13, 14, 15, 16], 12),
        ([3, 4, 9, 10, 15, 16, 17], 7),
        ([3, 5, 7, 25, 27, 29], 12),
        ([7, 13, 22], 3),
    ],
)
def test_each_structure_is_as_thick_as_its_own_planes_say(tmp_path, slices, thickness):
    drawn = {"Organ": circles(slices), "Fine": circles(np.arange(8, 12, 0.25), 6), "Far": circles([38], 6)}
    found = millilitres(read(save_rtstruct(tmp_path / "rs.dcm", drawn)))
    np.testing.assert_allclose(found, SLICE_ML * np.array([thickness, 4 * 0.16, 0.16]), rtol=0.03)


def test_planes_that_skip_slices_leave_none_empty_and_say_so(tmp_path):
    contours = read(save_rtstruct(tmp_path / "rs.dcm", {"Organ": circles([10, 12, 14]), "Dense": circles([3, 4])}))
    areas = contours.mask(contours.structures[0]).sum((1, 2))
    assert len(set(areas[10:15])) == 1
    assert np.average(range(41), weights=areas) == pytest.approx(12, abs=0.05)
    assert contours.assumptions == ("Filled between planes that lie further apart than the slices: Organ.",)


@pytest.mark.parametrize(
    ("radii", "asides", "share"),
    [
        ((15, 15), (0, 0), 1),
        ((15, 14.97), (0, 0.02), 1),
        ((15, 15), (-7.5, 7.5), 1.609),
        ((9, 15), (0, 0), 0.64),
        ((15, 9, 9, 15), (0, 0, 0, 0), 0.64),
        ((3, 15, 9), (0, 0, 0), 0.68),
        ((15, 3), (0, 15), 1.021),
    ],
    ids=["repeated", "nearly", "overlapping", "hole", "repeated hole", "island", "on the edge"],
)
def test_only_an_outline_wholly_inside_another_is_a_hole(tmp_path, radii, asides, share):
    drawn = [each for pair in zip(radii, asides, strict=True) for each in circles([10, 11], *pair)]
    assert millilitres(read(save_rtstruct(tmp_path / "rs.dcm", {"a": drawn}))) == pytest.approx(
        [2 * share * SLICE_ML], 0.015
    )


def test_outlines_cancel_if_the_file_says_so(tmp_path):
    made = pydicom.dcmread(save_rtstruct(tmp_path / "rs.dcm", {"a": circles([9], 15, -7.5) + circles([9], 15, 7.5)}))
    for part in made.ROIContourSequence[0].ContourSequence:
        part.ContourGeometricType = "CLOSEDPLANAR_XOR"
    made.save_as(tmp_path / "rs.dcm")
    assert millilitres(read(tmp_path / "rs.dcm")) == pytest.approx([1.218 * SLICE_ML], 0.02)


@pytest.mark.parametrize("direction", [np.eye(3), ROTATION], ids=["axial", "oblique"])
@pytest.mark.parametrize("depth", [0.45, 0.625, 3.27])
def test_coordinates_rounded_to_a_tenth(tmp_path, direction, depth):
    image = oblique(np.zeros((21, 61, 67)), (0.9, 1.1, depth), direction, (-20.03, 7.0, 31.04))
    contours = read(save_rtstruct(tmp_path / "rs.dcm", {"a": np.round(circles(range(4, 15), image=image), 1)}), image)
    assert np.flatnonzero(contours.layers[0].any((1, 2))).tolist() == [*range(4, 15)]
    assert millilitres(contours) == pytest.approx([11 * SLICE_ML * depth / 3.27], 0.01)


def test_a_structure_smaller_than_a_voxel_is_kept(tmp_path):
    contours = read(save_rtstruct(tmp_path / "rs.dcm", {"Seed": circles([10.4, 10.5], 0.2)}))
    assert np.argwhere(contours.layers[0]).tolist() == [[10, 30, 33]]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda roi, drawn: setattr(roi, "ReferencedFrameOfReferenceUID", "1.2.9"), "another frame of reference"),
        (lambda roi, drawn: setattr(drawn, "ReferencedROINumber", 77), "empty"),
        (lambda roi, drawn: setattr(drawn.ContourSequence[0], "ContourData", None), "empty"),
        (lambda roi, drawn: setattr(drawn.ContourSequence[0], "ContourGeometricType", "POINT"), "points or open"),
        (lambda roi, drawn: drawn.ContourSequence[0].ContourData.pop(), "not numbers in threes"),
        (lambda roi, drawn: drawn.ContourSequence[0].ContourData.__setitem__(2, 1e7), "far outside"),
        (lambda roi, drawn: drawn.ContourSequence[0].ContourData.__setitem__(2, 90), "parallel planes"),
    ],
)
def test_an_odd_structure_is_left_out_by_name(tmp_path, spoil, cause):
    drawn = [("Odd", circles([5])), ("Organ", circles([10, 11])), ("Organ", circles([20]))]
    made = pydicom.dcmread(save_rtstruct(tmp_path / "rs.dcm", drawn, types=["PTV", "GTV"]))
    spoil(made.StructureSetROISequence[0], made.ROIContourSequence[0])
    made.ROIContourSequence[1].ROIDisplayColor = [1, 2]
    made.save_as(tmp_path / "rs.dcm")
    contours = read(tmp_path / "rs.dcm")
    assert [(each.name, each.interpreted_type) for each in contours.structures] == [("Organ", "GTV"), ("Organ", "")]
    assert millilitres(contours) == pytest.approx([2 * SLICE_ML, SLICE_ML], 0.01)
    (sentence,) = contours.assumptions
    assert cause in sentence
    assert sentence.endswith(": Odd.")


@needs("plastimatch")
def test_plastimatch_finds_the_same_volumes(tmp_path):
    image = oblique(np.zeros((41, 61, 67), "f4"), (0.9, 1.1, 3.27), np.eye(3))
    sitk.WriteImage(image, tmp_path / "fixed.mha")
    drawn = {
        "parts": circles([3, 4, 5, 20, 21], image=image),
        "overlapping": circles([9, 10], 12, -6, image) + circles([9, 10], 12, 6, image),
        "repeated": 2 * circles([30, 31], 9, image=image),
    }
    contours = read(save_rtstruct(tmp_path / "rs.dcm", drawn), image)
    command = "plastimatch convert --input rs.dcm --fixed fixed.mha --output-prefix theirs"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    for structure in contours.structures:
        theirs = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "theirs" / f"{structure.name}.mha")) > 0
        assert (theirs != contours.mask(structure)).sum() < 0.01 * theirs.sum()


@pytest.fixture
def rtstruct(tmp_path):
    ring = [box(IMAGE, z, *span) for z in (2, 3) for span in (((3, 15), (4, 20)), ((6, 9), (8, 12)))]
    return save_rtstruct(
        tmp_path / "rs.dcm", {"Ring é": ring, "Empty": [], "Across": [box(IMAGE, 3, (10, 25), (2, 7))]}
    )


def test_rtstruct_with_a_hole_an_overlap_and_a_part_outside(rtstruct):
    contours = read_contours(rtstruct, Volume(VALUES, grid_of(IMAGE)))
    ring, across = np.zeros((2, 7, 25, 27), bool)
    ring[2:4, 3:15, 4:20], ring[:, 6:9, 8:12], across[3, 10:, 2:7] = True, False, True
    assert [(item.name, item.colour) for item in contours.structures] == [
        ("Ring é", (1, 0.2, 0)),
        ("Across", (1, 0.2, 0)),
    ]
    np.testing.assert_array_equal([contours.mask(item) for item in contours.structures], [ring, across])
    assert_same_place(contours.grid, oblique(np.zeros(ring.shape)))


@pytest.mark.parametrize("reference", [sitk.PermuteAxes(IMAGE, [2, 0, 1]), oblique(VALUES, direction=np.eye(3))])
def test_rtstruct_on_other_slices_keeps_its_volume_and_place(rtstruct, reference):
    contours = read_contours(rtstruct, Volume(sitk.GetArrayFromImage(reference), grid_of(reference)))
    voxels = np.argwhere(contours.mask(contours.structures[1]))
    assert len(voxels) * contours.grid.spacing.prod() == pytest.approx(15 * 5 * 12, rel=0.08)
    centre = IMAGE.TransformContinuousIndexToPhysicalPoint((4, 17, 3))
    np.testing.assert_allclose(contours.grid.points(voxels.mean(0)), centre, atol=0.7)


def test_rtstruct_of_another_image_or_cut_short(tmp_path, rtstruct):
    with pytest.raises(InputError, match="another frame of reference"):
        read_contours(rtstruct, read_volume(save_series(tmp_path / "mr", IMAGE, FrameOfReferenceUID="1.2.9")))
    whole = rtstruct.read_bytes()
    for length in range(150, len(whole), 37):
        rtstruct.write_bytes(whole[:length])
        with pytest.raises(InputError):
            read_contours(rtstruct, Volume(VALUES, grid_of(IMAGE)))


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10**6), st.floats(0.1, 0.95))
def test_outlines_restore_any_mask_however_they_are_combined(seed, share):
    mask = np.random.default_rng(seed).random((11, 14)) < share
    np.testing.assert_array_equal(sum(fill(polygon, mask.shape).astype(int) for polygon in outlines(mask)), mask)
