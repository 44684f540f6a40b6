"""No write destroys a file, and no folder holds parts of two results."""

import json
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from CMetaINRLib.cli import main
from CMetaINRLib.io.guard import Guard
from CMetaINRLib.io.results import write_identities
from CMetaINRLib.io.staging import staged_folder
from CMetaINRLib.workflows.export import export
from Testing.io.samples import SavedResult, anatomy

RACER = """
import sys, time
from pathlib import Path
from CMetaINRLib.io.guard import Guard
from CMetaINRLib.io.staging import staged_folder
sys.addaudithook(lambda event, _: event == "os.rename" and time.sleep(0.002))
print(flush=True), input()
for run in range(15):
    with staged_folder(Guard(Path("out"))) as scratch:
        for name in ("displacement.nrrd", "inverse.nrrd", "report.json"):
            (scratch / name).write_text(f"{sys.argv[1]} {run}")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Two results, a and b, and two images."""
    monkeypatch.chdir(tmp_path)
    for name, shift in (("a", 1.0), ("b", 2.0)):
        SavedResult(anatomy(), np.full(3, shift)).save(Path(name))
    for name, seed in (("prior.nrrd", 1), ("other.nrrd", 2)):
        sitk.WriteImage(anatomy(seed=seed), name)


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "inspect other.nrrd --preview prior.nrrd",
        "inspect other.nrrd --prior prior.nrrd --preview prior.nrrd",
        "inspect other.nrrd --preview a/onboard.nrrd",
        "export a --format nrrd --output b",
        "export a --format nifti --output b",
        "export a --format itk --output b/motion.h5",
        "export a --format nrrd --output b/displacement.nrrd",
        "export a --format nifti --output a",
        "apply a --volume other.nrrd --to onboard --output b/warped.nrrd",
        "apply a --volume other.nrrd --to onboard --output a/labels.nrrd",
        "apply a --volume other.nrrd --to onboard --reference prior.nrrd --output a/../prior.nrrd",
        "estimate --prior a/warped.nrrd --onboard-image other.nrrd --output a",
    ],
)
def test_refusals_change_nothing(command, capsys):
    before = everything()
    assert main(command.split()) == 2
    message = capsys.readouterr().err
    assert "would replace" in message or "holds another result" in message
    assert everything() == before


@pytest.mark.parametrize("name", ["view.png", "view.nrrd", "VIEW.NII.GZ"])
def test_an_earlier_preview_is_kept(name):
    assert main(["inspect", "prior.nrrd", "--preview", name]) == 0
    first = Path(name).read_bytes()
    assert main(["inspect", "other.nrrd", "--preview", name]) == 0
    assert [path.read_bytes() for path in Path("previous").rglob(name)] == [first]


def test_an_export_joins_those_of_its_result_and_displaces_any_other():
    def names():
        return {path.name for path in Path("out").iterdir()} - {"previous"}

    export("a", "nrrd", "out")
    Path("out/notes.txt").touch()
    export("a", "itk", "out")
    assert names() >= {"displacement.nrrd", "displacement.h5"}
    export("b", "nifti", "out")
    assert names() == {"notes.txt", "README.txt", "displacement.nii.gz", "inverse.nii.gz", "warped.nii.gz"}
    with staged_folder(Guard(Path("out"))) as scratch:
        (scratch / "report.json").write_text(json.dumps({"format_version": 1}))
    assert names() == {"notes.txt", "report.json"}


def test_runs_that_race_into_one_folder_each_stay_whole():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    racers = [subprocess.Popen([sys.executable, "-c", RACER, name], **pipes) for name in "xyz"]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.write(b"\n")
        racer.stdin.close()
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    sets = [[path.read_text() for path in each.glob("*.*")] for each in (Path("out"), *Path("out/previous").iterdir())]
    assert sorted(sets) == sorted([f"{name} {run}"] * 3 for name in "xyz" for run in range(15))


@pytest.mark.skipif(sys.platform == "win32", reason="a file there takes its folder's rights")
def test_only_its_owner_can_read_the_identity():
    write_identities({"prior": {"patient_id": "P1"}}, Path("a"))
    assert stat.S_IMODE(Path("a/identity.json").stat().st_mode) == 0o600
