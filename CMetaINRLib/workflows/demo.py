"""The whole job on a synthetic phantom, scored against the known answer."""

from dataclasses import dataclass
from pathlib import Path

from ..io.contours import read_label_map, write_contours
from ..io.guard import Guard
from ..io.images import read_field, write_field, write_volume
from ..io.mrd import write_mrd
from ..io.staging import staged_folder
from ..phantoms.phantom import Phantom, field_error
from ..physics.simulation import simulate
from ..progress import CancelCallback, Monitor, ProgressCallback
from ..reporting.pictures import contact_sheet, pictures
from ..result import Result
from ..volume import Field
from .estimate import estimate_files
from .jobs import EstimateJob


@dataclass(frozen=True)
class DemoScore:
    """Mean mm within the phantom's organs: how far they moved, and how far the estimate is from that."""

    motion: float
    error: float


def write_demo_case(folder: Path | str) -> None:
    """Write prior.nrrd, labels.nrrd and kspace.mrd, and the answer as true_displacement.nrrd and true_labels.nrrd."""
    phantom = Phantom()
    image, contours, field = phantom.moved()
    with staged_folder(Guard(Path(folder)), last="kspace.mrd") as scratch:
        write_volume(phantom.prior, scratch / "prior.nrrd")
        write_contours(phantom.contours, scratch / "labels.nrrd")
        write_mrd(simulate(image, 13), scratch / "kspace.mrd")
        write_field(field, scratch / "true_displacement.nrrd")
        write_contours(contours, scratch / "true_labels.nrrd")


def score_demo(case: Path | str, found: Field) -> DemoScore:
    """Compare a field with the answer in a folder that `write_demo_case` wrote."""
    truth, contours = read_field(Path(case, "true_displacement.nrrd")), read_label_map(Path(case, "true_labels.nrrd"))
    return DemoScore(
        *(float(field_error(each, truth, contours).mean()) for each in (Field(0 * truth.vectors, truth.grid), found))
    )


def run_demo(
    folder: Path | str,
    device: str = "auto",
    progress: ProgressCallback | None = None,
    cancelled: CancelCallback | None = None,
) -> tuple[Result, DemoScore]:
    """Fill `folder` with case/, result/ and demo.png."""
    case, monitor = Path(folder, "case"), Monitor(progress, cancelled)
    monitor(0, "Drawing the phantom")
    write_demo_case(case)
    files = {"prior": case / "prior.nrrd", "labels": case / "labels.nrrd", "kspace": case / "kspace.mrd"}
    result = estimate_files(EstimateJob(**files, output=Path(folder, "result"), device=device), monitor.part(0.4, 1))  # type: ignore[arg-type]
    with staged_folder(Guard(Path(folder))) as scratch:
        contact_sheet([*pictures(result).items()][:4]).save(scratch / "demo.png")
    return result, score_demo(case, result.field)
