"""Each option is honoured, refused, or said to have no effect; and what was assumed reaches the user."""

import json
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from CMetaINRLib import Contours, Field, Structure, read_field, read_volume
from CMetaINRLib.catalogue import model_path
from CMetaINRLib.cli import main
from CMetaINRLib.io.contours import write_contours
from Testing.io.samples import ONBOARD_FRAME, PRIOR_FRAME, rigid, save_registration, save_series
from Testing.support import torso

TRACK, SCAN = "track --prior prior.nrrd --output out", "--kspace series.mrd"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{TRACK} {SCAN} --calibration c --initial-transform t", "Leave --initial-transform out"),
        (f"{TRACK} {SCAN} --calibration c --reference-scan r", "Leave --reference-scan out"),
        (f"{TRACK} --listen 0 --coil-maps maps.npy", "--coil-maps applies to a file"),
        (f"{TRACK} --listen 0 --frame 1", "--frame applies to a file"),
        (f"{TRACK} {SCAN} --frame-seconds 1e-9", "--frame-seconds cannot be 1e-09"),
        (f"{TRACK} {SCAN} --frame-seconds inf", "--frame-seconds cannot be inf"),
        (f"{TRACK} {SCAN} --margin inf", "--margin cannot be inf"),
        (f"{TRACK} {SCAN} --latency nan", "--latency cannot be nan"),
        (f"{TRACK} {SCAN} --angle-step 0", "--angle-step cannot be 0"),
        (f"{TRACK} {SCAN} --field-of-view 300 300 0.0001", "--field-of-view cannot be 0.0001"),
        ("replay series.mrd --speed 1e-9", "--speed cannot be"),
        ("train --rate inf --output m.safetensors", "--rate"),
        ("evaluate --cohort patients --spokes 5 0 --output out", "--spokes cannot be 0"),
    ],
)
def test_refused_before_any_file_is_read(tmp_path, monkeypatch, capsys, command, cause):
    monkeypatch.chdir(tmp_path)
    assert main(command.split()) == 2
    assert cause in capsys.readouterr().err
    assert not [*tmp_path.iterdir()]


def test_each_input_has_its_own_series(clinic_folder, capsys):
    prior, onboard = (sitk.ReadImage(f"{name}.nrrd", sitk.sitkFloat32) for name in ("prior", "onboard"))
    sitk.WriteImage(sitk.JoinSeries([prior, onboard]), "both.nrrd")
    command = "estimate --prior both.nrrd --onboard-image both.nrrd --series 1 --output out"
    for words, option in (
        (command, "--onboard-series"),
        (f"{command} --onboard-series 2 --reference-scan both.nrrd", "--reference-series"),
        ("inspect scan.mrd --geometry-from both.nrrd", "--geometry-series"),
        ("apply result --volume ct.nrrd --to onboard --reference both.nrrd --output a.nrrd", "--reference-series"),
    ):
        assert main(words.split()) == 2
        assert f"Choose one with {option} NUMBER" in capsys.readouterr().err
    assert main(f"{command} --onboard-series 2 --echo 1 --prior-spoke-range 0 9".split()) == 0
    said = capsys.readouterr().out
    assert "--echo is not used" in said
    assert "--prior-spoke-range is not used" in said
    assert torso().error(read_field("out/displacement.nrrd")) < 1


def test_a_prior_in_its_own_frame_with_a_dicom_registration(clinic_folder):
    to_prior, image = rigid([0, 0, 0.3], [200, -90, 400]), sitk.ReadImage("prior.nrrd")
    image.SetOrigin((to_prior @ [*image.GetOrigin(), 1])[:3])
    image.SetDirection((to_prior[:3, :3] @ np.reshape(image.GetDirection(), (3, 3))).ravel())
    save_series(Path("far"), image)
    save_registration(Path("reg.dcm"), ONBOARD_FRAME, PRIOR_FRAME, np.linalg.inv(to_prior))
    assert main(["estimate", "--prior=far", "--kspace=scan.mrd", "--initial-transform=reg.dcm", "--output=out"]) == 0
    field = read_field("out/displacement.nrrd")
    points = field.grid.all_points()
    back = (points + field.vectors - to_prior[:3, 3]) @ to_prior[:3, :3]
    assert torso().error(Field((back - points).astype("f4"), field.grid)) < 1


def test_what_was_assumed_or_not_checked_is_told_without_a_files_name(clinic_folder, capsys):
    case, image = torso(), nibabel.load("prior.nii.gz")
    image.set_qform(nibabel.affines.from_matvec(np.eye(3), [0, 30, 40]) @ image.affine, 1, update_affine=False)
    image.to_filename("Smith.nii")
    shutil.copy(model_path("general"), "Smith.safetensors")
    first, second, *rest = (each.name for each in case.true_contours.structures)
    write_contours(case.true_contours.named([first.upper(), "Other", *rest]), "drawn.nrrd")
    command = "estimate --prior Smith.nii --kspace scan.mrd --labels labels.nrrd --check-labels drawn.nrrd"
    assert main(f"{command} --model Smith.safetensors --output out".split()) == 0
    texts = [Path("out", name).read_text(encoding="utf-8") for name in ("report.json", "report.html")]
    for text in (capsys.readouterr().out, *texts):
        assert "The prior: its qform and sform disagree by up to 50 mm" in text
        assert f"only the prior contours name them: {second}." in text
        assert "only the on-board contours name them: Other." in text
        assert "Smith" not in text
    assert {each["subject"] for each in json.loads(texts[0])["checks"]} == {first, *rest}


def test_a_structure_that_vanishes_is_not_accepted_and_twins_stay_apart(clinic_folder):
    grid = read_volume("prior.nrrd").grid
    fine = grid.resized(np.multiply(grid.shape, 3))
    labels = torso().contours.layers[0].clip(0, 1).repeat(3, 0).repeat(3, 1).repeat(3, 2)
    labels[24, 66, 183] = 2  # a twenty-seventh of one of the scan's voxels
    write_contours(Contours(labels[None], fine, (Structure("GTV", 1), Structure("GTV", 2))), "thin.nrrd")
    assert main(["estimate", "--prior=prior.nrrd", "--kspace=scan.mrd", "--labels=thin.nrrd", "--output=out"]) == 0
    whole, thin = json.loads(Path("out/report.json").read_bytes())["structures"]
    assert (whole["name"], thin["name"], thin["verdict"]) == ("GTV (1)", "GTV (2)", "review")
    assert "its moved contour is empty" in " ".join(thin["reasons"])
