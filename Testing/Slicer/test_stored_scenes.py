"""Scenes that a release saved open whole, and Slicer applies our NIfTI field as ITK does."""

import numpy as np

from CMetaINRLib import export
from Testing.released.test_stored import STORED
from Testing.Slicer.measuring import by_itk, by_node, farthest, inner_points, itk_transform

POINTS = inner_points(STORED / "prior.nrrd")


def reopen(user, name):
    assert user.scene.ReadFromMRB(str(STORED / name), True)
    user.settle()


def test_a_result(user, tmp_path):
    reopen(user, "result.mrb")
    assert not user.session.stale
    assert user.table("structures")[0][0] == "Liver"
    roles = ("field", "inverse", "warped", "onboard", "jacobian", "disagreement", "support", "labels", "structures")
    assert all(user.outputs[role] and not user.outputs.is_edited(role) for role in roles)
    assert user.export("NRRD", tmp_path).startswith("Wrote 5 files")
    assert b"Name:=REVIEW Liver" in (tmp_path / "labels.seg.nrrd").read_bytes()
    shown = by_node(user.outputs["field"], POINTS)
    assert (
        farthest(by_itk(itk_transform(tmp_path / "displacement.nrrd"), POINTS), shown) < 0.01 < farthest(shown, POINTS)
    )
    user.click("report")
    assert "Liver" in user.application.browser.opened[-1].read_text("utf-8")


def test_a_series(user):
    reopen(user, "series.mrb")
    assert not user.outputs.is_edited("sequence")
    for item in range(4):
        user.outputs["browser"].SetSelectedItemNumber(item)
        assert f"Frame {item}," in user.read("reasons")
        stored = by_itk(itk_transform(STORED / f"series/frames/{item:04d}.nrrd"), POINTS)
        assert np.median(np.linalg.norm(by_node(user.outputs["frame"], POINTS) - stored, axis=1)) < 0.1


def test_slicer_applies_the_nifti_field(user, tmp_path):
    export(STORED / "result", "nifti", tmp_path / "field.nii.gz", reviewed=True)
    node = user.load_transform(tmp_path / "field.nii.gz")
    node.GetTransformFromParent().SetInterpolationModeToLinear()
    assert farthest(by_node(node, POINTS), by_itk(itk_transform(STORED / "result/displacement.nrrd"), POINTS)) < 0.01
