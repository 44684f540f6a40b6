"""DICOM series and structure sets."""

import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings, strategies as st
from pydicom import uid

from CMetaINRLib.errors import InputError
from CMetaINRLib.io.contours import read_contours
from CMetaINRLib.io.dicom.polygons import fill, outlines
from CMetaINRLib.io.images import grid_of, list_volumes, read_volume
from CMetaINRLib.volume import Volume
from Testing.io.samples import (
    PRIOR_FRAME,
    anatomy,
    assert_same_place,
    box,
    dataset,
    oblique,
    save_dicom,
    save_rtstruct,
    save_series,
    slice_geometry,
)

IMAGE, OTHER = anatomy(), anatomy(seed=1)
VALUES = sitk.GetArrayFromImage(IMAGE)


def assert_is(volume, image):
    np.testing.assert_array_equal(volume.array, sitk.GetArrayFromImage(image))
    assert_same_place(volume.grid, image)


def test_a_series_among_other_files(tmp_path):
    save_series(tmp_path / "sub", IMAGE, RescaleSlope=lambda index: 2, RescaleIntercept=-5)
    save_rtstruct(tmp_path / "rs.dcm", {"a": [box(IMAGE, 1, (1, 4), (1, 4))]})
    (tmp_path / "notes.txt").write_text("hello")
    shutil.copy(tmp_path / "sub" / "5.dcm", tmp_path / "sub" / "copy")
    for path in (tmp_path, tmp_path / "sub" / "10.dcm"):
        volume = read_volume(path)
        assert_is(volume, IMAGE * 2 - 5)
        assert (volume.identity.patient_id, volume.identity.frame_of_reference) == ("P1", PRIOR_FRAME)


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ({"SeriesNumber": 3}, {"SeriesNumber": 4, "SeriesInstanceUID": "1.2.9"}, "series 4"),
        ({"EchoTime": 2, "InstanceNumber": 1}, {"EchoTime": 4, "InstanceNumber": 2}, "echo time 4"),
        ({"TriggerTime": lambda z: 100 * z}, {"TriggerTime": lambda z: 100 * z + 150}, "phase 2 of 2"),
        ({"ImageType": ["ORIGINAL", "M"]}, {"ImageType": ["ORIGINAL", "P"], "InstanceNumber": 9}, "ORIGINAL/P"),
    ],
)
def test_several_volumes_are_listed_and_never_interleaved(tmp_path, first, second, words):
    save_series(tmp_path, IMAGE, "b", **first)
    save_series(tmp_path, OTHER, "a", **second)
    with pytest.raises(InputError, match=f"--series NUMBER: 1 = .*; 2 = .*{words}"):
        read_volume(tmp_path)
    assert_is(read_volume(tmp_path, 1), IMAGE)
    assert_is(read_volume(tmp_path, 2), OTHER)


def test_missing_and_damaged_slices(tmp_path):
    save_series(tmp_path, IMAGE)
    last = (tmp_path / "30.dcm").read_bytes()
    spacing_end = last.index(b"\x28\x00\x00\x01US")  # a spacing that is cut short is still a number
    for length in (*range(0, 900, 31), *range(spacing_end - 6, spacing_end + 10), len(last) - 10):
        (tmp_path / "30.dcm").write_bytes(last[:length])
        with pytest.raises(InputError, match=r"30\.dcm"):
            read_volume(tmp_path)
    (tmp_path / "30.dcm").write_bytes(last)
    (tmp_path / "15.dcm").unlink()
    with pytest.raises(InputError, match="missing or uneven"):
        read_volume(tmp_path)
    save_series(tmp_path, OTHER, "second phase ")
    with pytest.raises(InputError, match="more phases of some slices"):
        read_volume(tmp_path)


def test_enhanced_file_with_two_echoes_in_any_order(tmp_path):
    order = np.random.default_rng(0).permutation(list(np.ndindex(2, 7))).tolist()
    groups = [
        dataset(
            PlanePositionSequence=[dataset(**slice_geometry(IMAGE, z))],
            MREchoSequence=[dataset(EffectiveEchoTime=2.0 + echo)],
            PixelValueTransformationSequence=[dataset(RescaleSlope=1 + echo, RescaleIntercept=0)],
        )
        for echo, z in order
    ]
    pixels = VALUES[[z for _, z in order]]
    path = save_dicom(tmp_path / "IM1", uid.EnhancedMRImageStorage, pixels, PerFrameFunctionalGroupsSequence=groups)
    late = next(number for number, text in enumerate(list_volumes(path), 1) if "echo time 3" in text)
    assert_is(read_volume(path, late), IMAGE * 2)


def test_compressed_slices(tmp_path):
    for file in save_series(tmp_path / "plain", IMAGE).iterdir():
        writer = sitk.ImageFileWriter()
        writer.KeepOriginalImageUIDOn()
        writer.Execute(sitk.ReadImage(file), str(tmp_path / file.name), True, -1)
    shutil.rmtree(tmp_path / "plain")
    assert uid.JPEG2000Lossless.encode() in (tmp_path / "0.dcm").read_bytes()
    assert_is(read_volume(tmp_path), IMAGE)


def test_dose(tmp_path):
    planes = {"GridFrameOffsetVector": list(range(0, 28, 4)), "DoseGridScaling": 0.5, **slice_geometry(IMAGE, 0)}
    assert_is(read_volume(save_dicom(tmp_path / "d.dcm", uid.RTDoseStorage, VALUES, **planes)), IMAGE * 0.5)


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
    np.testing.assert_allclose(contours.grid.points(voxels.mean(0)), centre, atol=0.5)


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
