"""An estimate from files to a result folder."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from ..arguments import checks_arguments
from ..errors import InputError, about
from ..io.contours import read_contours
from ..io.guard import Guard
from ..io.images import read_volume
from ..io.kspace import read_scan
from ..io.landmarks import Landmarks, read_landmarks
from ..io.results import write_result
from ..progress import CancelCallback, Monitor, ProgressCallback
from ..result import Result
from ..scan import Scan
from ..volume import Volume
from .jobs import EstimateJob, File
from .prior_side import given, guard_of, read_prior_side
from .reference import with_reference


@checks_arguments
def save_result(result: Result, folder: Path | str) -> None:
    """Write a result and its reports. An earlier result in `folder` moves into `previous/`."""
    _save(result, Guard(Path(folder)))


def _save(result: Result, guard: Guard) -> None:
    from ..reporting.page import result_page

    write_result(result, guard, lambda: result_page(result))


def _read_onboard(job: EstimateJob) -> Scan | Volume:
    if job.kspace and not (job.onboard_image or job.onboard_series) and job.spokes is None:
        return read_scan(job.kspace, job.scan_options)
    if job.kspace or not job.onboard_image:
        raise InputError("Give either --kspace, or --onboard-image and perhaps --onboard-series and --spokes.")
    image = read_volume(job.onboard_image, job.onboard_series, option="onboard_series")
    image = replace(image, identity=job.onboard_identity or image.identity)
    if job.spokes is None:
        return image
    from ..physics.simulation import simulate

    return replace(simulate(image, job.spokes, noise=0), assumptions=(*about("The on-board image", image.assumptions),))


@checks_arguments
def estimate_files(
    job: EstimateJob, progress: ProgressCallback | None = None, cancelled: CancelCallback | None = None
) -> Result:
    """Read, estimate and save. The files are read before torch loads, so that bad input is refused at once."""
    monitor = Monitor(progress, cancelled)
    monitor(0, "Reading")
    guard, scan = guard_of(job), _read_onboard(job)
    side = read_prior_side(job, scan.identity)
    landmarks = [read_landmarks(path) for path in job.check_landmarks or ()]
    with ThreadPoolExecutor(1) as pool:
        provenance = pool.submit(given, job)
        started = 0.5 if job.reference_scan else 0.05
        side = with_reference(job, side, monitor.part(0.05, started))
        from ..pipelines.estimate import estimate

        result = estimate(
            side.prior,
            scan,
            side.contours,
            reference=side.reference,
            model=job.model,
            preset=job.preset,
            device=job.device,
            initial_transform=side.initial_transform,
            distortion=side.distortion,
            progress=monitor.part(started, 0.9),
        )
    assumptions = result.assumptions + side.assumptions
    result = replace(result, provenance=result.provenance | provenance.result(), assumptions=assumptions)
    if landmarks or job.check_labels:
        result = _checked(result, landmarks, job.check_labels)
    monitor(0.9, "Saving")
    _save(result, guard)
    return result


def _checked(result: Result, landmarks: list[Landmarks], labels: File | None) -> Result:
    from ..quality.checks import check_contours, check_landmarks, with_checks

    checks = check_landmarks(result, *landmarks) if landmarks else []
    if labels:
        drawn = read_contours(labels, result.warped)
        own, unmatched = check_contours(result, drawn)
        assumptions = result.assumptions + about("The on-board contours", drawn.assumptions) + unmatched
        checks, result = checks + own, replace(result, assumptions=assumptions)
    return with_checks(result, checks)
