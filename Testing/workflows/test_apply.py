"""A saved field on other volumes and on points, against motion that is known in closed form."""

import csv
import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from CMetaINRLib.cli import main
from CMetaINRLib.errors import InputError
from CMetaINRLib.identity import Identity
from CMetaINRLib.workflows.apply import apply_to_points, apply_to_volume
from Testing.io.samples import (
    ONBOARD_FRAME,
    PRIOR_FRAME,
    SavedResult,
    anatomy,
    oblique,
    positions,
    rigid,
    save_dose,
    save_registration,
    save_series,
    validator_errors,
)

KNOWN = SavedResult(anatomy(), np.array([3.0, -5.0, 8.0]), np.array([[0.1, 0.2, 0], [-0.2, 0, 0.03], [0, 0, -0.1]]))
SLOPE = np.array([1.0, 2.0, -3.0])
GEOMETRY = ((5.0, 6.0, 7.0), np.eye(3), (-90.0, -60.0, -40.0))
RAMP = oblique(positions(oblique(np.zeros((31, 33, 35)), *GEOMETRY)) @ SLOPE, *GEOMETRY)  # its value tells the position
CT_FRAME, TO_CT = "1.2.826.0.1.7", rigid([0.05, -0.1, 0.08], [6, -4, 3])  # from the prior


@pytest.fixture
def result(tmp_path):
    return KNOWN.save(tmp_path / "result", (Identity("P1", PRIOR_FRAME), Identity("P1", ONBOARD_FRAME)))


def ramp(path):
    sitk.WriteImage(RAMP, path)
    return path


def test_a_ct_goes_on_board(result, tmp_path):
    assert apply_to_volume(result, ramp(tmp_path / "ct.nrrd"), "onboard", tmp_path / "out.nrrd") == 0
    moved = sitk.ReadImage(tmp_path / "out.nrrd")
    np.testing.assert_allclose(positions(moved), positions(KNOWN.onboard), atol=1e-3)
    np.testing.assert_allclose(sitk.GetArrayFromImage(moved), KNOWN.to_prior(positions(moved)) @ SLOPE, atol=0.01)


@pytest.mark.parametrize("reference", [False, True])
def test_a_dose_goes_back_and_is_filled_where_the_scan_ends(result, tmp_path, reference):
    dose, out = str(ramp(tmp_path / "dose.nrrd")), str(tmp_path / "out.nii.gz")
    options = ["--reference", dose] * reference
    assert (
        main(["apply", str(result), "--volume", dose, "--to", "prior", "--fill", "-1000", "--output", out, *options])
        == 0
    )
    moved = sitk.ReadImage(out)
    assert (moved.GetSize() == (35, 33, 31)) == reference
    values, sources = sitk.GetArrayFromImage(moved).ravel(), KNOWN.to_onboard(positions(moved)).reshape(-1, 3)
    indices = np.array([KNOWN.onboard.TransformPhysicalPointToContinuousIndex(point) for point in sources.tolist()])
    beyond = np.maximum(-indices, indices + 1 - KNOWN.onboard.GetSize()).max(1)
    np.testing.assert_allclose(values[beyond < 0], sources[beyond < 0] @ SLOPE, atol=0.01)
    assert set(values[beyond > 0.7]) == {-1000}


def test_labels_keep_their_values(result, tmp_path):
    sitk.WriteImage((anatomy() > 450) * 7, tmp_path / "labels.nrrd")
    apply_to_volume(result, tmp_path / "labels.nrrd", "onboard", tmp_path / "out.nrrd", fill=-1, nearest=True)
    assert set(sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "out.nrrd")).flat) == {-1, 0, 7}


@pytest.mark.parametrize("to", ["onboard", "prior"])
def test_points_are_exact_though_the_saved_inverse_is_not(result, tmp_path, to):
    inverse = sitk.ReadImage(result / "inverse.nrrd")
    rough = sitk.GetImageFromArray(sitk.GetArrayFromImage(inverse) + 0.7, isVector=True)
    rough.CopyInformation(inverse)
    sitk.WriteImage(rough, result / "inverse.nrrd")
    onboard = np.array(KNOWN.onboard.TransformContinuousIndexToPhysicalPoint((9.3, 14.6, 2.2)))
    start, end = (KNOWN.to_prior(onboard), onboard)[:: 1 if to == "onboard" else -1]
    (tmp_path / "in.csv").write_text(f"name,x,y,z\n=apex,{start[0]},{start[1]},{start[2]}\nfar,500,0,0\n")
    apply_to_points(result, tmp_path / "in.csv", to, tmp_path / "out.csv")
    _, near, far = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert near[0] == "'=apex"
    np.testing.assert_allclose(np.array(near[1:4], float), end, atol=0.06)
    assert far == ["far", "", "", "", "Outside the field"]


def test_refusals(result, tmp_path):
    out, ct = tmp_path / "out.nrrd", save_series(tmp_path / "ct", anatomy())
    assert apply_to_volume(result, ct, "onboard", out) < 1
    sitk.WriteImage(oblique(np.ones((3, 3, 3)), origin=(900.0, 0.0, 0.0)), tmp_path / "far.nrrd")
    for volume, to, output, message in (
        (ct, "prior", out, "not in the on-board frame.*wrong way round"),
        (ct, "onboard", tmp_path / "out.dcm", "is no RTDOSE"),
        (save_series(tmp_path / "other", anatomy(), PatientID="P2"), "onboard", out, "another patient"),
        (tmp_path / "far.nrrd", "onboard", out, "wholly outside"),
        (ct, "onboard", result / "warped.nrrd", "would replace"),
        (ct, "onboard", tmp_path / "out.png", "must end in"),
    ):
        with pytest.raises(InputError, match=message):
            apply_to_volume(result, volume, to, output)
    with pytest.raises(InputError, match="--reviewed"):
        apply_to_volume(KNOWN.save(result, verdict="review"), ct, "onboard", out)


def test_the_wrong_way_round_shows_even_if_the_scan_states_no_frame(tmp_path):
    result = KNOWN.save(tmp_path / "result", (Identity("P1", PRIOR_FRAME), Identity()))
    ct, out = save_series(tmp_path / "ct", anatomy()), tmp_path / "out.nrrd"
    with pytest.raises(InputError, match=r"wrong way round.*--onboard-reference"):
        apply_to_volume(result, ct, "prior", out)
    assert apply_to_volume(result, ct, "prior", out, onboard_reference=ct) < 1
    own = save_series(tmp_path / "own", anatomy(), FrameOfReferenceUID=CT_FRAME)
    registration = save_registration(tmp_path / "a.dcm", CT_FRAME, PRIOR_FRAME, TO_CT)
    with pytest.raises(InputError, match="wrong way round"):
        apply_to_volume(result, own, "prior", out, initial_transform=registration)


@pytest.mark.parametrize("kind", ["to the prior", "to the CT", "ITK"])
def test_a_ct_and_its_points_in_a_frame_of_their_own(result, tmp_path, kind):
    ct, out = save_series(tmp_path / "ct", RAMP + 1000, FrameOfReferenceUID=CT_FRAME), tmp_path / "OUT.NRRD"
    with pytest.raises(InputError, match="--initial-transform"):
        apply_to_volume(result, ct, "onboard", out)
    if kind == "ITK":
        sitk.WriteTransform(sitk.AffineTransform(TO_CT[:3, :3].ravel(), TO_CT[:3, 3]), path := tmp_path / "a.tfm")
    elif kind == "to the CT":
        path = save_registration(tmp_path / "a.dcm", CT_FRAME, PRIOR_FRAME, TO_CT)
    else:
        path = save_registration(tmp_path / "a.dcm", PRIOR_FRAME, CT_FRAME, np.linalg.inv(TO_CT))
    command = ["apply", str(result), "--to", "onboard", "--initial-transform", str(path)]
    assert main([*command, "--volume", str(ct), "--output", str(out)]) == 0
    in_ct = KNOWN.to_prior(positions(KNOWN.onboard)) @ TO_CT[:3, :3].T + TO_CT[:3, 3]
    moved = sitk.GetArrayFromImage(sitk.ReadImage(out, imageIO="NrrdImageIO"))
    np.testing.assert_allclose(moved, in_ct @ SLOPE + 1000, atol=0.01)
    (tmp_path / "in.csv").write_text("x,y,z\n{},{},{}".format(*in_ct[3, 9, 11]))
    points = apply_to_points(
        result, tmp_path / "in.csv", "onboard", tmp_path / "out.csv", initial_transform=path
    ).points
    np.testing.assert_allclose(points[0], positions(KNOWN.onboard)[3, 9, 11], atol=0.06)


@pytest.mark.parametrize("onto", ["its own grid", "a left-handed grid", "the CT"])
def test_a_dose_is_written_as_rtdose(result, tmp_path, onto):
    dose, options = save_dose(tmp_path / "dose.dcm", RAMP + 1000, FrameOfReferenceUID=ONBOARD_FRAME), {}
    if onto == "the CT":
        options["reference"] = save_series(tmp_path / "ct", RAMP + 1000, FrameOfReferenceUID=CT_FRAME)
        options["initial_transform"] = save_registration(tmp_path / "a.dcm", CT_FRAME, PRIOR_FRAME, TO_CT)
    elif onto == "a left-handed grid":
        options["reference"] = tmp_path / "like.nrrd"
        sitk.WriteImage(anatomy()[:, :, ::-1], options["reference"])
    apply_to_volume(result, dose, "prior", path := tmp_path / "out" / "moved.dcm", **options)
    made, moved = pydicom.dcmread(path), sitk.ReadImage(path)
    assert (made.Modality, made.DoseUnits, made.PatientID, made.SpatialTransformOfDose) == (
        "RTDOSE",
        "GY",
        "P1",
        "NON_RIGID",
    )
    assert made.FrameOfReferenceUID == (CT_FRAME if onto == "the CT" else PRIOR_FRAME)
    assert made.ReferencedRTPlanSequence == pydicom.dcmread(dose).ReferencedRTPlanSequence
    points, values = positions(moved), made.pixel_array * float(made.DoseGridScaling)
    points = (points - TO_CT[:3, 3]) @ TO_CT[:3, :3] if onto == "the CT" else points
    assert (values > 0).sum() > 100
    errors = abs(values - (KNOWN.to_onboard(points) @ SLOPE + 1000) / 2)[values > 0]
    assert np.median(errors) < 0.01
    assert errors.max() < 0.6  # in the scan's last half voxel, the field is constant
    if shutil.which("dciodvfy"):
        assert validator_errors(path.parent) == set()


def test_the_terminal_names_assumptions_and_idle_options(tmp_path, capsys):
    result = KNOWN.save(tmp_path / "result", assumptions=["The place is a guess."])
    (tmp_path / "in.csv").write_text("x,y,z\n0,0,0")
    command = f"apply {result} --to prior --points {tmp_path}/in.csv --output {tmp_path}/out.csv --nearest"
    assert main(command.split()) == 0
    said = capsys.readouterr().out
    assert "The place is a guess." in said
    assert "--nearest is not used" in said
    with pytest.raises(InputError, match="--fill must be finite"):
        apply_to_volume(result, ramp(tmp_path / "a.nrrd"), "prior", tmp_path / "b.nrrd", np.inf)
