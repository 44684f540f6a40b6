"""The real patients that a model learns from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..appearance.placement import brightness
from ..errors import InputError
from ..io.contours import read_contours
from ..io.images import read_phases
from ..volume import Volume

SUFFIXES = (".nrrd", ".nii", ".nii.gz", ".mha")
CONTOUR_ENDINGS = ("_gt", "_labels", "_label", "_seg", ".seg")


@dataclass(frozen=True, eq=False)
class Patient:
    """One or more phases of the same anatomy.

    Attributes:
        phases: magnitude images, scaled to about 0 to 1.
        labels: for each phase, a label map on its grid, or None.
        label_values: (structures,) the labels that count.
        focus: (3,) LPS mm around which training crops are taken.
    """

    name: str
    phases: list[Volume]
    labels: list[np.ndarray | None]
    label_values: np.ndarray
    focus: np.ndarray


def _stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def _images_and_contours(folder: Path) -> list[tuple[Path, Path | None]]:
    """Each image of a folder, by name, with the contour file that goes with it."""
    files = {_stem(path): path for path in sorted(folder.iterdir()) if path.name.lower().endswith(SUFFIXES)}
    partners = {}
    for stem in files:
        names = [stem + ending for ending in CONTOUR_ENDINGS] + ["label" + stem.removeprefix("image")]
        partners[stem] = next((name for name in names if name in files), None)
    return [
        (files[stem], files.get(partner or "")) for stem, partner in partners.items() if stem not in partners.values()
    ]


def find_patients(folder: Path) -> dict[str, list[tuple[Path, Path | None]]]:
    """Image and contour files by patient. A subfolder is one patient, and so is each image beside the subfolders."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Name a folder with one image or one subfolder per patient.")
    patients = {_stem(pair[0]): [pair] for pair in _images_and_contours(folder)}
    patients |= {
        each.name: pairs for each in sorted(folder.iterdir()) if each.is_dir() and (pairs := _images_and_contours(each))
    }
    if not patients:
        raise InputError(f"{folder} holds no images. Give NRRD, NIfTI or MetaImage files.")
    return patients


def read_patient(name: str, files: list[tuple[Path, Path | None]]) -> Patient:
    """Read and check one patient's files."""
    phases: list[Volume] = []
    labels: list[np.ndarray | None] = []
    for image_path, contour_path in files:
        read = read_phases(image_path)
        phases += read
        labels += [None] * len(read)
        if contour_path is not None:
            contours = read_contours(contour_path, read[0])
            if len(read) > 1 or len(contours.layers) > 1 or not contours.grid.matches(read[0].grid):
                raise InputError(f"{contour_path} must be one label map on the grid of the 3D image {image_path.name}.")
            labels[-1] = contours.layers[0]
    grid = phases[0].grid
    if not all(phase.grid.matches(grid) for phase in phases):
        raise InputError(f"The images of patient {name} lie on different grids. Resample them to one.")
    scale = np.float32(brightness(phases[0].array))
    drawn = next((each for each in labels if each is not None and each.any()), None)
    return Patient(
        name,
        [Volume(abs(phase.array) / scale, grid) for phase in phases],
        labels if drawn is not None else [None] * len(phases),
        np.array([]) if drawn is None else np.unique(drawn[drawn != 0]),
        grid.centre if drawn is None else grid.points(np.argwhere(drawn).mean(0)),
    )


def split(names: list[str], every: int) -> tuple[list[str], list[str]]:
    """Training and validation patients; every `every`-th in order of name validates, and 0 means none."""
    validation = sorted(names)[every - 1 :: every] if every else []
    return [name for name in sorted(names) if name not in validation], validation
