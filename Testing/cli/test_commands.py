"""The command line: files in, files out, exit statuses, and nothing lost."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk

from CMetaINRLib import Volume, read_field
from CMetaINRLib.cli import main
from CMetaINRLib.contours import Structure
from CMetaINRLib.errors import InputError
from CMetaINRLib.identity import Identity
from CMetaINRLib.io.contours import write_contours
from CMetaINRLib.io.images import write_volume
from CMetaINRLib.io.landmarks import Landmarks
from CMetaINRLib.io.mrd import write_mrd
from CMetaINRLib.physics.warping import vectors_at
from CMetaINRLib.quality.checks import check_landmarks
from Testing.support import TORSO_GRID, torso

HOSTILE = '=1+1 <img src=x onerror="alert(1)">'


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder, drawn = tmp_path_factory.mktemp("cas é") / "Zoë Secret", torso()
    folder.mkdir()
    names = (Structure(HOSTILE, 1), *drawn.contours.structures[1:])
    write_volume(drawn.prior, folder / "prior.nrrd")
    write_volume(drawn.onboard, folder / "onboard.nrrd")
    write_contours(replace(drawn.contours, structures=names), folder / "labels.nrrd")
    write_contours(drawn.true_contours, folder / "drawn.nrrd")
    write_mrd(replace(drawn.scan, identity=Identity("ID-4711")), folder / "kspace.mrd")
    assert run(folder, folder / "result", labels=folder / "labels.nrrd") == 0
    return folder


def run(case, output, *extra, **changed):
    options = {"prior": case / "prior.nrrd", "kspace": case / "kspace.mrd", "output": output} | changed
    return main(
        [
            "estimate",
            *(f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value),
            *map(str, extra),
        ]
    )


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_result_folder(case):
    report = json.loads((case / "result/report.json").read_text(encoding="utf-8"))
    assert (report["format_version"], report["verdict"]) == (1, "accepted")
    assert torso().error(read_field(case / "result/displacement.nrrd")) < 1.3
    labels, warped = (
        sitk.GetArrayFromImage(sitk.ReadImage(case / "result" / name)) for name in ("labels.nrrd", "warped.nrrd")
    )
    assert (labels != torso().true_contours.layers[0])[3:-3].mean() < 0.01
    assert np.corrcoef(warped[3:-3].ravel(), torso().onboard.array[3:-3].ravel())[0, 1] > 0.98


def test_reports_keep_names_as_text_and_the_patient_out(case):
    page, report, table = (
        (case / "result" / name).read_text(encoding="utf-8")
        for name in ("report.html", "report.json", "structures.csv")
    )
    assert "<img src=x" not in page
    assert "=1+1 &lt;img" in page
    assert table.splitlines()[1].startswith("\"'=1+1")
    assert not any(secret in page + report for secret in ("ID-4711", "Secret"))


def test_a_rejected_run_leaves_no_field_and_keeps_the_earlier_result(case, tmp_path, capsys):
    shutil.copytree(case / "result", tmp_path / "out")
    (tmp_path / "out/notes.txt").write_text("mine")
    write_volume(Volume(torso().prior.array[..., ::-1].copy(), TORSO_GRID), tmp_path / "mirrored.nrrd")
    assert run(case, tmp_path / "out", prior=tmp_path / "mirrored.nrrd") == 3
    assert capsys.readouterr().err.startswith("Rejected")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "report.json",
        "report.html",
        "previous",
        "notes.txt",
    }
    assert contents(next((tmp_path / "out/previous").iterdir())) == contents(case / "result")


@pytest.mark.parametrize("option", ["prior", "kspace", "labels", "model"])
@pytest.mark.parametrize("content", [None, b"", b"neither image nor scan"])
def test_a_bad_file_gets_one_line(case, tmp_path, capfd, option, content):
    path = tmp_path / ("bad.mrd" if option == "kspace" else "bad.nrrd")
    if content is not None:
        path.write_bytes(content)
    assert run(case, tmp_path / "out", **{option: path}) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert path.name in line
    assert not (tmp_path / "out").exists()


def test_an_input_in_the_output_folder_stays_where_it_is(case, tmp_path, capsys):
    shutil.copy(case / "labels.nrrd", tmp_path)
    assert run(case, tmp_path, labels=tmp_path / "labels.nrrd") == 2
    assert "another --output" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["labels.nrrd"]


def test_simulate_then_estimate_with_independent_checks(case, tmp_path):
    assert main(["simulate", "--image", str(case / "onboard.nrrd"), "--spokes", "11", "--output", str(tmp_path)]) == 0
    onboard = np.array([[-72.0, -8, 10], [-50, -20, -10]])
    prior = onboard + vectors_at(torso().truth, onboard) + [[0, 0, 0], [12, 0, 0]]
    for name, points in (("a.csv", prior), ("b.csv", onboard)):
        np.savetxt(tmp_path / name, points, delimiter=",", header="x,y,z", comments="")
    files = {"kspace": tmp_path / "kspace.mrd", "labels": case / "labels.nrrd", "check_labels": case / "drawn.nrrd"}
    assert run(case, tmp_path / "out", "--check-landmarks", tmp_path / "a.csv", tmp_path / "b.csv", **files) == 0
    report = json.loads((tmp_path / "out/report.json").read_text(encoding="utf-8"))
    checks = {(each["subject"], each["measure"]): each["value"] for each in report["checks"]}
    assert [checks[name, "Target error (mm)"] for name in "12"] == pytest.approx([0, 12], abs=2)
    assert checks["Tumour", "Dice"] > 0.8
    assert (report["verdict"], report["simulated"]) == ("review", True)


def test_landmarks_pair_by_name_in_any_case_and_never_across_names():
    truth, points = SimpleNamespace(field=torso().truth), np.array([[-72.0, -8, 10], [-50, -20, -10]])
    prior = Landmarks(("Apex", "Dome"), points + vectors_at(truth.field, points))
    assert [each.value for each in check_landmarks(truth, prior, Landmarks(("dome", "APEX"), points[::-1]))] == [0, 0]
    with pytest.raises(InputError, match="no partner: Apex, Clip"):
        check_landmarks(truth, prior, Landmarks(("Dome", "Clip"), points))


def test_the_demo(tmp_path, capsys):
    assert main(["demo", "--output", str(tmp_path)]) == 0
    words = capsys.readouterr().out.split()
    assert float(words[words.index("is") + 1]) < 1.5 < 10 < float(words[3])
    assert (tmp_path / "demo.png").stat().st_size > 50_000


def test_help_loads_nothing_heavy():
    code = "import sys, contextlib, CMetaINRLib.cli as c\nwith contextlib.suppress(SystemExit): c.main(['--help'])\n"
    code += "assert not {'torch', 'numpy', 'SimpleITK', 'h5py'} & set(sys.modules)"
    assert b"estimate" in subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout


def test_a_wrong_option_gets_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["simulate", "--image", "a.nrrd", "--output", "b", "--spokes", "many"])
    (line,) = capsys.readouterr().err.splitlines()
    assert "--spokes" in line
    assert "cmetainr simulate --help" in line
