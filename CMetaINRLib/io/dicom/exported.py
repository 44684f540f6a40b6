"""What every exported DICOM object has in common."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from pydicom import Dataset, config, uid
from pydicom.datadict import dictionary_description, dictionary_VR
from pydicom.dataset import FileMetaDataset
from pydicom.valuerep import DA, format_number_as_ds, validate_value

from ... import __version__
from ...grid import Grid
from .source import IF_STATED, PATIENT_AND_STUDY

PRODUCT = "cMeta-INR"
LONGEST_NAME, LONGEST_TEXT = 64, 1024  # bytes
IDENTIFIERS = ("PatientName", "PatientID", "StudyInstanceUID")  # kept even if invalid: another value is another owner


def item(**attributes: Any) -> Dataset:
    """A dataset from keywords."""
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def code(value: str, meaning: str) -> Dataset:
    """A concept of DICOM's own coding scheme."""
    return item(CodeValue=value, CodingSchemeDesignator="DCM", CodeMeaning=meaning)


def decimals(values: Iterable[float]) -> list[str]:
    """Numbers within DICOM's 16 characters."""
    return [format_number_as_ds(round(float(value), 8)) for value in values]


def image_plane(grid: Grid) -> Dataset:
    """Return the orientation, thickness and pixel spacing that all slices of a grid share."""
    thickness, *spacing = decimals(grid.spacing)
    orientation = decimals([*grid.axes[2], *grid.axes[1]])
    return item(ImageOrientationPatient=orientation, SliceThickness=thickness, PixelSpacing=spacing)


def fitted(text: str, size: int) -> str:
    """Return text that is one printable DICOM value of at most `size` bytes."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text.replace("\\", "/"))
    return printable.encode()[:size].decode(errors="ignore")


def new_uid() -> uid.UID:
    """A UID made from a UUID, which needs no registered root."""
    return uid.generate_uid(None)


def save(dataset: Dataset, path: Path) -> None:
    """Write with implicit value types, which every importer takes and which put no 64 kB limit on an outline."""
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    dataset.save_as(path, enforce_file_format=True)


def _is_valid(keyword: str, text: str) -> bool:
    kind = dictionary_VR(keyword)
    try:
        for value in text.split("\\"):
            validate_value(kind, value, config.RAISE)
            if kind == "DA":
                DA(value)
    except ValueError:
        return False
    return keyword != "PatientSex" or text in ("M", "F", "O", "")


@dataclass(frozen=True)
class Export:
    """One export's owner and labels.

    Attributes:
        owner: the `Identity.dicom` of the series whose patient and study the new objects join.
        role: what that series is to the user, such as "prior".
        frame: the Frame of Reference UID of the new objects.
        caution: the words that begin each description.
        assumptions: sentences that every object carries.
        notes: gathers what the user should know of the owner's header.
    """

    owner: dict[str, Any]
    role: str
    frame: str
    caution: str
    assumptions: Sequence[str]
    notes: set[str] = field(default_factory=set)
    moment: datetime = field(default_factory=datetime.now)

    def inherited(self, keyword: str) -> str:
        """The owner's value, or nothing if it would make the new object invalid."""
        text = self.owner.get(keyword, "")
        if _is_valid(keyword, text):
            return text
        kept, name = keyword in IDENTIFIERS, dictionary_description(keyword)
        self.notes.add(f"The {self.role}'s {name} is not valid DICOM; it is {'kept' if kept else 'left empty'}.")
        return text if kept else ""

    def new_series(self, sop_class: str, modality: str, number: int, subject: str) -> Dataset:
        """The first object of a new series in the owner's study."""
        date, time = self.moment.strftime("%Y%m%d"), self.moment.strftime("%H%M%S")
        dataset = item(
            SpecificCharacterSet="ISO_IR 192",
            **{keyword: self.inherited(keyword) for keyword in PATIENT_AND_STUDY},
            **{keyword: value for keyword in IF_STATED if (value := self.inherited(keyword))},
            # The body part is left out: whether a side is demanded or forbidden depends on it.
            Laterality=self.inherited("Laterality"),
            SOPClassUID=sop_class,
            SOPInstanceUID=new_uid(),
            InstanceNumber=1,
            InstanceCreationDate=date,
            InstanceCreationTime=time,
            Modality=modality,
            SeriesInstanceUID=new_uid(),
            SeriesNumber=number,
            SeriesDate=date,
            SeriesTime=time,
            SeriesDescription=f"{self.caution}: {subject}",
            FrameOfReferenceUID=self.frame,
            PositionReferenceIndicator="",
            Manufacturer=PRODUCT,
            ManufacturerModelName=PRODUCT,
            DeviceSerialNumber="none",
            SoftwareVersions=__version__,
        )
        if self.assumptions:  # this is the one place for free text that every kind of object has
            dataset.ContributingEquipmentSequence = [
                item(
                    PurposeOfReferenceCodeSequence=[code("109102", "Processing Equipment")],
                    Manufacturer=PRODUCT,
                    ContributionDescription=fitted(f"Assumed: {sentence}", LONGEST_TEXT),
                )
                for sentence in self.assumptions
            ]
        return dataset

    def new_rt_series(self, sop_class: str, modality: str, number: int, subject: str) -> Dataset:
        """Return the first object of a new RT series, which states an operator and no side."""
        dataset = self.new_series(sop_class, modality, number, subject)
        del dataset.Laterality
        dataset.OperatorsName = ""
        return dataset
