"""DICOM series, doses and rigid registrations."""

import shutil
import subprocess

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from CMetaINRLib.errors import InputError
from CMetaINRLib.io.contours import read_contours
from CMetaINRLib.io.images import list_volumes, read_volume
from CMetaINRLib.io.transforms import read_rigid
from Testing.io.samples import (
    PRIOR_FRAME,
    anatomy,
    assert_same_place,
    box,
    dataset,
    needs,
    rigid,
    save_dicom,
    save_dose,
    save_registration,
    save_rtstruct,
    save_series,
    slice_geometry,
)

IMAGE, OTHER = anatomy(), anatomy(seed=1)
VALUES = sitk.GetArrayFromImage(IMAGE)
BAD_DOSES = ({"GridFrameOffsetVector": None}, {"ImageOrientationPatient": [1, 0, 0, 1, 0, 0]}, {"PixelSpacing": None})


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
    assert_is(read_volume(save_dose(tmp_path / "d.dcm", IMAGE)), IMAGE * 0.5)


@needs("dcmcjpls")
@pytest.mark.parametrize("program", ["dcmcjpls", "dcmcjpeg", "dcmcrle", "dcmconv"])
def test_a_slice_that_counts_its_one_frame_stands_for_its_series(tmp_path, program):
    for file in save_series(tmp_path, IMAGE, NumberOfFrames=1, RescaleSlope=2, RescaleIntercept=-5).iterdir():
        subprocess.run([program, file, file], check=True)
        header = pydicom.dcmread(file)
        header.NumberOfFrames = 1
        header.save_as(file)
    assert_is(read_volume(tmp_path / "5.dcm"), IMAGE * 2 - 5)


@needs("dcmcjpls")
def test_an_unsupported_compression_is_named(tmp_path):
    groups = [dataset(PlanePositionSequence=[dataset(**slice_geometry(IMAGE, z))]) for z in range(7)]
    path = save_dicom(tmp_path / "a.dcm", uid.EnhancedMRImageStorage, VALUES, PerFrameFunctionalGroupsSequence=groups)
    subprocess.run(["dcmcjpls", path, path], check=True)
    with pytest.raises(InputError, match=r"JPEG-LS.*not supported.*Export it uncompressed"):
        read_volume(path)


def test_a_bad_dose_blocks_nothing_beside_it(tmp_path):
    folder, dose = save_series(tmp_path, IMAGE), tmp_path / "dose.dcm"
    save_rtstruct(tmp_path / "rs.dcm", {"a": [box(IMAGE, 1, (1, 4), (1, 4))]})
    whole = save_dose(dose, IMAGE).read_bytes()
    faults = [whole[:length] for length in range(300, 1100, 53)]
    faults += [save_dose(dose, IMAGE, **fault).read_bytes() for fault in BAD_DOSES]
    for content in faults:
        dose.write_bytes(content)
        assert_is(volume := read_volume(folder), IMAGE)
        assert_is(read_volume(folder / "0.dcm"), IMAGE)
        assert len(read_contours(folder, volume).structures) == 1
        with pytest.raises(InputError, match=r"dose\.dcm"):
            read_volume(dose)


def test_an_unusable_series_is_listed_and_blocks_only_itself(tmp_path):
    save_series(tmp_path, IMAGE)
    save_series(tmp_path, OTHER, "m", SeriesInstanceUID="1.2.9", ImageType=["ORIGINAL", "MOSAIC"])
    assert list_volumes(tmp_path)[1].endswith("unusable")
    assert_is(read_volume(tmp_path, 1), IMAGE)
    assert_is(read_volume(tmp_path / "0.dcm"), IMAGE)
    with pytest.raises(InputError, match="several slices without their positions"):
        read_volume(tmp_path, 2)


def test_a_long_list_of_volumes_is_cut_short(tmp_path):
    sitk.WriteImage(sitk.JoinSeries([IMAGE] * 40), tmp_path / "a.nrrd")
    with pytest.raises(
        InputError, match=r"--onboard-series NUMBER: .*3 = phase 3; and 37 more, which `cmetainr inspect`"
    ):
        read_volume(tmp_path / "a.nrrd", option="onboard_series")


def test_a_rigid_registration_runs_whichever_way_the_frames_say(tmp_path):
    first, second = rigid([0.1, 0.2, -0.3], [4, 5, -6]), rigid([0, 0.4, 0], [0, -20, 1])
    path = save_registration(tmp_path / "REG", "1.1", "1.2", first, second)
    for start, end in (("1.2", "1.1"), (None, "1.1"), ("1.2", None)):
        np.testing.assert_allclose(read_rigid(path, start, end), second @ first, atol=1e-4)
        np.testing.assert_allclose(read_rigid(path, end, start) @ second @ first, np.eye(4), atol=1e-4)
    for file, frames, message in (
        (path, (None, None), "direction of .* is unknown"),
        (path, ("1.2", "1.3"), "does not register"),
        (path, ("1.1", "1.1"), "does not register"),
        (save_registration(tmp_path / "a.dcm", "1.1", "1.1", first), ("1.1", None), "direction is unknown"),
        (save_registration(tmp_path / "b.dcm", "1.1", "1.2", np.diag([1, 2, 1, 1])), ("1.1", None), "not a rigid"),
        (save_dicom(tmp_path / "c.dcm", uid.DeformableSpatialRegistrationStorage), (), "Deformable.*Give a rigid"),
    ):
        with pytest.raises(InputError, match=message):
            read_rigid(file, *frames)
