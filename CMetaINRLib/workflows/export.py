"""A saved result in the formats that other programs take."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..arguments import checks_arguments
from ..contours import Contours
from ..errors import InputError
from ..identity import Identity
from ..io.contours import read_label_map, write_contours
from ..io.images import NIFTI, has_suffix, read_field, read_volume, write_field, write_image, write_volume
from ..io.results import read_identities, read_report
from ..io.staging import staged_folder
from ..io.tables import write_csv
from ..io.transforms import write_transform
from ..verdict import Verdict
from ..volume import Field

# The suffix of each format's transform, and of its images.
SUFFIXES = {"nrrd": (".nrrd", ".nrrd"), "nifti": (".nii.gz", ".nii.gz"), "itk": (".h5", ".nrrd")}
SINGLE_FILES = {"nrrd": (".nrrd",), "nifti": NIFTI, "itk": (".h5", ".hdf5"), "dicom": (".dcm",)}
FORMATS = tuple(SINGLE_FILES)
FORWARD, BACKWARD = "on-board point + vector = prior point", "prior point + vector = on-board point"
DIRECTION = (
    f"Direction: {FORWARD}, in mm. This is ITK's resampling direction: it pulls the prior onto the on-board scan."
)
README = "README.txt"


@dataclass(frozen=True)
class Exported:
    """The files written, and sentences for the user: the direction first, then any cautions."""

    files: list[Path]
    notes: list[str]


def usable_report(folder: Path, reviewed: bool) -> dict[str, Any]:
    """The report of a result that may leave its folder."""
    report = read_report(folder)
    if "frames" in report:
        raise InputError(
            f"{folder} holds a tracked series, whose fields are in frames/. "
            "For a whole result of one frame, run `cmetainr estimate --frame N`."
        )
    if report.get("verdict") not in (Verdict.ACCEPTED, Verdict.REVIEW):
        raise InputError(f"The result in {folder} was rejected, so it cannot be used. Its report.html says why.")
    if report["verdict"] == Verdict.REVIEW and not reviewed:
        raise InputError(f"The result in {folder} needs review. Check its report.html, then add --reviewed.")
    return report


def caution(report: dict[str, Any]) -> str:
    """The words that every file made from this result carries."""
    return f"{'SIMULATED, estimated' if report.get('simulated') else 'Estimated'}, for research only"


@checks_arguments
def export(
    result_dir: Path | str,
    format: str,
    output: Path | str,
    onboard_reference: Path | str | None = None,
    reviewed: bool = False,
) -> Exported:
    """Write the transform, the warped prior and the moved contours into the folder `output`.

    If `output` has the suffix of the format's transform (.nrrd, .nii.gz, .h5, .dcm), only that file is written.
    Files that would be replaced move into `previous/`.

    Args:
        format: one of `FORMATS`.
        onboard_reference: DICOM of the on-board session, for its frame of reference if the scan stated none.
        reviewed: a person has checked a result whose verdict is `review`.
    """
    source, output = Path(result_dir), Path(output)
    if format not in FORMATS:
        raise InputError(f"There is no export format '{format}'. Choose from {', '.join(FORMATS)}.")
    report = usable_report(source, reviewed)
    alone = has_suffix(output, SINGLE_FILES[format]) and not output.is_dir()
    if not (alone or output.is_dir()) and any(has_suffix(output, suffixes) for suffixes in SINGLE_FILES.values()):
        raise InputError(
            f"{output} does not suit --format {format}. Name a folder, or a {SINGLE_FILES[format][0]} file."
        )
    folder = output.parent if alone else output
    if folder.resolve() == source.resolve() and (not alone or (format == "nrrd" and output.exists())):
        raise InputError(f"An export to {output} would replace part of the result. Name another folder.")
    label = caution(report)
    notes = [DIRECTION, f"{label}. The verdict is '{report['verdict']}'."]
    owner = _dicom_owner(source, report, onboard_reference) if format == "dicom" else None
    field = read_field(source / "displacement.nrrd")
    earlier = () if alone else ("warped", "structures.dcm") if owner else _earlier_labels(folder, format)
    with staged_folder(folder, earlier, last=README) as scratch:
        if owner:
            notes += _write_dicom(source, field, owner, label, scratch / output.name if alone else scratch, alone)
        elif alone:
            _write_field(field, scratch / output.name, f"{label}: {FORWARD}")
        else:
            notes += _write_images(source, field, format, label, scratch)
        if not alone:
            (scratch / README).write_text("\n".join(notes) + "\n", encoding="utf-8")
        files = sorted(folder / path.relative_to(scratch) for path in scratch.rglob("*") if path.is_file())
    return Exported(files, notes)


def _earlier_labels(folder: Path, format: str) -> tuple[str, ...]:
    """An earlier export's contours must not stay beside a new field, even if the new result has none."""
    patterns = ("labels.nii.gz", "labels_layer*.nii.gz", "labels.csv") if format == "nifti" else ("labels.seg.nrrd",)
    return tuple(path.name for pattern in patterns for path in folder.glob(pattern))


def _contours(source: Path) -> Contours | None:
    contours = read_label_map(path) if (path := source / "labels.nrrd").exists() else None
    return contours if contours and contours.structures else None


def _write_field(field: Field, path: Path, description: str) -> None:
    if has_suffix(path, SINGLE_FILES["itk"]):
        write_transform(field, path, description)
    else:
        write_field(field, path, description)


def _write_images(source: Path, field: Field, format: str, label: str, folder: Path) -> list[str]:
    transform, image = SUFFIXES[format]
    _write_field(field, folder / f"displacement{transform}", f"{label}: {FORWARD}")
    _write_field(read_field(source / "inverse.nrrd"), folder / f"inverse{transform}", f"{label}: {BACKWARD}")
    write_volume(read_volume(source / "warped.nrrd"), folder / f"warped{image}", f"{label}: the warped prior")
    contours, description = _contours(source), f"{label}: the moved contours"
    if contours and format == "nifti":  # NIfTI has neither layers nor names
        files = [f"labels{f'_layer{index + 1}' if index else ''}{image}" for index in range(len(contours.layers))]
        for name, layer in zip(files, contours.layers, strict=True):
            write_image(layer, contours.grid, folder / name, {"ITK_FileNotes": description})
        rows = [(structure.name, files[structure.layer], structure.value) for structure in contours.structures]
        write_csv(folder / "labels.csv", ("name", "file", "value"), rows)
    elif contours:
        write_contours(contours, folder / "labels.seg.nrrd", description)
    vectors = "RAS, under NIfTI intent 1006" if format == "nifti" else "LPS"
    return [f"inverse{transform} runs the other way: {BACKWARD}.", f"Vectors are {vectors}."]


def _dicom_owner(source: Path, report: dict[str, Any], onboard_reference: Path | str | None) -> tuple[Identity, str]:
    """The prior's identity and the on-board frame of reference, which is never invented."""
    prior, scan = read_identities(source)
    if not (prior.dicom and prior.frame_of_reference and prior.dicom.get("StudyInstanceUID")):
        raise InputError(
            "DICOM export needs a prior that came from DICOM, with its study and frame of reference. "
            "Estimate again from the DICOM series, or choose another --format."
        )
    if not report.get("positioned", True):
        raise InputError(
            "DICOM export needs the scan's true position, which its file did not give. "
            "Estimate again with --centre and --directions."
        )
    frame = scan.frame_of_reference
    if onboard_reference:
        from ..io.dicom.source import read_reference

        stated = read_reference(Path(onboard_reference))
        if stated.patient_id and prior.patient_id and stated.patient_id != prior.patient_id:
            raise InputError(f"{onboard_reference} is of another patient than the prior. Correct --onboard-reference.")
        if frame and frame != stated.frame_of_reference:
            raise InputError(
                f"{onboard_reference} has another frame of reference than the scan. Correct --onboard-reference."
            )
        frame = stated.frame_of_reference
    if not frame:
        raise InputError(
            "The on-board frame of reference is unknown, as the scan's header has no frameOfReferenceUID. "
            "Give DICOM images of the on-board session with --onboard-reference DICOM_DIR."
        )
    return prior, frame


def _write_dicom(
    source: Path, field: Field, owner: tuple[Identity, str], label: str, target: Path, alone: bool
) -> list[str]:
    from ..io.dicom.derived_series import derived_series
    from ..io.dicom.exported import Export, save
    from ..io.dicom.files import tolerating_invalid_values
    from ..io.dicom.moved_structures import structure_set
    from ..io.dicom.registration import registration

    prior, frame = owner
    context = Export(prior.dicom or {}, str(prior.frame_of_reference), frame, label)
    with tolerating_invalid_values():
        save(registration(field, context), target if alone else target / "registration.dcm")
        if not alone:
            images = derived_series(read_volume(source / "warped.nrrd"), context)
            (target / "warped").mkdir()
            for image in images:
                save(image, target / "warped" / f"{image.InstanceNumber:04d}.dcm")
            if contours := _contours(source):
                save(structure_set(contours, images, context), target / "structures.dcm")
    return [
        "The registration's own frame of reference is the on-board one, and its source is the prior's.",
        *sorted(context.notes),
    ]
