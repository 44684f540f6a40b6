"""A DICOM prior keeps its identity, whether the panel or Slicer loaded it."""

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from Testing.io.samples import PRIOR_FRAME, STUDY, box, save_rtstruct, save_series
from Testing.Slicer.cases import IDENTITY


@pytest.fixture
def image(case):
    return sitk.Clamp(sitk.ReadImage(case / "prior.nrrd"), lowerBound=0)


def assert_exports_dicom(user, folder):
    assert user.export("DICOM", folder).startswith("Wrote")
    registration = pydicom.dcmread(folder / "registration.dcm")
    assert (registration.PatientName, registration.StudyInstanceUID) == ("Müller^Zoë", STUDY)
    assert registration.FrameOfReferenceUID == IDENTITY.frame_of_reference
    assert PRIOR_FRAME in [each.SourceFrameOfReferenceUID for each in registration.DeformableRegistrationSequence]


def test_a_series_and_rtstruct_loaded_by_the_panel(user, case, image, tmp_path):
    folder = save_series(tmp_path / "IRM é", image[:, :, :3], "scout", SeriesNumber=1, SeriesInstanceUID="1.2.3")
    save_series(folder, image, SeriesNumber=2, SeriesDescription="<i>T1</i>")
    outlines = {"Côte; 50%": [box(image, z, (25, 35), (20, 30)) for z in range(7, 11)], "Blank": []}
    user.type("prior_file", folder)
    user.type("labels_file", save_rtstruct(tmp_path / "structures.dcm", outlines, types=["GTV"]))
    user.click("load")
    assert "Choose a series" in user.finish()
    user.pick("series", "series 2 '<i>T1</i>'")
    user.click("load")
    assert user.finish() == "The contours: left out, as empty: Blank."
    user.type("kspace", case / "kspace.mrd")
    user.save_and_reopen(tmp_path / "before.mrb")
    user.run()
    user.save_and_reopen(tmp_path / "after.mrb")
    assert not user.session.stale
    assert_exports_dicom(user, tmp_path / "out")
    exported = pydicom.dcmread(tmp_path / "out/structures.dcm")
    assert exported.StructureSetROISequence[0].ROIName == "Côte; 50%"
    assert exported.RTROIObservationsSequence[0].RTROIInterpretedType == "GTV"


def test_a_series_loaded_by_slicer(ready, image, tmp_path):
    user, prior = ready, ready.session.settings.node("prior")

    def came_from(folder):
        user.application.dicom_files = {pydicom.dcmread(path).SOPInstanceUID: path for path in folder.iterdir()}
        prior.SetAttribute("DICOM.instanceUIDs", " ".join(user.application.dicom_files))

    came_from(save_series(tmp_path / "other", image, PatientID="P2"))
    user.click("run")
    assert "different patient IDs" in user.finish() and not user.outputs["field"]
    came_from(save_series(tmp_path / "same", image))
    user.run()
    assert_exports_dicom(user, tmp_path / "out")

    prior.SetOrigin(np.add(prior.GetOrigin(), 2))  # as hardening a transform does: it has left its frame of reference
    user.run()
    assert user.export("DICOM", tmp_path / "moved").startswith("DICOM export needs a prior that came from DICOM")
