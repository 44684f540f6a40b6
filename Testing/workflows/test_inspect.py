"""`inspect`, and priors that are given as k-space."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from CMetaINRLib.cli import main
from CMetaINRLib.errors import InputError
from CMetaINRLib.grid import Grid
from CMetaINRLib.io.kspace import ScanOptions
from CMetaINRLib.workflows.inputs import read_prior
from CMetaINRLib.workflows.inspect import inspect_file
from Testing.io.samples import (
    CENTRE,
    ROTATION,
    SHARED,
    SOURCES,
    acquisitions,
    anatomy,
    box,
    needs_shared,
    save_mrd,
    save_rtstruct,
    save_series,
    stars,
)


def scan_file(path, spokes, per_frame=1000):
    k = stars(spokes)
    lines = acquisitions(k, k[..., :2])
    for line in lines:
        line.idx.repetition = line.idx.kspace_encode_step_1 // per_frame
    return save_mrd(path, lines, extra="<subjectInformation><patientID>SECRET</patientID></subjectInformation>")


def test_summary_of_a_series(tmp_path):
    half = Grid.around((5, 18, 18), (5, 2, 2), CENTRE + 18 * ROTATION[:, 0], ROTATION.T[::-1])
    summary = inspect_file(scan_file(tmp_path / "a.mrd", 6, per_frame=3), prior=half)
    expected = {"spokes": 3, "partitions": 5, "coils": 2, "frames": 2, "field_of_view_mm": [36, 36, 25], "overlap": 0.5}
    assert {key: summary[key] for key in expected} == expected
    assert "SECRET" not in json.dumps(summary)


def test_the_command(tmp_path, capsys):
    path = str(scan_file(tmp_path / "a.mrd", 34))
    assert main(["inspect", path, "--preview", str(tmp_path / "a.png")]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "Matrix: 18 x 18 x 5" in printed
    assert "unit is taken to be cycles-per-voxel" in printed
    middle = np.array(Image.open(tmp_path / "a.png"))[:, :512]  # only the third source lies in the middle slice
    np.testing.assert_allclose(np.argwhere(middle == middle.max()).mean(0) * 18 / 512 - 0.5, [9 + 5, 9 + 1], atol=0.5)
    assert main(["inspect", path, "--spoke-range", "0", "99"]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_images_and_contours(tmp_path):
    image = anatomy()
    save_series(tmp_path, image, "a", TriggerTime=0)
    save_series(tmp_path, image, "b", TriggerTime=300)
    assert len(inspect_file(tmp_path)["volumes"]) == 2
    assert inspect_file(tmp_path, series=2)["matrix"] == [27, 21, 7]
    rtstruct = save_rtstruct(tmp_path / "rs.dcm", {"Liver": [box(image, 1, (1, 5), (1, 5))]})
    assert inspect_file(rtstruct) == {"kind": "contours", "structures": ["Liver"]}
    sitk.WriteImage(image, tmp_path / "a.nrrd")
    assert inspect_file(tmp_path / "a.nrrd")["voxel_mm"] == pytest.approx([1.5, 2, 4])


def test_a_full_scan_makes_a_prior_and_a_sparse_one_does_not(tmp_path):
    prior = read_prior(scan_file(tmp_path / "a.mrd", 34))
    brightest = prior.grid.points(
        np.transpose(np.unravel_index(np.argsort(-abs(prior.array), None)[:2], prior.grid.shape))
    )
    np.testing.assert_allclose(brightest, SOURCES[[0, 2]], atol=0.01)
    assert prior.identity.patient_id == "SECRET"
    with pytest.raises(InputError, match="too undersampled"):
        read_prior(tmp_path / "a.mrd", options=ScanOptions(spoke_range=(0, 5)))
    with pytest.raises(InputError, match="--series"):
        read_prior(scan_file(tmp_path / "b.mrd", 68, per_frame=34))


@needs_shared
def test_real_scans():
    heart = inspect_file(SHARED / "kspace" / "heart_25spokes" / "radial_cardiac_25_projections.mat")
    assert (heart["spokes"], heart["coils"], heart["samples"]) == (25, 12, 256)
    options = ScanOptions(scheme="golden-angle", first_angle=90, matrix=(384, 384, 1), field_of_view=(384, 384, 5))
    abdomen = read_prior(SHARED / "kspace" / "abdomen_golden_angle" / "radial_data.mat", options=options).array[0]
    liver, air = abdomen[100:160, 125:155], abdomen[150:230, 30:60]
    assert liver.mean() > 4 * air.mean()
    with pytest.raises(InputError, match="too undersampled"):
        read_prior(SHARED / "kspace" / "ismrmrd" / "sirf_grappa2_1rep.h5")
