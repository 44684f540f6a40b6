"""Sample files, made with other people's writers and with sums that can be checked by eye."""

import json
import shutil
import subprocess
from dataclasses import asdict, dataclass, field
from pathlib import Path

import h5py
import ismrmrd
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from scipy.spatial.transform import Rotation

SHARED = Path(__file__).resolve().parents[3] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data is not here")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


# Everything here is in a scanner's order: x, y, z.
ROTATION = Rotation.from_rotvec([0.3, -0.2, 0.4]).as_matrix()  # the columns are the axes
MATRIX, VOXEL, CENTRE = np.array([18, 18, 5]), np.array([2.0, 2.0, 5.0]), np.array([12.0, -30.0, 41.0])
SOURCES = CENTRE + np.array([[6, -4, 5], [-8, 2, -5], [2, 10, 0]]) @ ROTATION.T
STRENGTHS = np.array([[1, 0.6, 0.3], [0.2j, 0.5, 0.9 - 0.3j]])  # (coils, sources)
GOLDEN = np.radians(111.246117975)
PRIOR_FRAME, ONBOARD_FRAME, STUDY = "1.2.826.0.1.1", "1.2.826.0.1.2", "1.2.826.0.1.3"


def signal(cycles_per_mm, axes=ROTATION.T):
    """(coils, ...) samples of the point sources at (..., 3) frequencies along the rows of `axes`."""
    waves = np.exp(-2j * np.pi * (cycles_per_mm @ axes) @ (SOURCES - CENTRE).T)
    return np.einsum("cp,...p->c...", STRENGTHS, waves).astype(np.complex64)


def assert_sees_sources(scan):
    """Data, trajectory and geometry agree on where the sources lie in the patient."""
    waves = np.exp(-2j * np.pi * (scan.trajectory @ scan.grid.axes) @ (SOURCES - scan.grid.centre).T)
    np.testing.assert_allclose(scan.data, np.einsum("cp,rsp->crs", STRENGTHS[: len(scan.data)], waves), atol=2e-3)


def stars(spokes=7, samples=36, centre=18, partitions=range(-2, 3), first=0.0, step=GOLDEN):
    """(spokes, partitions, samples, 3) cycles per voxel, twice oversampled."""
    angles, radii = first + step * np.arange(spokes), (np.arange(samples) - centre) / 36
    k = np.zeros((spokes, len(partitions), samples, 3))
    k[..., 0], k[..., 1] = (np.outer(wave(angles), radii)[:, None] for wave in (np.cos, np.sin))
    k[..., 2] = np.array(partitions)[:, None] / MATRIX[2]
    return k


def koosh(spokes=40):
    """(spokes, 1, samples, 3) cycles per voxel, by the golden means."""
    z, angle = np.arange(spokes) * 0.465571231876768 % 1, 2 * np.pi * (np.arange(spokes) * 0.682327803828019 % 1)
    directions = np.stack([np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z], -1)
    return directions[:, None, None] * ((np.arange(36) - 18) / 36)[:, None]


def acquisitions(k, stored=None, axes=ROTATION.T, centre=18):
    """The readouts at `k`, as `stars` gives it. `stored` is the trajectory as the file is to hold it."""
    lines = []
    for spoke, partition in np.ndindex(k.shape[:2]):
        trajectory = None if stored is None else stored[spoke, partition].astype("f4")
        line = ismrmrd.Acquisition.from_array(signal(k[spoke, partition] / VOXEL, axes), trajectory)
        line.idx.kspace_encode_step_1, line.idx.kspace_encode_step_2 = spoke, partition
        line.scan_counter, line.center_sample, line.sample_time_us, line.position[:] = len(lines), centre, 2, CENTRE
        line.read_dir[:], line.phase_dir[:], line.slice_dir[:] = axes
        lines.append(line)
    return lines


def mrd_xml(
    encoded=(36, 18, 5), recon=MATRIX, voxel=VOXEL, centre_partition=2, extra="", trajectory="radial", last_partition=""
):
    def space(matrix):
        sizes = ("".join(f"<{a}>{v}</{a}>" for a, v in zip("xyz", p, strict=True)) for p in (matrix, matrix * voxel))
        return "<matrixSize>{}</matrixSize><fieldOfView_mm>{}</fieldOfView_mm>".format(*sizes)

    return (
        f'<ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD">{extra}<encoding>'
        f"<encodedSpace>{space(np.array(encoded))}</encodedSpace><reconSpace>{space(np.array(recon))}</reconSpace>"
        f"<encodingLimits><kspace_encoding_step_2><maximum>{last_partition}</maximum>"
        f"<center>{centre_partition}</center></kspace_encoding_step_2>"
        f"</encodingLimits><trajectory>{trajectory}</trajectory></encoding></ismrmrdHeader>"
    )


def save_mrd(path, lines, group="dataset", **header):
    with ismrmrd.File(str(path), "w") as file:
        file[group].acquisitions = lines
    with h5py.File(path, "r+") as file:
        file[group].create_dataset("xml", data=[mrd_xml(**header).encode()], dtype=h5py.string_dtype("ascii"))
    return path


def oblique(array, spacing=(1.5, 2.0, 4.0), direction=ROTATION, origin=(-20.0, 7.0, 31.0)):
    """An ITK image of (z, y, x) values or (z, y, x, components)."""
    image = sitk.GetImageFromArray(array, isVector=array.ndim == 4)
    image.SetSpacing(spacing)
    image.SetOrigin(origin)
    image.SetDirection(np.ravel(direction).tolist())
    return image


def anatomy(shape=(7, 21, 27), seed=0):
    return oblique(np.random.default_rng(seed).integers(0, 900, shape).astype(np.float32))


def positions(image):
    """(z, y, x, 3) LPS mm of the voxels, according to ITK."""
    geometry = (image.GetSize(), image.GetOrigin(), image.GetSpacing(), image.GetDirection())
    return sitk.GetArrayFromImage(sitk.PhysicalPointSource(sitk.sitkVectorFloat64, *geometry))


def assert_same_place(grid, image):
    ours = grid.points(np.moveaxis(np.indices(grid.shape), 0, -1))
    np.testing.assert_allclose(ours, positions(image), atol=2e-3)


def validator_errors(folder):
    runs = (subprocess.run(["dciodvfy", file], capture_output=True, text=True) for file in folder.rglob("*.dcm"))
    return {line for run in runs for line in run.stderr.splitlines() if "Error" in line or "Abort" in line}


def dataset(**attributes):
    made = pydicom.Dataset()
    made.update(attributes)
    return made


def text(numbers):
    return [f"{number:.6f}" for number in numbers]


def save_dicom(path, sop_class=uid.MRImageStorage, pixels=None, **attributes):
    made = dataset(SOPClassUID=sop_class, SOPInstanceUID=uid.generate_uid(), SpecificCharacterSet="ISO_IR 192")
    made.update({"PatientID": "P1", "PatientName": "Müller^Zoë", "StudyInstanceUID": STUDY, "Modality": "MR"})
    made.update({"SeriesInstanceUID": "1.2.826.0.1.4", "FrameOfReferenceUID": PRIOR_FRAME, **attributes})
    made.file_meta = pydicom.dataset.FileMetaDataset()
    made.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    if pixels is not None:
        made.set_pixel_data(pixels.astype("u2"), "MONOCHROME2", 16)
    path.parent.mkdir(parents=True, exist_ok=True)
    made.save_as(path, enforce_file_format=True)
    return path


def slice_geometry(image, index):
    axes = np.reshape(image.GetDirection(), (3, 3)).T
    return {
        "ImagePositionPatient": text(image.TransformIndexToPhysicalPoint((0, 0, index))),
        "ImageOrientationPatient": text(axes[:2].ravel()),
        "PixelSpacing": text(image.GetSpacing()[1::-1]),
    }


def save_series(folder, image, prefix="", **attributes):
    """The files are named out of order. A callable attribute takes the slice's index."""
    for index, pixels in enumerate(sitk.GetArrayFromImage(image)):
        own = {keyword: value(index) if callable(value) else value for keyword, value in attributes.items()}
        save_dicom(folder / f"{prefix}{index * 5 % 101}.dcm", pixels=pixels, **slice_geometry(image, index), **own)
    return folder


def save_rtstruct(path, structures, frame=PRIOR_FRAME, types=()):
    """`structures` pairs each name with its polygons, each (points, 3) LPS mm. `types` are those of the first ones."""
    rois, drawn = [], []
    for number, (name, polygons) in enumerate(structures.items() if isinstance(structures, dict) else structures, 1):
        rois.append(dataset(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame))
        outlines = [
            dataset(ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=len(p), ContourData=text(np.ravel(p)))
            for p in polygons
        ]
        drawn.append(dataset(ReferencedROINumber=number, ROIDisplayColor=[255, 51, 0], ContourSequence=outlines))
    sequences = {"StructureSetROISequence": rois, "ROIContourSequence": drawn}
    if types:
        sequences["RTROIObservationsSequence"] = [
            dataset(ReferencedROINumber=number, RTROIInterpretedType=term) for number, term in enumerate(types, 1)
        ]
    return save_dicom(path, uid.RTStructureSetStorage, Modality="RTSTRUCT", **sequences)


def save_dose(path, image, **attributes):
    """Its values are half the image's."""
    planes = image.GetSpacing()[2] * np.arange(image.GetDepth())
    plan = dataset(ReferencedSOPClassUID=uid.RTPlanStorage, ReferencedSOPInstanceUID="1.2.826.0.1.5")
    own = {"Modality": "RTDOSE", "SeriesInstanceUID": "1.2.826.0.1.6", "GridFrameOffsetVector": text(planes)}
    own |= {"DoseUnits": "GY", "DoseType": "PHYSICAL", "DoseSummationType": "PLAN", "ReferencedRTPlanSequence": [plan]}
    own |= {"DoseGridScaling": 0.5, **slice_geometry(image, 0), **attributes}
    return save_dicom(path, uid.RTDoseStorage, sitk.GetArrayFromImage(image), **own)


def save_registration(path, registered, source, *matrices):
    """A Spatial Registration whose matrices, in turn, take points of the `source` frame to the `registered` one."""

    def item(frame, matrices):
        parts = [dataset(FrameOfReferenceTransformationMatrix=text(each.ravel())) for each in matrices]
        return dataset(FrameOfReferenceUID=frame, MatrixRegistrationSequence=[dataset(MatrixSequence=parts)])

    items = [item(registered, [np.eye(4)]), item(source, matrices)]
    return save_dicom(path, uid.SpatialRegistrationStorage, FrameOfReferenceUID=registered, RegistrationSequence=items)


def rigid(turn, shift):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([Rotation.from_rotvec(turn).as_matrix(), shift])
    return matrix


def box(image, z, rows, columns):
    """The outline around voxels [rows[0]:rows[1], columns[0]:columns[1]] of slice z."""
    corners = [(columns[i] - 0.5, rows[j] - 0.5, z) for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))]
    return np.array([image.TransformContinuousIndexToPhysicalPoint(corner) for corner in corners])


@dataclass
class SavedResult:
    """A result folder whose field is on-board point + `shift` + `strain` @ point = prior point."""

    onboard: sitk.Image
    shift: np.ndarray
    strain: np.ndarray = field(default_factory=lambda: np.zeros((3, 3)))

    def to_prior(self, points):
        return points + self.shift + points @ self.strain.T

    def to_onboard(self, points):
        return (points - self.shift) @ np.linalg.inv(np.eye(3) + self.strain).T

    def save(self, folder, identities=None, **report):
        folder.mkdir(parents=True, exist_ok=True)
        points = positions(self.onboard)
        low, high = (extreme(self.to_prior(points), axis=(0, 1, 2)) for extreme in (np.min, np.max))
        coarse = oblique(np.zeros((9, 9, 9)), ((high - low) / 8).tolist(), np.eye(3), low.tolist())
        for name, grid, move in (("displacement", self.onboard, self.to_prior), ("inverse", coarse, self.to_onboard)):
            vectors = sitk.GetImageFromArray((move(positions(grid)) - positions(grid)).astype("f4"), isVector=True)
            vectors.CopyInformation(grid)
            sitk.WriteImage(vectors, folder / f"{name}.nrrd")
        sitk.WriteImage(self.onboard, folder / "warped.nrrd")
        content = {"format_version": 1, "verdict": "accepted", "simulated": False, **report}
        (folder / "report.json").write_text(json.dumps(content))
        if identities:
            (folder / "identity.json").write_text(
                json.dumps(dict(zip(("prior", "scan"), map(asdict, identities), strict=True)))
            )
        return folder
