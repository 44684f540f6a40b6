"""Every command that writes, killed or out of disk: nothing half-written looks whole, and nothing earlier is lost."""

import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from CMetaINRLib.cli import main
from CMetaINRLib.io.results import read_report

resource = pytest.importorskip("resource", reason="needs POSIX limits and signals")
COMMANDS = {
    "demo": "demo --output out",
    "simulate": "simulate --image prior.nrrd --output out",
    "estimate": "estimate --prior prior.nrrd --labels labels.nrrd --kspace series.mrd --frame 1 --output out",
    "track": "track --prior prior.nrrd --kspace series.mrd --spoke-range 0 8 --output out",
    **{kind: f"export result --format {kind} --output out" for kind in ("nrrd", "nifti", "itk", "dicom")},
    **{
        f"apply {suffix}": f"apply result --volume ct.nrrd --to onboard --output out/ct.{suffix}"
        for suffix in ("nrrd", "nii.gz", "nii", "mha")
    },
    "apply points": "apply result --points targets.mrk.json --to onboard --output out/points.csv",
    "inspect": "inspect scan.mrd --preview out/preview.png",
    "evaluate": "evaluate --cohort patients --validate-every 4 --spokes 5 --output out",
    "train": "train --steps 1 --meta-steps 0 --batch 1 --output out/ours.safetensors",
}
SIGNAL_AT_RENAME = """
import os, sys
from CMetaINRLib.cli import run
number, renames = int(sys.argv.pop(1)), [int(sys.argv.pop(1))]
def hook(event, arguments):
    if event == "os.rename" and "out" in str(arguments[1]) and ".pyc" not in str(arguments[1]):
        renames[0] -= 1
        if renames[0] == 0:
            os.kill(os.getpid(), number)
sys.addaudithook(hook)
run()
"""


def files() -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


def earlier_output(name: str) -> tuple[list[str], dict[Path, bytes]]:
    """The command, after it has run once."""
    command = COMMANDS[name].split()
    assert main(command) == 0
    if name == "train":  # which never writes over a model
        Path("out/ours.safetensors").rename("out/first.safetensors")
    return command, files()


@contextmanager
def files_of_at_most(size: int):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "track"])
def test_a_full_disk(name, clinic_folder, capsys):
    command, earlier = earlier_output(name)
    largest = max(map(len, earlier.values()))
    for room in (largest // 2, largest - 20):  # some writers do not notice if only their last block fails
        capsys.readouterr()
        with files_of_at_most(room):
            status = main(command)
        assert status == 2
        assert "disk" in capsys.readouterr().err.splitlines()[-1]
        now = files()
        assert now.keys() >= earlier.keys()
        assert set(now.values()) == set(earlier.values())


def test_a_series_keeps_its_frames_if_its_calibration_finds_no_room(clinic_folder, capsys):
    command, earlier = earlier_output("track")
    with files_of_at_most(max(map(len, earlier.values())) - 20):
        assert main(command) == 2
    assert "The first 2 frames are saved in out. Not saved: calibration.safetensors." in capsys.readouterr().err
    assert set(files().values()) >= set(earlier.values())
    assert len(read_report("out")["frames"]) == len([*Path("out/frames").iterdir()]) == 2


@pytest.mark.parametrize(
    ("name", "rename"),
    [
        *((name, 1) for name in ("inspect", "train")),
        *((name, 2) for name in ("demo", "simulate", "apply nrrd", "track", "evaluate", "dicom", "nifti")),
        ("estimate", 3),
        ("estimate", 14),
    ],
)
def test_a_kill(name, rename, clinic_folder):
    command, earlier = earlier_output(name)
    killed = subprocess.run([sys.executable, "-c", SIGNAL_AT_RENAME, str(int(signal.SIGKILL)), str(rename), *command])
    assert killed.returncode == -signal.SIGKILL
    visible = {path: content for path, content in files().items() if ".incomplete-" not in str(path)}
    assert set(visible.values()) >= set(earlier.values())
    for mark in ("report.json", "summary.csv", "README.txt", "ours.safetensors"):
        assert Path("out", mark) not in visible
    assert main(command) == 0


def test_a_request_to_end_clears_up(clinic_folder):
    command = [sys.executable, "-c", SIGNAL_AT_RENAME, str(int(signal.SIGTERM)), "1", *COMMANDS["nrrd"].split()]
    assert subprocess.run(command).returncode == 130
    assert not list(Path("out").glob(".incomplete-*"))
