"""What a release stored opens whole. Folder 1 is what `make.py` wrote at commit 2ea525b, with that commit's model."""

import json
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from CMetaINRLib import Tracker, estimate, export, read_contours, read_field, read_scan, read_volume
from CMetaINRLib.io.calibration import read_calibration
from CMetaINRLib.workflows.apply import apply_to_volume
from CMetaINRLib.workflows.inspect import inspect_file

STORED = Path(__file__).parent / "1"
REPORT, SERIES = (json.loads((STORED / name / "report.json").read_bytes()) for name in ("result", "series"))


def values(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


@pytest.mark.parametrize("path", sorted(STORED.glob("result/*.nrrd")), ids=lambda path: path.stem)
def test_each_image_of_a_result(path):
    ours = read_field(path).vectors if path.stem in ("displacement", "inverse") else read_volume(path, None, True).array
    np.testing.assert_array_equal(ours, values(path))


def test_a_result_is_exported_and_applied(tmp_path):
    assert inspect_file(STORED / "result")["reasons"] == REPORT["reasons"]
    export(STORED / "result", "nifti", tmp_path, reviewed=True)
    for name in ("displacement", "inverse", "warped", "labels"):
        np.testing.assert_array_equal(values(tmp_path / f"{name}.nii.gz"), values(STORED / f"result/{name}.nrrd"))
    export(STORED / "result", "dicom", tmp_path, reviewed=True)
    structures = pydicom.dcmread(tmp_path / "structures.dcm")
    assert structures.PatientName == "Müller^Zoë"
    assert [each.ROIName for each in structures.StructureSetROISequence] == [
        each["name"] for each in REPORT["structures"]
    ]
    apply_to_volume(STORED / "result", STORED / "prior.nrrd", "onboard", tmp_path / "moved.nrrd", reviewed=True)
    assert np.median(abs(values(tmp_path / "moved.nrrd") - values(STORED / "result/warped.nrrd"))) < 1


def test_a_series_and_its_calibration():
    assert inspect_file(STORED / "series")["reasons"] == SERIES["reasons"]
    for path in (STORED / "series/frames" / f"{frame['index']:04d}.nrrd" for frame in SERIES["frames"]):
        np.testing.assert_array_equal(read_field(path).vectors, values(path))
    prior, scan = read_volume(STORED / "prior.nrrd"), read_scan(STORED / "series.mrd")
    contours, calibration = read_contours(STORED / "labels.nrrd", prior), read_calibration(STORED / "series")
    (frame,) = Tracker(prior, contours, calibration=calibration).add(scan.select(scan.frames == 3))
    assert frame.verdict == SERIES["frames"][3]["verdict"]
    np.testing.assert_allclose(frame.shifts_mm["Liver"], SERIES["frames"][3]["shifts_mm"]["Liver"], atol=1)


def test_a_model():
    prior, scan = read_volume(STORED / "prior.nrrd"), read_scan(STORED / "kspace.mrd")
    result = estimate(prior, scan, read_contours(STORED / "labels.nrrd", prior), model=STORED / "model.safetensors")
    assert result.provenance["model"]["licence"] == "Apache-2.0"
    np.testing.assert_allclose(result.structures[0].shift_mm, REPORT["structures"][0]["shift_mm"], atol=1.5)
