"""Store what a release writes, for later ones to open. Run it from that release's checkout, with an empty folder:

    PYTHONPATH=. python path/to/make.py FOLDER

It uses that checkout's library, panel and test helpers. All the data are synthetic.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import SimpleITK as sitk

from CMetaINRLib.cli import main
from CMetaINRLib.grid import Grid
from CMetaINRLib.phantoms.phantom import Phantom
from Testing.io.samples import save_series
from Testing.Slicer import cases
from Testing.Slicer.stand_ins.application import Application
from Testing.Slicer.user import User

GRID = Grid.around((7, 29, 32), (10, 5.5, 5.25), (-50, -3, -10), cases.AXES)
KEPT = ("prior.nrrd", "labels.nrrd", "kspace.mrd", "series.mrd", "result", "series", "result.mrb", "series.mrb")


def save_scenes() -> None:
    application = Application(Path(tempfile.mkdtemp()))
    user = User(application)
    user.pick("prior", user.load_volume(Path("prior.nrrd")))
    user.pick("labels", user.load_segmentation(Path("labels.nrrd")))
    user.pick("source", "Volume")
    user.pick("onboard_image", user.load_volume(Path("onboard.nrrd")))
    user.run()
    assert user.scene.WriteToMRB(str(Path("result.mrb").absolute()))
    user.pick("source", "K-space")
    user.type("kspace", "series.mrd")
    user.type("calibration_frames", 3)
    user.run()
    assert user.scene.WriteToMRB(str(Path("series.mrb").absolute()))
    application.quit()


if __name__ == "__main__":
    folder, phantom = Path(sys.argv[1]).absolute(), Phantom(GRID)
    os.environ["PYTHONPATH"] = str(Path.cwd())  # for the panel's worker
    os.chdir(tempfile.mkdtemp())
    cases.write_case(phantom, Path())
    cases.write_series(phantom, [0, 0.5, 1, 0.7], Path("series.mrd"), spokes=4)
    save_series(Path("dicom"), sitk.Clamp(sitk.ReadImage("prior.nrrd"), lowerBound=0))
    for command in (
        "estimate --prior dicom --labels labels.nrrd --kspace kspace.mrd --output result",
        "track --prior prior.nrrd --labels labels.nrrd --kspace series.mrd --target Liver --calibration-frames 3 "
        "--output series",
    ):
        assert main(command.split()) == 0
    save_scenes()
    for name in KEPT:
        shutil.move(name, folder / name)
