"""NIfTI. ITK refuses version 2 and rounded affines, and silently reads NaN and a short file's end as zeros."""

from pathlib import Path

import nibabel
import numpy as np
from nibabel.openers import Opener

from ..errors import InputError
from ..grid import Grid
from ..volume import Field
from .image_file import INTENT, NOTES, SKEW, VECTOR_INTENT, ImageFile, require_room, skew

LPS_TO_RAS = np.array([-1, -1, 1], np.float32)
MILLIMETRES = {1: 1000.0, 3: 0.001}  # by the codes for metres and microns; any other means mm
SCANNER = 1  # the code of a form that gives the scanner's coordinates
SAME_PLACE = 0.5  # of the smallest voxel


def read_nifti(path: Path) -> ImageFile:
    """Read version 1 or 2, and place it where ITK and Slicer do."""
    with Opener(str(path)) as file:
        start = file.read(nibabel.Nifti2Header.sizeof_hdr)
        kinds = [
            each for each in (nibabel.Nifti2Image, nibabel.Nifti1Image) if each.header_class.may_contain_header(start)
        ]
        if not kinds:
            raise InputError(f"{path} does not begin with a NIfTI header. Check its suffix, or export it again.")
        file.seek(0)
        image = kinds[0].from_file_map(kinds[0].make_file_map({"image": file.fobj}), mmap=False)
        require_room(path, image.shape)
        values = np.asarray(image.dataobj).T
        file.read(1)  # gzip checks its sum only at the end
    grid, assumptions = _place(image.header)
    keys = {INTENT: str(image.header["intent_code"]), NOTES: image.header["descrip"].item().decode(errors="replace")}
    return ImageFile(values.reshape(-1, *grid.shape), grid, keys, assumptions)


def _place(header: nibabel.Nifti1Header) -> tuple[Grid, tuple[str, ...]]:
    """Return the grid, and what had to be assumed. A header may state up to two places and two voxel sizes."""
    shape, scale = (*header.get_data_shape(), 1, 1)[2::-1], MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)
    spacing = scale * header["pixdim"][3:0:-1].astype(float)
    forms = {}
    for name, form in (("sform", header.get_sform), ("qform", header.get_qform)):
        if header[f"{name}_code"]:
            affine = np.eye(4)
            affine[:3] = scale * LPS_TO_RAS[:, None] * form()[:3]
            forms[name] = Grid(shape, np.ones(3), np.zeros(3)).moved(affine)
    if not forms:
        return Grid(shape, spacing, np.zeros(3)), ("It has no qform or sform, so its axes are taken to be L, P and S.",)
    name, assumptions, tolerance = next(iter(forms)), [], SAME_PLACE * spacing.min()
    if len(forms) == 2 and not (apart := _distance(*forms.values())) <= tolerance:
        name = "sform" if header["sform_code"] == SCANNER and skew(forms["sform"].axes) < SKEW else "qform"
        assumptions.append(f"Its qform and sform disagree by up to {apart:.3g} mm. The {name} is used, as in Slicer.")
    grid = Grid(shape, spacing, forms[name].origin, forms[name].axes)
    if _distance(grid, forms[name]) > tolerance:
        assumptions.append("Its sform and pixdim disagree on the voxel's size. The pixdim is used, as in Slicer.")
    return grid, tuple(assumptions)


def _distance(first: Grid, second: Grid) -> float:
    return float(np.linalg.norm(first.corners - second.corners, axis=1).max())


def write_nifti_field(field: Field, path: Path, description: str) -> None:
    """Write LPS vectors under the intent "vector".

    Every version of ITK takes those as they are. Under "displacement vector", new ones read RAS and old ones LPS.
    """
    affine = np.eye(4)
    affine[:3] = (np.vstack([field.grid.steps[::-1], field.grid.origin]) * LPS_TO_RAS).T
    image = nibabel.Nifti1Image(np.asarray(field.vectors, np.float32).transpose(2, 1, 0, 3)[:, :, :, None], affine)
    image.set_qform(affine, SCANNER)
    image.set_sform(affine, SCANNER)
    image.header.set_intent(int(VECTOR_INTENT))
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description.encode()  # which holds only its first 80 bytes
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", description.encode()))
    # Deflating would save a tenth of a field's size, and take ten times as long as the rest of an export.
    with Opener(str(path), "wb", **{"compresslevel": 0} if path.suffix.lower() == ".gz" else {}) as file:
        image.to_stream(file.fobj)
