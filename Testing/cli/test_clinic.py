"""A physicist's day: DICOM and multi-coil k-space in, then review, export and tracking."""

import json

import numpy as np
import pydicom
import pytest

from CMetaINRLib import read_field
from CMetaINRLib.cli import main
from Testing.support import torso


def inspected(path, capsys):
    capsys.readouterr()
    assert main(["inspect", path, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_result_from_dicom_is_right_and_goes_back_as_dicom(clinic_folder, capsys):
    field = read_field("result/displacement.nrrd")
    assert torso().error(field) < 1.3
    assert inspected("result", capsys)["verdict"] == "accepted"
    longest = np.linalg.norm(field.vectors, axis=-1).max()
    assert inspected("result/displacement.nrrd", capsys)["longest_mm"] == pytest.approx(longest)
    assert main(["export", "result", "--format", "dicom", "--output", "plan"]) == 0
    moved = pydicom.dcmread("plan/structures.dcm")
    assert moved.PatientName == "Müller^Zoë"
    names = [each.ROIName for each in moved.StructureSetROISequence]
    assert [name.removeprefix("REVIEW ") for name in names] == [each.name for each in torso().contours.structures]
    assert (names[0], names[-1]) == ("REVIEW Liver", "Tumour")  # the slab cuts the liver short


def test_a_series_is_not_mistaken_for_a_result(clinic_folder, capsys):
    assert main(["track", "--prior", "prior", "--kspace", "series.mrd", "--frame", "0", "--output", "series"]) == 0
    assert main(["export", "series", "--format", "itk", "--reviewed", "--output", "out"]) == 2
    assert "estimate --frame" in capsys.readouterr().err
