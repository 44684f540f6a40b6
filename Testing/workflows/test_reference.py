"""Estimates by way of a reference scan, in another pose and appearance than the prior."""

import json
from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np
import pytest
import SimpleITK as sitk

from CMetaINRLib import (
    Field,
    Identity,
    InputError,
    Verdict,
    Volume,
    estimate,
    prepare_reference,
    read_field,
    read_reference,
    simulate,
)
from CMetaINRLib.cli import main
from CMetaINRLib.io.images import write_volume
from CMetaINRLib.io.mrd import write_mrd
from CMetaINRLib.pipelines import reference as pipeline
from Testing.support import TORSO_GRID, cropped, fat_suppressed, itk_warp, torso, with_phase


def look(image: Volume) -> Volume:
    return with_phase(fat_suppressed(image))


@cache
def earlier() -> Volume:
    """The anatomy 5 mm from the prior's, and partly breathed in."""
    phantom = torso().phantom
    return phantom.moved(0.3 * phantom.breath + phantom.breath.new_tensor([4, -3, 0])[:, None, None, None])[0]


@cache
def scan():
    return simulate(look(torso().onboard), coils=4)


@cache
def reference():
    return prepare_reference(torso().prior, simulate(look(earlier()), 150, coils=4))


def test_the_composed_field_leads_to_the_prior():
    case = torso()
    result = estimate(case.prior, scan(), case.contours, reference=reference())
    assert case.error(result.field) < 1.4
    assert result.verdict != Verdict.REJECTED
    assert np.mean(abs(result.warped.array - itk_warp(case.prior, result.field)) > 0.1) < 1e-4
    assert (result.contours.layers != case.true_contours.layers)[:, 3:-3].mean() < 0.015
    assert result.differences[0].startswith("From the prior to the reference scan: contrast")


def test_a_distorted_raw_reference_is_taken_to_true_coordinates():
    points = TORSO_GRID.all_points()
    distortion = Field((0.04 * points * [1, 1, 0]).astype("f4"), TORSO_GRID)
    raw = Volume(itk_warp(torso().prior, distortion, sitk.sitkBSpline) * 1.04**2, TORSO_GRID)
    found = prepare_reference(torso().prior, simulate(raw, 150), distortion=distortion)
    inner = np.linalg.norm(found.field.grid.all_points()[..., :2], axis=-1) < 100
    assert np.linalg.norm(found.field.vectors[inner], axis=1).mean() < 0.6  # the distortion is 2.7 mm there


def test_a_reference_of_another_patient_rejects_what_rests_on_it():
    other = torso(6)
    result = estimate(torso().prior, other.scan, reference=prepare_reference(torso().prior, other.prior))
    assert result.verdict == Verdict.REJECTED
    assert result.reasons[0].startswith("In the reference scan")


def test_a_structure_that_the_reference_does_not_show_is_doubted():
    case = torso()
    narrow = prepare_reference(case.prior, cropped(case.prior, (0, 0, 40)))
    spleen = estimate(case.prior, case.scan, case.contours, reference=narrow).structures[1]
    assert "outside" in " ".join(spleen.reasons)


def test_references_that_cannot_serve_are_refused():
    prior = torso().prior
    with pytest.raises(InputError, match="too undersampled for a reference"):
        prepare_reference(prior, scan())
    with pytest.raises(InputError, match="reference scan have different patient IDs"):
        prepare_reference(replace(prior, identity=Identity("A")), replace(earlier(), identity=Identity("B")))
    for other in (torso(6).prior, replace(prior, grid=replace(TORSO_GRID, origin=TORSO_GRID.origin + 3))):
        with pytest.raises(InputError, match="another prior"):
            estimate(other, scan(), reference=reference())


def test_the_work_is_done_once_for_many_scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_volume(torso().prior, "prior.nrrd")
    write_mrd(scan(), "scan.mrd")
    write_mrd(simulate(look(earlier()), 150, coils=4), "reference.mrd")
    command = ["estimate", "--prior=prior.nrrd", "--kspace=scan.mrd"]
    with mock.patch.object(pipeline, "prepare_reference", wraps=prepare_reference) as preparing:
        for output, given in {"a": "reference.mrd", "b": "reference.mrd", "c": "a/reference.safetensors"}.items():
            assert main([*command, f"--reference-scan={given}", f"--output={output}"]) == 0
    assert preparing.call_count == 1
    first, *later = (read_field(f"{output}/displacement.nrrd") for output in "abc")
    assert torso().error(first) < 1.4
    assert all(np.array_equal(first.vectors, each.vectors) for each in later)
    assert "reference_scan" in json.loads((tmp_path / "c/report.json").read_bytes())["provenance"]["sha256"]
    assert main([*command, "--reference-spoke-range", "0", "99", "--output=d"]) == 2
    (tmp_path / "cut.safetensors").write_bytes((tmp_path / "a/reference.safetensors").read_bytes()[:-100])
    with pytest.raises(InputError, match="is not a reference"):
        read_reference("cut.safetensors")
