"""Small phantom cases on a grid that is oblique and anisotropic, where any slip in geometry shows."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from CMetaINRLib.grid import Grid
from CMetaINRLib.identity import Identity
from CMetaINRLib.io.contours import write_contours
from CMetaINRLib.io.images import write_field, write_volume
from CMetaINRLib.io.mrd import write_mrd
from CMetaINRLib.phantoms.phantom import Phantom
from CMetaINRLib.physics.simulation import simulate

AXES = Rotation.from_rotvec([0.12, -0.1, 0.3]).apply(np.eye(3)[::-1])
SMALL = Grid.around((18, 60, 64), (8, 4.5, 5.25), (4, -3, -10), AXES)
IDENTITY = Identity("P1", "1.2.826.0.1.2")


def write_case(phantom: Phantom, folder: Path) -> None:
    image, contours, field = phantom.moved()
    write_volume(phantom.prior, folder / "prior.nrrd")
    write_contours(phantom.contours, folder / "labels.nrrd")
    write_volume(image, folder / "onboard.nrrd")
    write_contours(contours, folder / "true_labels.nrrd")
    write_field(field, folder / "true_displacement.nrrd")
    write_mrd(replace(simulate(image, 13), identity=IDENTITY), folder / "kspace.mrd")


def write_series(phantom: Phantom, depths: list[float], path: Path, spokes: int = 6) -> None:
    """A frame at each share of a full breath."""
    scans = [
        simulate(phantom.moved(depth * phantom.breath)[0], spokes, first_spoke=spokes * index, seed=index)
        for index, depth in enumerate(depths)
    ]
    joined = {
        "data": np.concatenate([each.data for each in scans], 1),
        "trajectory": np.concatenate([each.trajectory for each in scans]),
        "frames": np.repeat(range(len(scans)), scans[0].data.shape[1]),
    }
    write_mrd(replace(scans[0], **joined), path)
