"""What a user can tell the k-space readers. This module imports nothing heavy, so that `--help` stays quick."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any

from ..arguments import require_within
from ..errors import InputError, flag, unused

UNITS = ("cycles-per-voxel", "radians", "reconstructed-fov", "encoded-fov", "per-metre")
SCHEMES = ("golden-angle", "uniform-180", "uniform-360", "golden-means", "cartesian")
AXES = ("samples", "spokes", "coils", "partitions", "slices", "frames")
COUNTS, DEGREES, FARTHEST_MM = (1, 2**16), (-3600, 3600), 5000
LEAST_ANGLE_STEP = 0.01  # degrees


def _option(
    kind: type, help: str, parts: str = "", choices: tuple[str, ...] = (), within: tuple[float, float] = (0, 2**31)
) -> Any:
    """Return a field that also describes itself to the command line and the panel. `parts` names each value."""
    metadata = {"type": kind, "help": help, "parts": parts.split(), "choices": choices, "within": within}
    return field(default=None, metadata=metadata)


@dataclass(frozen=True)
class ScanOptions:
    """Each field is a JSON value; None leaves the matter to the file. X, Y, Z are the read, phase and slice axes."""

    frame: int | None = _option(int, "the frame to use, as the file numbers them", "N")
    spoke_range: tuple[int, int] | None = _option(int, "use these spokes only; from 0, without STOP", "FIRST STOP")
    spokes_per_frame: int | None = _option(int, "cut the scan into frames of this many spokes", "N", within=COUNTS)
    echo: int | None = _option(int, "the echo to use (ISMRMRD's contrast counter)", "N")
    slab: int | None = _option(int, "the slice or slab to use (ISMRMRD's slice counter)", "N")
    scan_set: int | None = _option(int, "the set to use (ISMRMRD's set counter)", "N")
    group: str | None = _option(str, "the HDF5 group to use, if an ISMRMRD file has several", "NAME")

    trajectory_unit: str | None = _option(str, "the unit of a stored trajectory", choices=UNITS)
    third_column: str | None = _option(str, "what a trajectory's third column holds", choices=("kz", "weight"))
    scheme: str | None = _option(str, "compute the trajectory, for a file that holds none", choices=SCHEMES)
    first_angle: float | None = _option(
        float, "of spoke 0, from the read axis towards the phase axis", "DEGREES", within=DEGREES
    )
    angle_step: float | None = _option(
        float, "between spokes, in place of the scheme's; may be negative", "DEGREES", within=DEGREES
    )
    frame_angles: str | None = _option(
        str, "if spoke numbers restart in each frame, whether the angles do", choices=("repeat", "continue")
    )
    centre_sample: float | None = _option(
        float, "the sample at k = 0 of a computed spoke, from 0", "INDEX", within=(-1, 2**16)
    )
    centre_partition: int | None = _option(int, "the partition at kz = 0, from 0", "INDEX")
    conjugate: bool | None = _option(bool, "conjugate the data (default: only for Siemens)")
    fov_shift: bool | None = _option(bool, "the data's phase origin is the isocentre; move it to the scan's centre")

    matrix: tuple[int, int, int] | None = _option(
        int, "voxels of the image, without oversampling", "X Y Z", within=COUNTS
    )
    field_of_view: tuple[float, float, float] | None = _option(
        float, "mm of the image, without oversampling", "X Y Z", within=(0.5, FARTHEST_MM)
    )
    centre: tuple[float, float, float] | None = _option(
        float, "where voxel N // 2 lies in the patient, in mm", "L P S", within=(-FARTHEST_MM, FARTHEST_MM)
    )
    directions: tuple[float, ...] | None = _option(
        float, "LPS unit vectors of the read, phase and slice axes", "XL XP XS YL YP YS ZL ZP ZS", within=(-1.01, 1.01)
    )
    geometry_from: str | None = _option(str, "an image on the scan's grid, in place of the four above", "IMAGE")

    data: str | None = _option(str, "the variable that holds the samples", "NAME")
    trajectory: str | None = _option(str, "the variable or file that holds the trajectory", "NAME_OR_FILE")
    axes: str | None = _option(str, f"the data's axes in order, with commas, from: {', '.join(AXES)}", "NAMES")
    coil_maps: str | None = _option(str, "the variable or file that holds coil sensitivities", "NAME_OR_FILE")
    trajectory_order: str | None = _option(
        str, "of a stored trajectory's columns (default: xyz, which is read, phase, slice)", choices=("xyz", "zyx")
    )
    geometry_series: int | None = _option(int, "the volume that gives the geometry, if its file holds several", "N")

    def __post_init__(self) -> None:
        for option in fields(self):
            value, kind = getattr(self, option.name), option.metadata["type"]
            parts, choices = option.metadata["parts"], option.metadata["choices"]
            if value is None:
                continue
            if choices and value not in choices:
                raise InputError(f"{flag(option.name)} cannot be '{value}'. Choose from {', '.join(choices)}.")
            if kind in (int, float):
                numbers = tuple(value) if isinstance(value, list | tuple) else (value,)
                if len(numbers) != len(parts) or not all(isinstance(number, int | kind) for number in numbers):
                    raise InputError(f"{flag(option.name)} cannot be {value}. Give it as {' '.join(parts)}.")
                for number in numbers:
                    require_within(option.name, number, *option.metadata["within"])
                object.__setattr__(self, option.name, numbers if len(parts) > 1 else numbers[0])  # JSON gives lists
        if self.angle_step is not None and abs((self.angle_step + 90) % 180 - 90) < LEAST_ANGLE_STEP:
            raise InputError(
                f"{flag('angle_step')} cannot be {self.angle_step:g}, as all spokes would lie on one line. Correct it."
            )

    def unused(self, names: Iterable[str], reason: str) -> list[str]:
        """Return a sentence for each of these options that is given, and that has no effect for the `reason`."""
        return [unused(name, reason) for name in names if getattr(self, name) is not None]

    def for_whole_scan(self, spoke_range: tuple[int, int] | None = None) -> "ScanOptions":
        """Return the options for a prior or a reference scan: these conventions, but not this choice of readouts."""
        return replace(self, frame=None, spokes_per_frame=None, coil_maps=None, spoke_range=spoke_range)


AS_STORED = ScanOptions()
