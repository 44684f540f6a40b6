"""Whatever goes wrong ends in a clear line and a clean state."""

import json
import os
import subprocess
import sys

import numpy as np
import psutil
import pytest
import torch

from CMetaINRLib.errors import OUT_OF_MEMORY
from CMetaINRLib.workflows import worker
from Testing.Slicer.measuring import linear_node
from Testing.Slicer.stand_ins.application import ROOT


def start_long_run(user):
    user.pick("preset", "paper")
    user.click("run")
    user.wait_until(lambda: user.find("progress").value() > 5)
    scratch = user.session.runner.worker.scratch
    assert list(scratch.glob("*/prior.nrrd")) and not user.find("run").isEnabled()
    assert os.name == "nt" or scratch.stat().st_mode & 0o077 == 0
    return scratch


def assert_clean(user, scratch):
    assert not list(scratch.rglob("*")) and not user.outputs["field"] and not user.find("cancel").isVisible()


def test_a_disabled_button_says_why(user, case):
    user.settle()
    assert not user.find("run").isEnabled() and user.read("obstacle") == "Choose the prior volume."
    assert (
        not user.find("export").isEnabled() and user.find("export_obstacle").text() == "There is no result to export."
    )
    user.pick("prior", prior := user.load_volume(case / "prior.nrrd"))
    user.settle()
    assert "k-space file" in user.read("obstacle")
    user.type("kspace", case / "kspace.mrd")
    user.type("scan.spoke_range", "0 five")
    user.settle()
    assert user.read("obstacle") == "--spoke-range cannot be '0 five'. Give it as FIRST STOP."
    user.type("scan.spoke_range", "0 5")
    user.settle()
    assert user.read("summary").startswith("5 spokes") and user.find("run").isEnabled()

    far = np.eye(4)
    far[0, 3] = 900
    prior.SetAndObserveTransformNodeID((shift := linear_node("Shift", far)).GetID())
    user.settle()
    assert "does not overlap the prior" in user.read("summary")
    user.pick("initial_transform", shift)
    user.settle()
    assert "already lies under 'Shift'" in user.read("obstacle")
    user.pick("initial_transform", None)
    shift.SetAndObserveTransformNodeID(user.load_transform(case / "true_displacement.nrrd").GetID())
    user.settle()
    assert "'prior' lies under the non-linear transform 'true_displacement'" in user.read("obstacle")
    assert not user.find("run").isEnabled()


def test_bad_files_are_named(ready, case, tmp_path):
    user, cut = ready, tmp_path / "cut.mrd"
    cut.write_bytes((case / "kspace.mrd").read_bytes()[:5000])
    for path, words in (
        (cut, "cut.mrd cannot be read"),
        (case / "prior.nrrd", "not a k-space file"),
        (tmp_path / "no", "not exist"),
    ):
        user.type("kspace", path)
        user.settle()
        assert words in user.read("summary") and not user.find("run").isEnabled()
    user.type("kspace", case / "kspace.mrd")
    user.type("distortion", case / "prior.nrrd")
    user.click("run")
    assert "prior.nrrd is not a displacement field" in user.finish()
    user.type("distortion", "")
    user.session.settings.node("prior").GetImageData().GetPointData().GetScalars().Fill(0)
    user.click("run")
    assert user.finish().startswith("'prior' is blank")
    assert_clean(user, user.session.runner.worker.scratch)


def test_cancelling_and_closing_the_scene_keep_the_worker_warm(ready, monkeypatch):
    monkeypatch.setattr("CMetaINRPanel.process.PATIENCE_MS", 60_000)  # a busy machine must not force the issue
    user, scratch = ready, start_long_run(ready)
    user.click("cancel")
    assert user.finish() == "Cancelled."
    assert_clean(user, scratch)
    assert start_long_run(user) == scratch
    user.scene.Clear(0)
    assert user.finish() == "The scene was closed, so the run was cancelled."
    assert_clean(user, scratch)
    assert user.session.runner.worker.scratch == scratch


def test_a_killed_or_deaf_worker_is_replaced(ready, monkeypatch):
    user, scratch = ready, start_long_run(ready)
    psutil.Process(user.session.runner.worker.process.processId()).kill()
    assert "stopped unexpectedly" in user.finish()
    assert not scratch.exists()

    monkeypatch.setattr("CMetaINRPanel.process.PATIENCE_MS", 50)
    user.click("run")
    deaf = user.session.runner.worker
    user.wait_until(lambda: user.read("status") != "Starting")
    (process := psutil.Process(deaf.process.processId())).suspend()
    user.click("cancel")
    assert user.finish() == "Cancelled."
    user.wait_until(lambda: not process.is_running())
    assert_clean(user, deaf.scratch)
    user.pick("preset", "default")
    user.run()
    assert user.outputs["field"]


def test_the_worker_leaves_nothing_when_slicer_is_gone(tmp_path):
    (scratch := tmp_path / f"{worker.SCRATCH_PREFIX}1").mkdir()
    (scratch / "prior.nrrd").touch()
    command = [sys.executable, "-m", worker.__name__]
    assert (
        subprocess.run([*command, tmp_path], input=b"", cwd=ROOT, capture_output=True).returncode and scratch.exists()
    )
    with subprocess.Popen([*command, scratch], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=ROOT) as process:
        process.stdin.write(json.dumps({"id": 7, "task": "sample", "arguments": {}}).encode() + b"\n")
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["event"] == "failed" and scratch.exists()
    assert not scratch.exists()


@pytest.mark.parametrize("allocate", [np.empty, torch.empty])
def test_running_out_of_memory_is_explained(allocate):
    with pytest.raises((MemoryError, RuntimeError)) as raised:
        allocate(2**58)
    assert worker.explain(raised.value) == OUT_OF_MEMORY
