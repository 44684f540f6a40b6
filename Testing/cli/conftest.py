"""A clinic's folder, with every file that the manual's commands name."""

import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid
from scipy.io import savemat

from CMetaINRLib import Grid, Volume, simulate
from CMetaINRLib.cli import main
from CMetaINRLib.io.images import to_image
from CMetaINRLib.io.mrd import write_mrd
from Testing import clinic
from Testing.io.samples import save_dicom, slice_geometry
from Testing.support import TORSO_GRID, torso


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    folder, case = tmp_path_factory.mktemp("clinic"), torso()
    clinic.write_prior(folder, case.phantom)
    clinic.write_scan(folder, case.onboard, coils=4)
    clinic.write_series(folder / "series.mrd", [case.prior, case.onboard], frames=4, coils=1)
    write_mrd(simulate(case.prior, 120, coils=4), folder / "reference.mrd")
    shutil.copy(folder / "prior.nrrd", folder / "ct.nrrd")
    (folder / "plane").mkdir()
    plane = Volume(
        np.pad(case.prior.array[8:9], ((0, 0), (77, 78), (66, 67))), Grid.around((1, 256, 256), (5, 1.25, 1.25))
    )
    clinic.write_scan(folder / "plane", plane, coils=1)
    for path in [*folder.glob("plane/*.cfl"), *folder.glob("plane/*.hdr")]:
        path.replace(folder / path.name)
    savemat(folder / "spokes.mat", {"kdata": simulate(plane, coils=2).data.T})
    save_dicom(
        folder / "dose.dcm",
        uid.RTDoseStorage,
        case.onboard.array.clip(0),
        **slice_geometry(image := to_image(case.onboard.array, TORSO_GRID), 0),
        Modality="RTDOSE",
        FrameOfReferenceUID=clinic.ONBOARD_FRAME,
        DoseGridScaling=0.01,
        GridFrameOffsetVector=[6.0 * index for index in range(image.GetDepth())],
    )
    markups = [{"coordinateSystem": "LPS", "controlPoints": [{"label": "Clip", "position": [-60, -10, 0]}]}]
    (folder / "targets.mrk.json").write_text(json.dumps({"markups": markups}), encoding="utf-8")
    for patient in "abcd":
        (folder / "patients" / patient).mkdir(parents=True)
        for phase, (volume, contours) in enumerate([(case.prior, case.contours), (case.onboard, case.true_contours)]):
            for ending, array in (("", volume.array), ("_gt", contours.layers[0])):
                sitk.WriteImage(to_image(array, TORSO_GRID), folder / "patients" / patient / f"{phase}{ending}.nrrd")
    files = {"prior": "prior", "labels": "rtstruct.dcm", "kspace": "scan.mrd", "output": "result"}
    assert main(["estimate", *(f"--{name}={folder / file}" for name, file in files.items())]) == 0
    return folder


@pytest.fixture
def clinic_folder(original, tmp_path, monkeypatch):
    """A copy, as the working folder."""
    folder = shutil.copytree(original, tmp_path / "Hôpital d'été")
    monkeypatch.chdir(folder)
    return folder
