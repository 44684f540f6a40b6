"""The XML header of ISMRMRD. It is parsed without the schema, which many writers break and which is slow to load."""

from dataclasses import dataclass
from functools import lru_cache
from xml.etree import ElementTree

import numpy as np

from ..errors import InputError
from ..identity import Identity
from ..scan import Scan
from .spaces import Space, Spaces

NAMESPACE = "http://www.ismrm.org/ISMRMRD"
# Our own user parameters: the standard has a place for neither.
SIMULATED, TRAJECTORY_UNIT = "cmetainr_simulated", "cmetainr_trajectory_unit"
PROTON_HZ = 63_870_000  # the schema demands a frequency, and nothing here depends on it


@dataclass(frozen=True)
class MrdEncoding:
    """One encoding space. The centres are the counters at k = 0, and `lines` is how many there are, if stated.

    `centre_partitions` holds each reading of the header's kz = 0, the likeliest first.
    """

    encoded: Space
    recon: Space
    cartesian: bool
    lines: int | None
    centre_line: int | None
    centre_partitions: tuple[int, ...]


@dataclass(frozen=True)
class MrdHeader:
    """What the reader needs of a header. `repetition_time` is in seconds.

    `table` is the (3,) LPS mm of the isocentre, from where the patient was landmarked, if that is stated.
    """

    encodings: tuple[MrdEncoding, ...]
    siemens: bool
    repetition_time: float | None
    identity: Identity
    simulated: bool
    trajectory_unit: str | None
    table: np.ndarray | None


def _text(element: ElementTree.Element, path: str) -> str | None:
    return element.findtext("/".join(f"{{*}}{name}" for name in path.split("/")), "").strip() or None


def _count(element: ElementTree.Element, path: str) -> int | None:
    text = _text(element, path)
    return None if text is None else int(text)


def _space(encoding: ElementTree.Element, name: str) -> Space:
    matrix, extent = (
        np.array([float(_text(encoding, f"{name}/{part}/{axis}") or 0) for axis in "xyz"])
        for part in ("matrixSize", "fieldOfView_mm")
    )
    if matrix[2] <= 1:  # a single slice often states no depth
        matrix[2], extent[2] = 1, extent[2] or extent[0] / max(matrix[0], 1)
    return Space(np.round(np.nan_to_num(matrix, posinf=0)), extent)


def _centres(encoding: ElementTree.Element, step: int, philips: bool) -> tuple[int, ...]:
    """Return the readings of a phase-encoding counter's k = 0, the likeliest first.

    The Philips converter halves the last counter and rounds down, which for an even count is one too low.
    """
    centre, last = (
        _count(encoding, f"encodingLimits/kspace_encoding_step_{step}/{end}") for end in ("center", "maximum")
    )
    if centre is None:
        return ()
    return (centre,) if last != 2 * centre + 1 else (centre + 1, centre) if philips else (centre, centre + 1)


def _number(element: ElementTree.Element, path: str) -> float:
    """Return NaN for a number that is missing, or that a converter has filled with text."""
    try:
        return float(_text(element, path) or "nan")
    except ValueError:
        return np.nan


def _encoding(element: ElementTree.Element, philips: bool) -> MrdEncoding:
    encoded, recon = _space(element, "encodedSpace"), _space(element, "reconSpace")
    last_line = _count(element, "encodingLimits/kspace_encoding_step_1/maximum")
    return MrdEncoding(
        encoded,
        recon if recon.matrix[0] else encoded,
        (_text(element, "trajectory") or "").lower() == "cartesian",
        None if last_line is None else last_line + 1,
        next(iter(_centres(element, 1, philips)), None),
        _centres(element, 2, philips),
    )


@lru_cache(maxsize=1)  # a live stream gives the same header with every frame
def parse_header(xml: str | bytes) -> MrdHeader:
    """The facts of a header."""
    try:
        root = ElementTree.fromstring(xml)
        vendor = (_text(root, "acquisitionSystemInformation/systemVendor") or "").lower()
        encodings = tuple(_encoding(each, "philips" in vendor) for each in root.findall("{*}encoding"))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"The ISMRMRD header is damaged ({error}). Convert the scan again.") from error
    if not encodings:
        raise InputError("The ISMRMRD header is damaged (it has no encoding). Convert the scan again.")
    parameters = {_text(item, "name"): _text(item, "value") for item in root.findall("{*}userParameters/*")}
    milliseconds = _number(root, "sequenceParameters/TR")
    table = np.array([_number(root, f"measurementInformation/relativeTablePosition/{axis}") for axis in "xyz"])
    return MrdHeader(
        encodings,
        "siemens" in vendor,
        milliseconds / 1000 if 0 < milliseconds < np.inf else None,
        Identity(
            _text(root, "subjectInformation/patientID"), _text(root, "measurementInformation/frameOfReferenceUID")
        ),
        parameters.get(SIMULATED) == "true",
        parameters.get(TRAJECTORY_UNIT),
        np.nan_to_num(table, posinf=0, neginf=0) if np.isfinite(table).any() else None,
    )


def _append(parent: ElementTree.Element, content: dict) -> None:
    """Add elements for nested dictionaries. A list repeats its element, and None leaves it out."""
    for name, values in content.items():
        for value in values if isinstance(values, list) else [] if values is None else [values]:
            element = ElementTree.SubElement(parent, name)
            if isinstance(value, dict):
                _append(element, value)
            else:
                element.text = str(value)


def header_xml(scan: Scan, spaces: Spaces, lines: int, partitions: int) -> bytes:
    """The header of a scan whose trajectory is stored in cycles per voxel."""

    def space(size: Space) -> dict:
        return {
            "matrixSize": dict(zip("xyz", size.matrix.astype(int).tolist(), strict=True)),
            "fieldOfView_mm": dict(zip("xyz", size.extent.tolist(), strict=True)),
        }

    def limit(count: int, centre: int = 0) -> dict:
        return {"minimum": 0, "maximum": count - 1, "center": centre}

    patient, frame_of_reference = scan.identity.patient_id, scan.identity.frame_of_reference
    # The schema demands a patient position beside the UID. Geometry is in patient coordinates, and ignores it.
    measurement = {"patientPosition": "HFS", "frameOfReferenceUID": frame_of_reference}
    parameters = {TRAJECTORY_UNIT: "cycles-per-voxel", SIMULATED: str(scan.simulated).lower()}
    root = ElementTree.Element("ismrmrdHeader", xmlns=NAMESPACE)
    content = {
        "subjectInformation": {"patientID": patient} if patient else None,
        "measurementInformation": measurement if frame_of_reference else None,
        "acquisitionSystemInformation": {"receiverChannels": len(scan.data)},
        "experimentalConditions": {"H1resonanceFrequency_Hz": PROTON_HZ},
        "encoding": {
            "encodedSpace": space(spaces.encoded),
            "reconSpace": space(spaces.recon),
            "encodingLimits": {
                "kspace_encoding_step_1": limit(lines),
                "kspace_encoding_step_2": limit(partitions, partitions // 2),
                "repetition": limit(1 if scan.frames is None else int(scan.frames.max()) + 1),
            },
            "trajectory": "radial",
        },
        "sequenceParameters": {"TR": 1000 * scan.repetition_time} if scan.repetition_time else None,
        "userParameters": {"userParameterString": [{"name": name, "value": text} for name, text in parameters.items()]},
    }
    _append(root, content)
    return ElementTree.tostring(root, xml_declaration=True)
