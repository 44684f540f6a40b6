"""A prepared reference, in a file of its own or within a calibration."""

from pathlib import Path

from ..arguments import checks_arguments
from ..reference import Reference
from ..verdict import Verdict
from ..volume import Field, Volume
from .guard import REFERENCE, Guard
from .staging import staged_file
from .tensor_files import Arrays, Header, grid_arrays, stored_grid, tensor_file, write_tensor_file

FORMAT_VERSION = 1


def packed(reference: Reference) -> tuple[Header, Arrays]:
    """Return what is stored of a reference. That leaves out whose it is."""
    header = {name: getattr(reference, name) for name in ("verdict", "reasons", "differences", "prior_digest")}
    arrays = {"reference.image": reference.image.array, "reference.field": reference.field.vectors}
    grids = grid_arrays(reference.image.grid, "reference.image.") | grid_arrays(
        reference.field.grid, "reference.field."
    )
    return header, arrays | grids


def unpacked(header: Header, arrays: Arrays) -> Reference:
    """Return the reference that `packed` stored."""
    image, vectors = arrays["reference.image"], arrays["reference.field"]
    return Reference(
        Volume(image, stored_grid(image.shape, arrays, "reference.image.")),
        Field(vectors, stored_grid(vectors.shape[:3], arrays, "reference.field.")),
        Verdict(header["verdict"]),
        header["reasons"],
        header["differences"],
        header["prior_digest"],
    )


@checks_arguments
def write_reference(reference: Reference, path: Path | str) -> None:
    """Write a reference for later runs. It shows the patient's anatomy, so treat it as patient data."""
    header, arrays = packed(reference)
    with staged_file(Guard(Path(path).parent), Path(path).name) as scratch:
        write_tensor_file(scratch, "reference", header | {"format_version": FORMAT_VERSION}, arrays)


@checks_arguments
def read_reference(path: Path | str) -> Reference:
    """Read a reference that an earlier run prepared."""
    with tensor_file(Path(path), "reference", FORMAT_VERSION, f"Give the {REFERENCE} of an earlier result.") as stored:
        return unpacked(*stored)
