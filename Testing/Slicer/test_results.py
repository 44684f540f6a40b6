"""From two files to nodes and exports."""

import shutil

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from scipy.spatial.transform import Rotation

from CMetaINRLib.io.contours import read_label_map
from CMetaINRLib.io.images import write_volume
from CMetaINRLib.volume import Volume
from CMetaINRLib.workflows.estimate import estimate_files
from CMetaINRLib.workflows.jobs import EstimateJob
from Testing.Slicer.measuring import (
    applied,
    by_itk,
    by_node,
    farthest,
    inner_points,
    itk_transform,
    landmarks,
    linear_node,
    segments,
)
from Testing.Slicer.rendering import SliceView

EXPORTS = {"NRRD": ".nrrd", "NIfTI": ".nii.gz", "ITK": ".h5"}
SET_UP = np.eye(4)
SET_UP[:3] = np.column_stack([Rotation.from_rotvec([0.1, 0.2, -0.3]).as_matrix(), [30, -20, 45]])


@pytest.fixture(scope="module")
def library(case, tmp_path_factory):
    """The result folder of the same job, without Slicer."""
    folder = tmp_path_factory.mktemp("library")
    files = {"prior": case / "prior.nrrd", "labels": case / "labels.nrrd", "kspace": case / "kspace.mrd"}
    estimate_files(EstimateJob(**files, output=folder, device="cpu"))
    return folder


def result_nodes(user):
    return {
        node.GetID(): node.GetName()
        for node in user.scene.GetNodesByClass("vtkMRMLStorableNode")
        if (node.GetName() or "").startswith("cMeta")
    }


def test_nodes_and_exports_agree_with_itk_also_after_reopening(ready, library, tmp_path):
    user, points = ready, inner_points(library / "warped.nrrd")
    assert "13 spokes per partition, 1 coil, 1 frame" in user.read("summary")
    assert "336 x 270 x 144 mm. 100% of it lies in the prior" in user.read("summary")
    user.pick("device", "CPU")
    user.run()
    expected = by_itk(itk_transform(library / "displacement.nrrd"), points)
    assert farthest(expected, points) > 5
    assert farthest(by_node(user.outputs["field"], points), expected) < 0.01

    volumes, warped = slicer.modules.volumes.logic(), sitk.GetArrayFromImage(sitk.ReadImage(library / "warped.nrrd"))
    moving = volumes.CloneVolume(user.scene, user.session.settings.node("prior"), "Moving")
    moving.SetAndObserveTransformNodeID(user.outputs["field"].GetID())
    resampled = slicer.util.arrayFromVolume(volumes.ResampleVolumeToReferenceVolume(moving, user.outputs["warped"]))
    inside = np.s_[3:-3, 3:-3, 3:-3]  # at the prior's edge, each continues it in its own way
    assert abs(resampled - warped)[inside].mean() < 0.02 * warped[inside].mean()
    assert abs(slicer.util.arrayFromVolume(moving) - warped)[inside].mean() > 0.06 * warped[inside].mean()
    np.testing.assert_allclose(slicer.util.arrayFromVolume(user.outputs["warped"]), warped, atol=0.5)
    lengths = np.linalg.norm(sitk.GetArrayFromImage(sitk.ReadImage(library / "displacement.nrrd")), axis=-1)
    np.testing.assert_allclose(slicer.util.arrayFromVolume(user.outputs["magnitude"]), lengths, atol=0.01)
    drawn, moved = (segments(node) for node in (user.session.settings.node("labels"), user.outputs["labels"]))
    assert [(each.GetName(), each.GetColor()) for each in moved] == [
        (each.GetName(), each.GetColor()) for each in drawn
    ]
    table, verdict, names = user.table("structures"), user.read("verdict"), sorted(result_nodes(user).values())
    assert [row[0] for row in table] == [each.GetName() for each in drawn]
    assert user.outputs["structures"].GetCellText(0, 4) == table[0][4] and float(table[0][4]) < -5  # breathing in

    user.save_and_reopen(tmp_path / "scène.mrb")
    assert (user.table("structures"), user.read("verdict")) == (table, verdict)
    assert sorted(result_nodes(user).values()) == names
    assert user.find("prior").currentText() == "prior" and user.find("device").currentText() == "CPU"
    assert farthest(by_node(user.outputs["field"], points), expected) < 0.01
    assert user.outputs["magnitude"].GetDisplayNode().GetColorNode().GetNumberOfColors() == 256
    user.click("report")
    assert "</html>" in user.application.browser.opened[-1].read_text("utf-8")
    for format, suffix in EXPORTS.items():
        folder = tmp_path / f"à {format}"
        assert "on-board point + vector = prior point" in user.export(format, folder)
        assert farthest(by_itk(itk_transform(folder / f"displacement{suffix}"), points), expected) < 0.01
        back = by_itk(itk_transform(folder / f"inverse{suffix}"), expected)
        assert farthest(back, by_itk(itk_transform(library / "inverse.nrrd"), expected)) < 0.01
    for ours, theirs in (("warped.nrrd", "warped.nrrd"), ("labels.seg.nrrd", "labels.nrrd")):
        assert farthest(inner_points(tmp_path / "à NRRD" / ours), points) < 0.01
        images = [sitk.ReadImage(path) for path in (tmp_path / "à NRRD" / ours, library / theirs)]
        assert np.isclose(*map(sitk.GetArrayFromImage, images), atol=0.5).mean() > 0.9999

    user.scene.Clear(0)
    assert not user.application.browser.opened[-1].exists()


def test_each_view_takes_one_click(ready):
    user = ready
    user.run()
    view = user.scene.GetFirstNodeByClass("vtkMRMLSliceCompositeNode")
    assert view.GetBackgroundVolumeID() == user.outputs["warped"].GetID()
    for name, mode in (("show_arrows", "VIS_MODE_GLYPH"), ("show_grid", "VIS_MODE_GRID")):
        user.click(name)
        display = user.outputs["field"].GetDisplayNode()
        assert display.GetVisibility() and display.GetVisibility2D()
        assert display.GetVisualizationMode() == getattr(display, mode)
    assert user.find("show_grid").isChecked() and not user.find("show_arrows").isChecked()
    user.click("show_grid")
    assert not display.GetVisibility()
    for role in ("magnitude", "jacobian", "disagreement", "onboard", "prior"):
        user.click(f"show_{role}")
        assert view.GetForegroundVolumeID() == (user.outputs[role] or user.session.settings.node(role)).GetID()
    user.type("fade", 80)
    assert view.GetForegroundOpacity() == 0.8
    user.click("show_prior")
    assert not view.GetForegroundVolumeID()
    assert not user.session.stale


def test_running_again_updates_nodes_but_keeps_edited_ones(ready, case, tmp_path):
    user, kspace = ready, shutil.copy(case / "kspace.mrd", tmp_path)
    user.type("kspace", kspace)
    user.run()
    first, count, process = result_nodes(user), user.scene.GetNumberOfNodes(), user.session.runner.worker.process
    user.run()
    assert (result_nodes(user), user.scene.GetNumberOfNodes()) == (first, count)
    assert user.session.runner.worker.process is process

    def is_stale():
        user.settle()
        assert ("stale" in user.outputs["field"].GetName()) == user.read("verdict").startswith("Stale")
        return user.read("verdict").startswith("Stale")

    user.pick("preset", "thorough")
    assert is_stale()
    user.pick("preset", "default")
    assert not is_stale()
    prior, drawn = (user.session.settings.node(name) for name in ("prior", "labels"))
    for step, stale in ((1, True), (-1, False)):
        prior.SetOrigin(np.add(prior.GetOrigin(), step))
        assert is_stale() == stale
    segments(drawn)[0].SetName("<b>Foie</b> & co")
    assert is_stale()

    labels, warped, jacobian, field = (user.outputs[role] for role in ("labels", "warped", "jacobian", "field"))
    tumour = labels.GetSegmentation().GetSegmentIdBySegmentName("Tumour")
    mask = slicer.util.arrayFromSegmentBinaryLabelmap(labels, tumour, warped)
    mask[1, 1, 1] = 1
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask, labels, tumour, warped)
    slicer.util.arrayFromVolume(warped)[0, 0, 0] = 12345
    jacobian.SetName("Mine")
    assert "edited or deleted (warped prior, moved contours)" in user.export("NRRD", tmp_path / "out")
    assert "has changed" in user.application.questions[-1] and not (tmp_path / "out").exists()
    user.run()
    assert not is_stale() and user.outputs["field"] is field
    assert (
        user.table("structures")[0][0] == "<b>Foie</b> & co" and user.find("reasons").textFormat().name == "PlainText"
    )
    for role, node in (("labels", labels), ("warped", warped), ("jacobian", jacobian)):
        assert user.scene.IsNodePresent(node) and user.outputs[role] is not node
    assert slicer.util.arrayFromVolume(warped)[0, 0, 0] == 12345 and "earlier run" in warped.GetName()

    shutil.copy(case / "kspace.mrd", kspace)  # as a scanner that reuses its file would
    user.wait_until(is_stale)


@pytest.mark.parametrize("given_as", ["parent", "initial_transform"])
def test_a_linear_transform_is_honoured_in_nodes_and_exports(user, phantom, case, library, tmp_path, given_as):
    elsewhere = Volume(phantom.prior.array, phantom.grid.moved(np.linalg.inv(SET_UP)))
    write_volume(elsewhere, tmp_path / "elsewhere.nrrd")
    prior, transform = user.load_volume(tmp_path / "elsewhere.nrrd"), linear_node("Set-up", SET_UP)
    user.pick("prior", prior)
    user.type("kspace", case / "kspace.mrd")
    points = inner_points(library / "warped.nrrd")
    shown = by_itk(itk_transform(library / "displacement.nrrd"), points)
    in_file = applied(np.linalg.inv(SET_UP), shown)
    if given_as == "parent":
        prior.SetAndObserveTransformNodeID(transform.GetID())
        user.pick("labels", user.load_segmentation(case / "labels.nrrd"))
    else:
        user.pick("initial_transform", transform)
    user.run()
    user.export("NRRD", tmp_path / "out")
    found, exported = (
        by_node(user.outputs["field"], points),
        by_itk(itk_transform(tmp_path / "out/displacement.nrrd"), points),
    )
    assert farthest(exported, applied(np.linalg.inv(SET_UP), found) if given_as == "parent" else found) < 0.01
    assert np.median(np.linalg.norm(exported - in_file, axis=1)) < 1
    back = by_itk(itk_transform(tmp_path / "out/inverse.nrrd"), exported)
    assert np.median(np.linalg.norm(back - points, axis=1)) < 0.5


def test_a_volume_stands_in_for_kspace(ready, phantom, case, tmp_path):
    user, (image, contours, _) = ready, phantom.moved()
    write_volume(Volume(image.array, image.grid.moved(np.linalg.inv(SET_UP))), tmp_path / "onboard.nrrd")
    onboard = user.load_volume(tmp_path / "onboard.nrrd")
    onboard.SetAndObserveTransformNodeID(linear_node("Couch", SET_UP).GetID())
    user.pick("source", "Volume")
    user.settle()
    assert user.read("obstacle") == "Choose the on-board volume."
    user.pick("onboard_image", onboard)
    user.run()
    assert "simulated" not in user.read("verdict") + " ".join(result_nodes(user).values())
    user.export("NRRD", tmp_path / "out")
    assert farthest(inner_points(tmp_path / "out/warped.nrrd"), inner_points(tmp_path / "onboard.nrrd")) < 0.01
    moved, true = read_label_map(tmp_path / "out/labels.seg.nrrd").layers[0] == 1, contours.layers[0] == 1
    assert 2 * (moved & true).sum() / (moved.sum() + true.sum()) > 0.9
    points = inner_points(case / "onboard.nrrd")
    exported = by_itk(itk_transform(tmp_path / "out/displacement.nrrd"), applied(np.linalg.inv(SET_UP), points))
    assert farthest(exported, by_node(user.outputs["field"], points)) < 0.01

    user.type("spokes", 13)
    user.run()
    assert "simulated" in user.read("verdict") and all("simulated" in name for name in result_nodes(user).values())
    assert "SIMULATED" in user.export("NRRD", tmp_path / "out")


def test_a_failed_check_needs_review_and_a_wrong_prior_is_rejected(ready, phantom, case, tmp_path):
    user = ready
    onboard = phantom.grid.points(np.argwhere(phantom.moved()[1].layers[0] == 1)[[400, 900]])
    in_prior = by_itk(itk_transform(case / "true_displacement.nrrd"), onboard) + np.array([[0, 0, 0], [25, 0, 0]])
    user.pick("prior_landmarks", landmarks("Before", in_prior))
    user.settle()
    assert "in both" in user.read("obstacle")
    user.pick("onboard_landmarks", landmarks("Now", onboard))
    user.pick("check_labels", user.load_segmentation(case / "true_labels.nrrd"))
    user.run()
    checks = user.table("checks")
    assert [row[3] for row in checks[:2]] == ["yes", "no"] and float(checks[1][2]) == pytest.approx(25, abs=3)
    assert checks[2][:2] == ["Liver", "Dice"] and float(checks[2][2]) > 0.9
    assert user.read("verdict").startswith("Needs review") and "TG-132" in user.read("reasons")
    for user.application.answer in (False, True):
        user.export("NRRD", tmp_path / "out")
        assert (tmp_path / "out").exists() == user.application.answer
    assert ["needs review" in each for each in user.application.questions] == [True, True]

    prior = user.session.settings.node("prior")
    slicer.util.updateVolumeFromArray(prior, slicer.util.arrayFromVolume(prior)[..., ::-1].copy())
    user.run()
    assert user.read("verdict").startswith("Rejected") and "No field was applied" in user.read("reasons")
    assert not result_nodes(user) and not user.table("structures") and not user.find("show_arrows").isVisible()
    assert not user.find("export").isEnabled() and "rejected" in user.read("export_obstacle")
    user.click("report")
    assert "rejected" in user.application.browser.opened[-1].read_text("utf-8").lower()


def test_doubted_structures_are_marked_until_the_user_has_checked_them(ready, tmp_path):
    user = ready

    def first_name():
        user.export("NRRD", tmp_path)
        return read_label_map(tmp_path / "labels.seg.nrrd").structures[0].name

    user.run()
    assert first_name() == "REVIEW Liver"
    user.click("reviewed")
    assert first_name() == "Liver"
    user.run()
    assert not user.find("reviewed").isChecked()
    assert first_name() == "REVIEW Liver"


def test_a_slice_view_shows_the_field_and_its_map(ready):
    user, view = ready, SliceView(ready.application, 1, (200, 120))
    user.run()
    user.outputs["labels"].SetDisplayVisibility(False)
    view.aim((0, 0, -10), 300)

    def coloured_share():
        return (np.ptp(np.asarray(view.picture()), axis=-1) > 40).mean()

    assert np.asarray(view.picture()).mean() > 20 and coloured_share() == 0
    for name, least, most in (("show_arrows", 0.005, 0.2), ("show_magnitude", 0.3, 1)):
        user.click(name)
        assert least < coloured_share() < most
        user.click(name)


def test_a_reference_scan_is_used_and_told(ready, case, library):
    user, points = ready, inner_points(library / "warped.nrrd")
    user.type("reference_scan", case / "onboard.nrrd")
    user.run()
    assert "From the prior to the reference scan" in user.read("reasons")
    truth = by_itk(itk_transform(case / "true_displacement.nrrd"), points)
    assert np.linalg.norm(by_node(user.outputs["field"], points) - truth, axis=1).mean() < 2
    user.type("reference_scan", "")
    user.settle()
    assert user.session.stale
