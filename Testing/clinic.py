"""A phantom's files as a clinic would have them, in every format that the manual names. Others' writers make most."""

from dataclasses import replace
from pathlib import Path

import contourpy
import h5py
import numpy as np
import SimpleITK as sitk
from scipy.io import savemat

from CMetaINRLib import Contours, Scan, Volume, simulate
from CMetaINRLib.identity import Identity
from CMetaINRLib.io.contours import write_contours
from CMetaINRLib.io.images import to_image
from CMetaINRLib.io.mrd import write_mrd
from CMetaINRLib.phantoms.phantom import Phantom
from Testing.io.samples import ONBOARD_FRAME, save_rtstruct, save_series

SPOKES, SPOKES_PER_FRAME = 13, 4


def write_prior(folder: Path, phantom: Phantom) -> None:
    """prior.nrrd, .nii.gz, .mha and the DICOM folder prior/; labels.nrrd and rtstruct.dcm."""
    image = to_image(phantom.prior.array.round().clip(0), phantom.grid)
    for suffix in ("nrrd", "nii.gz", "mha"):
        sitk.WriteImage(image, folder / f"prior.{suffix}")
    save_series(folder / "prior", image, SliceThickness=phantom.grid.spacing[0])
    write_contours(phantom.contours, folder / "labels.nrrd")
    save_rtstruct(folder / "rtstruct.dcm", _outlines(phantom.contours))


def _outlines(contours: Contours) -> dict[str, list[np.ndarray]]:
    return {
        structure.name: [
            contours.grid.points(np.column_stack([np.full(len(line) - 1, index), line[:-1, ::-1] - 1]))
            for index, plane in enumerate(contours.mask(structure))
            if plane.any()
            for line in contourpy.contour_generator(z=np.pad(plane, 1)).lines(0.5)
        ]
        for structure in contours.structures
    }


def write_scan(folder: Path, onboard: Volume, coils: int) -> None:
    """onboard.nrrd, and its k-space as scan.mrd, scan.mat, scan.npz, scan.h5, and ksp.cfl with traj.cfl."""
    sitk.WriteImage(to_image(onboard.array, onboard.grid), folder / "onboard.nrrd")
    scan, slices = simulate(onboard, SPOKES, coils=coils), onboard.grid.shape[0]
    write_mrd(replace(scan, identity=Identity("P1", ONBOARD_FRAME)), folder / "scan.mrd")
    cycles = (scan.trajectory * scan.grid.extent)[..., ::-1]  # per field of view; x, y, z
    data = scan.data.reshape(coils, SPOKES, slices, -1).transpose(3, 1, 2, 0)
    star = cycles[::slices, :, :2] / onboard.grid.shape[:0:-1]
    arrays = {"kdata": data, "k": (star @ [1, 1j]).T}
    savemat(folder / "scan.mat", arrays)
    np.savez(folder / "scan.npz", **arrays)
    with h5py.File(folder / "scan.h5", "w") as file:
        file.update(arrays)
    for name, array in (("ksp", scan.data.T[None]), ("traj", cycles.T)):
        (folder / f"{name}.hdr").write_text(f"# Dimensions\n{' '.join(map(str, array.shape))}\n", encoding="ascii")
        array.T.astype(np.complex64).tofile(folder / f"{name}.cfl")


def write_series(path: Path, states: list[Volume], frames: int, coils: int) -> None:
    """Frames that take the anatomy of `states` in turn."""
    readouts = SPOKES_PER_FRAME * states[0].grid.shape[0]
    scans: list[Scan] = [simulate(each, SPOKES_PER_FRAME * frames, coils=coils) for each in states]
    numbers = np.repeat(range(frames), readouts)
    for index, scan in enumerate(scans):
        scans[0].data[:, numbers % len(scans) == index] = scan.data[:, numbers % len(scans) == index]
    write_mrd(replace(scans[0], frames=numbers), path)
