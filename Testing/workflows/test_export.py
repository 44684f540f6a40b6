"""Exports, read back by SimpleITK, pydicom, dciodvfy and plastimatch."""

import json
import subprocess

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from CMetaINRLib.cli import main
from CMetaINRLib.contours import Contours, Structure
from CMetaINRLib.errors import InputError
from CMetaINRLib.identity import Identity
from CMetaINRLib.io.contours import read_contours, read_label_map, write_contours
from CMetaINRLib.io.images import grid_of, read_volume
from CMetaINRLib.workflows.export import export
from CMetaINRLib.workflows.outgoing import Outgoing
from Testing.io.samples import (
    ONBOARD_FRAME,
    PRIOR_FRAME,
    ROTATION,
    SHARED,
    STUDY,
    SavedResult,
    anatomy,
    box,
    needs,
    needs_shared,
    oblique,
    positions,
    save_rtstruct,
    save_series,
    validator_errors,
)

IMAGE = anatomy()
VALUES = sitk.GetArrayFromImage(IMAGE)
SHIFT, STRAIN = np.array([3.0, -5.0, 8.0]), np.array([[0.05, 0.02, 0], [0, -0.04, 0.03], [0.01, 0, 0.06]])
SCAN = Identity("P1", ONBOARD_FRAME)
DOUBTS = {
    "structures": [
        {"name": "Ring", "verdict": "review", "reasons": ["9% of it lies outside the scan."]},
        {"name": "=Rückenmark", "verdict": "rejected", "reasons": ["The field folds."]},
        {"name": "Gone", "verdict": "accepted", "reasons": []},
    ],
    "assumptions": ["The data is conjugated.", "Left out, as empty: Côte\\2. " * 50],
}
DIRECTIONS = {
    "oblique": ROTATION,
    "left-handed": ROTATION * [1, 1, -1],
    "coronal, left-handed": np.array([[1.0, 0, 0], [0, 0, -1], [0, -1, 0]]),
}


def shapes(grid):
    """A ring with an island in its hole, another island, an overlapping block, and a structure that left the scan."""
    layers = np.zeros((2, *grid.shape), np.uint8)
    layers[0, 1:5, 2:16, 3:19], layers[0, 2:4, 5:13, 6:15], layers[0, 2:4, 8:10, 9:12] = 1, 0, 1
    layers[0, 0:2, 18:, 22:], layers[1, 3:6, 10:19, 2:9] = 1, 1
    return Contours(
        layers,
        grid,
        (Structure("Ring", 1, interpreted_type="GTV"), Structure("=Rückenmark", 1, 1), Structure("Gone", 2)),
    )


def saved(tmp_path, direction=ROTATION, prior=None, scan=SCAN, scale=1.0, **report):
    known = SavedResult(oblique(VALUES * scale, direction=direction), SHIFT, STRAIN)
    prior = prior or read_volume(save_series(tmp_path / "prior", IMAGE)).identity
    folder = known.save(tmp_path / "result é", (prior, scan), **report)
    write_contours(shapes(grid_of(known.onboard)), folder / "labels.nrrd")
    return known, folder


def lattice(path):
    """The points and vectors of a registration, by the words of the standard."""
    (grid,) = pydicom.dcmread(path).DeformableRegistrationSequence[0].DeformableRegistrationGridSequence
    across, down = np.reshape(np.array(grid.ImageOrientationPatient, float), (2, 3))
    steps = np.array([across, down, np.cross(across, down)]) * np.array(grid.GridResolution)[:, None]
    indices = np.array([index[::-1] for index in np.ndindex(*grid.GridDimensions[::-1])])
    points = np.array(grid.ImagePositionPatient, float) + indices @ steps
    return points, np.frombuffer(grid.VectorGridData, "<f4").reshape(points.shape)


@pytest.mark.parametrize(("format", "suffix"), [("nrrd", ".nrrd"), ("nifti", ".nii.gz"), ("itk", ".h5")])
@pytest.mark.parametrize("direction", DIRECTIONS)
def test_itk_reads_the_same_motion(tmp_path, format, suffix, direction):
    known, folder = saved(tmp_path, DIRECTIONS[direction])
    exported = export(folder, format, tmp_path / "out")
    export(folder, format, tmp_path / f"alone{suffix}")

    def transform(path):
        if format == "itk":
            return sitk.ReadTransform(path)
        return sitk.DisplacementFieldTransform(sitk.ReadImage(path, sitk.sitkVectorFloat64))

    point = np.array(known.onboard.TransformContinuousIndexToPhysicalPoint((9.3, 14.6, 2.2)))
    for path in (tmp_path / "out" / f"displacement{suffix}", tmp_path / f"alone{suffix}"):
        np.testing.assert_allclose(transform(path).TransformPoint(point), known.to_prior(point), atol=0.01)
    back = transform(tmp_path / "out" / f"inverse{suffix}").TransformPoint(known.to_prior(point))
    np.testing.assert_allclose(back, point, atol=0.01)
    warped = sitk.ReadImage(next((tmp_path / "out").glob("warped.*")))
    np.testing.assert_array_equal(sitk.GetArrayFromImage(warped), VALUES)
    np.testing.assert_allclose(positions(warped), positions(known.onboard), atol=0.01)
    assert sorted(exported.files) == sorted((tmp_path / "out").iterdir())
    assert "on-board point + vector = prior point" in (tmp_path / "out" / "README.txt").read_text()


def test_nifti_keeps_overlapping_structures_and_their_names(tmp_path):
    known, folder = saved(tmp_path)
    export(folder, "nifti", tmp_path / "out")
    assert "'=Rückenmark,labels_layer2.nii.gz,1" in (tmp_path / "out" / "labels.csv").read_text(encoding="utf-8")
    second = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "out" / "labels_layer2.nii.gz"))
    np.testing.assert_array_equal(second, shapes(grid_of(known.onboard)).layers[1])


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_registration_vectors(tmp_path, direction):
    known, folder = saved(tmp_path, DIRECTIONS[direction])
    export(folder, "dicom", tmp_path / "reg.dcm")
    points, vectors = lattice(tmp_path / "reg.dcm")
    indices = np.array([known.onboard.TransformPhysicalPointToContinuousIndex(point) for point in points.tolist()])
    beyond = np.maximum(-indices, indices + 1 - known.onboard.GetSize()).max(1)
    within = beyond < 1e-4
    assert within.sum() > 0.7 * VALUES.size
    np.testing.assert_allclose((points + vectors)[within], known.to_prior(points[within]), atol=0.01)
    assert np.isnan(vectors[beyond > 0.501]).all()


@pytest.mark.parametrize("scale", [1, 1e-3, 1e3])
def test_owner_labels_and_references(tmp_path, scale):
    known, folder = saved(tmp_path, scale=scale, simulated=True)
    files = [file for file in export(folder, "dicom", tmp_path / "out").files if file.suffix == ".dcm"]
    registration, structures, *images = objects = [pydicom.dcmread(file) for file in files]
    for made in objects:
        assert (made.PatientID, made.PatientName, made.StudyInstanceUID) == ("P1", "Müller^Zoë", STUDY)
        assert made.FrameOfReferenceUID == ONBOARD_FRAME
        assert made.SeriesDescription.startswith("SIMULATED, estimated, for research only")
    assert len({made.SOPInstanceUID for made in objects}) == 9
    assert len({made.SeriesInstanceUID for made in objects} - {"1.2.826.0.1.4"}) == 3
    assert registration.DeformableRegistrationSequence[0].SourceFrameOfReferenceUID == PRIOR_FRAME
    assert (structures.ApprovalStatus, images[0].ImageType[0]) == ("UNAPPROVED", "DERIVED")
    assert [item.ROIName for item in structures.StructureSetROISequence] == ["Ring", "=Rückenmark", "Gone"]
    assert [item.RTROIInterpretedType for item in structures.RTROIObservationsSequence] == ["GTV", "", ""]
    on_slice_3 = structures.ROIContourSequence[1].ContourSequence[0].ContourImageSequence[0]
    assert on_slice_3.ReferencedSOPInstanceUID == images[3].SOPInstanceUID
    series = sitk.ReadImage([str(file) for file in files[2:]])
    np.testing.assert_allclose(sitk.GetArrayFromImage(series) / scale, VALUES, atol=0.01)
    np.testing.assert_allclose(positions(series), positions(known.onboard), atol=0.01)


def test_a_known_shift_shows_in_registration_and_contours(tmp_path):
    prior = read_volume(save_series(tmp_path / "prior", IMAGE))
    drawn = [box(IMAGE, z, (5, 12), (6, 15)) for z in (2, 3)]
    contours = read_contours(save_rtstruct(tmp_path / "rs.dcm", {"Target": drawn}), prior)
    motion = ROTATION @ [3 * 1.5, -2 * 2.0, 1 * 4.0]  # of the anatomy: 3 columns, -2 rows and 1 slice
    folder = SavedResult(IMAGE, -motion).save(tmp_path / "result", (prior.identity, SCAN))
    moved = np.roll(contours.layers, (1, -2, 3), (1, 2, 3))
    write_contours(Contours(moved, contours.grid, contours.structures), folder / "labels.nrrd")
    export(folder, "dicom", tmp_path / "out")
    outlines = pydicom.dcmread(tmp_path / "out" / "structures.dcm").ROIContourSequence[0].ContourSequence
    centre = np.concatenate([np.array(part.ContourData, float).reshape(-1, 3) for part in outlines]).mean(0)
    np.testing.assert_allclose(centre - np.mean(drawn, (0, 1)), motion, atol=0.01)
    points, vectors = lattice(tmp_path / "out" / "registration.dcm")
    vector = vectors[np.linalg.norm(points - centre, axis=1).argmin()]
    np.testing.assert_allclose(centre + vector, np.mean(drawn, (0, 1)), atol=0.01)


@needs("dciodvfy")
@pytest.mark.parametrize("scale", [1, 1e-3])
def test_dciodvfy_finds_no_error(tmp_path, scale):
    export(saved(tmp_path, scale=scale, simulated=True, **DOUBTS)[1], "dicom", tmp_path / "out")
    assert validator_errors(tmp_path / "out") == set()


@needs_shared
@needs("dciodvfy")
@pytest.mark.parametrize("name", ["sts002_mr", "sunnybrook_cine_2phases", "enhanced_mr"])
def test_dciodvfy_with_real_priors(tmp_path, name):
    prior = read_volume(SHARED / "dicom" / name, 1).identity
    notes = export(saved(tmp_path, prior=prior)[1], "dicom", tmp_path / "out").notes
    errors = validator_errors(tmp_path / "out")
    if name.startswith("sunnybrook"):  # its own UIDs are invalid, and changing them would cut the link to it
        assert "The prior's Study Instance UID is not valid DICOM; it is kept." in notes
        errors = {line for line in errors if "<2.16.124.113543." not in line and "contains invalid data" not in line}
    assert errors == set()


@needs("plastimatch")
@pytest.mark.parametrize("rule", [[], ["--xor-contours"]])
@pytest.mark.parametrize("direction", [np.eye(3), ROTATION], ids=["axial", "oblique"])
def test_plastimatch_fills_the_same_voxels(tmp_path, direction, rule):
    known, folder = saved(tmp_path, direction)
    export(folder, "dicom", tmp_path / "out")
    sitk.WriteImage(known.onboard, tmp_path / "fixed.mha")
    command = [
        "plastimatch",
        "convert",
        "--input",
        "out/structures.dcm",
        "--fixed",
        "fixed.mha",
        "--output-prefix",
        "m",
    ]
    subprocess.run([*command, *rule], cwd=tmp_path, check=True, capture_output=True)
    theirs = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "m" / "Ring.mha")) > 0
    ours = shapes(grid_of(known.onboard)).layers[0] == 1
    assert 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()) >= 0.98


def test_the_onboard_frame_of_reference_is_never_invented(tmp_path):
    _, folder = saved(tmp_path, scan=Identity())
    with pytest.raises(InputError, match="--onboard-reference DICOM_DIR"):
        export(folder, "dicom", tmp_path / "out")
    with pytest.raises(InputError, match="another patient"):
        export(folder, "dicom", tmp_path / "out", save_series(tmp_path / "other", IMAGE, PatientID="P2"))
    assert not (tmp_path / "out").exists()
    export(folder, "dicom", tmp_path / "out", save_series(tmp_path / "today", IMAGE, FrameOfReferenceUID="1.2.7"))
    assert pydicom.dcmread(tmp_path / "out" / "registration.dcm").FrameOfReferenceUID == "1.2.7"
    with pytest.raises(InputError, match="another frame of reference"):
        export(saved(tmp_path)[1], "dicom", tmp_path / "out", tmp_path / "today")


def test_dicom_needs_a_dicom_prior_and_a_placed_scan(tmp_path):
    with pytest.raises(InputError, match="came from DICOM"):
        export(saved(tmp_path, prior=Identity("P1"))[1], "dicom", tmp_path / "out")
    with pytest.raises(InputError, match="true position"):
        export(saved(tmp_path, positioned=False)[1], "dicom", tmp_path / "out")


@pytest.mark.parametrize(
    ("verdict", "reviewed", "status"),
    [("accepted", [], 0), ("review", [], 2), ("review", ["--reviewed"], 0), ("rejected", ["--reviewed"], 2)],
)
def test_the_verdict_guards_the_command(tmp_path, capsys, verdict, reviewed, status):
    _, folder = saved(tmp_path, verdict=verdict)
    assert main(["export", str(folder), "--format", "itk", "--output", str(tmp_path / "out"), *reviewed]) == status
    assert (tmp_path / "out").exists() == (status == 0)
    assert len(capsys.readouterr().err.splitlines()) == (status == 2)


@pytest.mark.parametrize(("format", "contours"), [("dicom", "structures.dcm"), ("nifti", "labels.nii.gz")])
def test_nothing_is_lost_left_stale_or_half_written(tmp_path, monkeypatch, format, contours):
    _, folder = saved(tmp_path)
    out = tmp_path / "out"
    first = {file.relative_to(out): file.read_bytes() for file in export(folder, format, out).files}
    with monkeypatch.context() as patch:
        patch.setattr(Outgoing, "marked", property(lambda self: json.loads("interrupted")))
        with pytest.raises(json.JSONDecodeError):
            export(folder, format, out)
    assert {file.relative_to(out): file.read_bytes() for file in out.rglob("*.*")} == first
    (folder / "labels.nrrd").unlink()
    export(folder, format, out)
    (archive,) = (out / "previous").iterdir()
    assert {name: (archive / name).read_bytes() for name in first} == first
    assert not (out / contours).exists()
    with pytest.raises(InputError, match="replace part of the result"):
        export(folder, "nrrd", folder)


def exported_names(folder, format):
    if format == "dicom":
        return [item.ROIName for item in pydicom.dcmread(folder / "structures.dcm").StructureSetROISequence]
    if format == "nifti":
        return [line.split(",")[0] for line in (folder / "labels.csv").read_text(encoding="utf-8").splitlines()[1:]]
    return [structure.name for structure in read_label_map(folder / "labels.seg.nrrd").structures]


@pytest.mark.parametrize("format", ["dicom", "nifti", "nrrd"])
@pytest.mark.parametrize("reviewed", [False, True])
def test_a_doubted_structure_is_marked_and_a_rejected_one_stays(tmp_path, capsys, format, reviewed):
    folder, out = saved(tmp_path, **DOUBTS)[1], tmp_path / "out"
    assert main(["export", str(folder), "--format", format, "--output", str(out), *["--reviewed"] * reviewed]) == 0
    assert exported_names(out, format) == ["Ring" if reviewed else "REVIEW Ring", "Gone"]
    for text in (capsys.readouterr().out, (out / "README.txt").read_text(encoding="utf-8")):
        assert ("Ring needs review" in text) != reviewed
        assert "9% of it lies outside" in text
        assert "=Rückenmark was rejected, and is not exported" in text
        assert "Assumed: The data is conjugated." in text
        assert ("SlicerRT" in text and "Load displacement.nrrd" in text) == (format == "dicom")
    if format == "nifti":
        assert not sitk.GetArrayFromImage(sitk.ReadImage(out / "labels_layer2.nii.gz")).any()


@pytest.mark.parametrize(
    ("format", "name"), [("dicom", "a.DCM"), ("nifti", "a.NII"), ("nrrd", "a.NRRD"), ("itk", "a.H5")]
)
def test_a_file_by_itself_carries_the_assumptions(tmp_path, format, name):
    export(saved(tmp_path, positioned=format == "dicom", **DOUBTS)[1], format, tmp_path / name)
    content = (tmp_path / name).read_bytes()
    assert b"The data is conjugated." in content
    assert (b"ASSUMED POSITION" in content) == (format != "dicom")


def test_long_and_repeated_names_stay_apart(tmp_path):
    known, folder = saved(tmp_path)
    write_contours(shapes(grid_of(known.onboard)).named(["é" * 40 + "a", "é" * 40 + "b", "x"]), folder / "labels.nrrd")
    export(folder, "dicom", tmp_path / "out")
    assert exported_names(tmp_path / "out", "dicom") == ["é" * 28 + " (1)", "é" * 28 + " (2)", "x"]


@pytest.mark.parametrize("slices", [14, 8], ids=["whole", "cut"])
def test_contours_are_drawn_on_the_onboard_series(tmp_path, slices):
    known, folder = saved(tmp_path)
    origin = known.onboard.TransformContinuousIndexToPhysicalPoint((-0.25, 0, -0.25))
    today = oblique(np.indices((slices, 21, 54))[0], (0.75, 2.0, 2.0), origin=origin)
    owner = {"FrameOfReferenceUID": ONBOARD_FRAME, "StudyInstanceUID": "1.2.8", "SeriesInstanceUID": "1.2.8.1"}
    session = save_series(tmp_path / "today", today, **owner, SeriesNumber=2)
    save_series(session, IMAGE[:, :, :1], "survey", **owner | {"SeriesInstanceUID": "1.2.8.2"}, SeriesNumber=1)
    for choice, note in ((None, "Choose one with --onboard-series"), (1, "Most contours lie outside")):
        notes = " ".join(export(folder, "dicom", tmp_path / "out", session, onboard_series=choice).notes)
        assert note in notes
        assert "drawn on warped/" in notes
    export(folder, "dicom", tmp_path / "out", session, reviewed=True, onboard_series=2)
    made = pydicom.dcmread(tmp_path / "out" / "structures.dcm")
    (study,) = made.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence
    assert (made.StudyInstanceUID, study.RTReferencedSeriesSequence[0].SeriesInstanceUID) == ("1.2.8", "1.2.8.1")
    images = {each.SOPInstanceUID: each for each in map(pydicom.dcmread, session.iterdir())}
    for outline in made.ROIContourSequence[0].ContourSequence:
        position = images[outline.ContourImageSequence[0].ReferencedSOPInstanceUID].ImagePositionPatient
        np.testing.assert_allclose((np.reshape(outline.ContourData, (-1, 3)) - position) @ ROTATION[:, 2], 0, atol=1e-3)
    ring = read_contours(tmp_path / "out" / "structures.dcm", read_volume(session, 2))
    wanted = shapes(grid_of(known.onboard)).layers[0].repeat(2, 0).repeat(2, 2)[:slices] == 1
    assert (ring.mask(ring.structures[0]) != wanted).sum() < 0.02 * wanted.sum()
    assert ring.structures[0].name == ("Ring" if slices == 14 else "REVIEW Ring")


def test_an_onboard_image_from_dicom_is_drawn_on(tmp_path):
    scan = read_volume(save_series(tmp_path / "today", IMAGE, SeriesInstanceUID="1.2.8.1")).identity
    assert (
        "structures.dcm is drawn on the on-board series."
        in export(saved(tmp_path, scan=scan)[1], "dicom", tmp_path / "out").notes
    )
    assert b"1.2.8.1" in (tmp_path / "out" / "structures.dcm").read_bytes()


@needs("plastimatch")
@pytest.mark.parametrize("direction", DIRECTIONS)
def test_plastimatch_applies_the_nifti_field(tmp_path, direction):
    known, folder = saved(tmp_path, DIRECTIONS[direction])
    export(folder, "nifti", tmp_path / "out")
    geometry, slope = ((5.0, 6.0, 7.0), np.eye(3), (-90.0, -90.0, -90.0)), [1.0, 2.0, -3.0]
    ramp = positions(oblique(np.zeros((31, 33, 35)), *geometry)) @ slope
    sitk.WriteImage(oblique(ramp.astype("f4"), *geometry), tmp_path / "ramp.mha")
    command = "plastimatch warp --input ramp.mha --xf out/displacement.nii.gz --output-img moved.mha --algorithm itk"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    moved = sitk.ReadImage(tmp_path / "moved.mha")
    np.testing.assert_allclose(
        sitk.GetArrayFromImage(moved), known.to_prior(positions(known.onboard)) @ slope, atol=0.05
    )
