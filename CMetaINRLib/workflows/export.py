"""A saved result in the formats that other programs take."""

from dataclasses import dataclass
from pathlib import Path

from ..arguments import checks_arguments
from ..errors import InputError, unused
from ..io.contours import write_contours
from ..io.guard import BACKWARD, FORWARD, README, README_START, Guard
from ..io.image_file import NOTES
from ..io.images import NIFTI, has_suffix, write_field, write_image, write_volume
from ..io.staging import staged_file, staged_folder
from ..io.tables import write_csv
from ..io.transforms import write_transform
from ..volume import Field, Volume
from .outgoing import Outgoing
from .saved import Saved, open_result

# The suffix of each format's transform, and of its images.
SUFFIXES = {"nrrd": (".nrrd", ".nrrd"), "nifti": (".nii.gz", ".nii.gz"), "itk": (".h5", ".nrrd")}
SINGLE_FILES = {"nrrd": (".nrrd",), "nifti": NIFTI, "itk": (".h5", ".hdf5"), "dicom": (".dcm",)}
FORMATS = tuple(SINGLE_FILES)
DIRECTION = f"{README_START}, in mm. This is ITK's resampling direction: it pulls the prior onto the on-board scan."


@dataclass(frozen=True)
class Exported:
    """These are the files written, and sentences for the user: the direction first, then any cautions."""

    files: list[Path]
    notes: list[str]


@checks_arguments
def export(
    result_dir: Path | str,
    format: str,
    output: Path | str,
    onboard_reference: Path | str | None = None,
    reviewed: bool = False,
    onboard_series: int | str | None = None,
) -> Exported:
    """Write the transform, the warped prior and the moved contours into the folder `output`.

    If `output` has the suffix of the format's transform (.nrrd, .nii.gz, .h5, .dcm), only that file is written.
    Files that would be replaced move into `previous/`. A rejected structure is never written.

    Args:
        format: one of `FORMATS`.
        onboard_reference: DICOM of the on-board session, for its frame of reference and to draw the contours on.
        reviewed: a person has checked the result and its structures. Otherwise a doubted structure's name says so.
        onboard_series: which volume of `onboard_reference`, if it holds several.
    """
    output, is_dicom = Path(output), format == "dicom"
    alone = _is_single_file(output, format)
    saved = open_result(Path(result_dir), reviewed, images=not alone, identities=is_dicom)
    guard = Guard(output.parent if alone else output, [onboard_reference], saved.origin)
    guard.displaced([output.name if alone else README])
    notes = [DIRECTION, f"{saved.caution}. The verdict is '{saved.report['verdict']}'."]
    remarks = [f"Assumed: {sentence}" for sentence in saved.assumptions]
    if onboard_reference and not is_dicom:
        remarks.append(unused("onboard_reference", "the format is not dicom"))
    if onboard_series and (alone or not (is_dicom and onboard_reference)):
        remarks.append(unused("onboard_series", "no contours are drawn on an --onboard-reference"))
    dicom = None
    if is_dicom:
        from .export_dicom import DicomExport

        dicom = DicomExport(saved, onboard_reference, onboard_series)
    if saved.warped is None:
        with staged_file(guard, output.name) as path:
            if dicom:
                dicom.write_registration(path)
            else:
                _write_field(saved.field, path, saved.description(FORWARD))
        return Exported([output], notes + (dicom.notes if dicom else []) + remarks)
    outgoing = Outgoing.of(saved.contours, saved.report, reviewed) if saved.contours else None
    with staged_folder(guard) as scratch:
        if dicom:
            outgoing, own = dicom.write_all(saved.warped, outgoing, scratch), dicom.notes
        else:
            own = _write_images(saved, saved.warped, outgoing, format, scratch)
        notes += [*(outgoing.notes if outgoing else ()), *own, *remarks]
        (scratch / README).write_text("\n".join([*notes, f"Result: {saved.origin.digest}\n"]), encoding="utf-8")
        files = sorted(output / path.relative_to(scratch) for path in scratch.rglob("*") if path.is_file())
    return Exported(files, notes)


def _is_single_file(output: Path, format: str) -> bool:
    if format not in FORMATS:
        raise InputError(f"There is no export format '{format}'. Choose from {', '.join(FORMATS)}.")
    suited = [each for each, suffixes in SINGLE_FILES.items() if has_suffix(output, suffixes) and not output.is_dir()]
    if suited not in ([], [format]):
        raise InputError(
            f"{output} does not suit --format {format}. Name a folder, or a {SINGLE_FILES[format][0]} file."
        )
    return bool(suited)


def _write_field(field: Field, path: Path, description: str) -> None:
    if has_suffix(path, SINGLE_FILES["itk"]):
        write_transform(field, path, description)
    else:
        write_field(field, path, description)


def _write_images(saved: Saved, warped: Volume, outgoing: Outgoing | None, format: str, folder: Path) -> list[str]:
    transform, image = SUFFIXES[format]
    _write_field(saved.field, folder / f"displacement{transform}", saved.description(FORWARD))
    _write_field(saved.inverse, folder / f"inverse{transform}", saved.description(BACKWARD))
    write_volume(warped, folder / f"warped{image}", saved.description("the warped prior"))
    if outgoing and outgoing.contours.structures:
        description = saved.description("the moved contours")
        if format == "nifti":
            _write_label_maps(outgoing, folder, description)
        else:
            write_contours(outgoing.marked, folder / "labels.seg.nrrd", description)
    return [f"inverse{transform} runs the other way: {BACKWARD}.", "Vectors are LPS."]


def _write_label_maps(outgoing: Outgoing, folder: Path, description: str) -> None:
    """Write a file for each layer and a table of the names, since NIfTI has neither."""
    contours = outgoing.marked
    files = [f"labels{f'_layer{index + 1}' if index else ''}.nii.gz" for index in range(len(contours.layers))]
    for name, layer in zip(files, contours.layers, strict=True):
        write_image(layer, contours.grid, folder / name, {NOTES: description})
    rows = [
        (structure.name, files[structure.layer], structure.value, judgement.verdict.value, judgement.reasons)
        for structure, judgement in zip(contours.structures, outgoing.judgements, strict=True)
    ]
    write_csv(folder / "labels.csv", ("name", "file", "value", "verdict", "reasons"), rows)
