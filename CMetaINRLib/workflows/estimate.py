"""An estimate from files to a result folder."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from ..arguments import checks_arguments
from ..errors import InputError
from ..io.contours import read_contours
from ..io.images import read_volume
from ..io.kspace import read_scan
from ..io.landmarks import read_landmarks
from ..io.results import write_result
from ..progress import CancelCallback, Monitor, ProgressCallback
from ..result import Result
from ..scan import Scan
from ..volume import Volume
from .jobs import EstimateJob
from .prior_side import given, read_prior_side
from .reference import reference_of


@checks_arguments
def save_result(result: Result, folder: Path | str) -> None:
    """Write a result and its reports. An earlier result in `folder` moves into `previous/`."""
    from ..reporting.page import result_page

    write_result(result, Path(folder), lambda: result_page(result))


def _read_onboard(job: EstimateJob) -> Scan | Volume:
    if job.kspace and not job.onboard_image and job.spokes is None:
        return read_scan(job.kspace, job.scan_options)
    if job.kspace or not job.onboard_image:
        raise InputError("Give either --kspace, or --onboard-image and perhaps --spokes.")
    image = read_volume(job.onboard_image)
    image = replace(image, identity=job.onboard_identity or image.identity)
    if job.spokes is None:
        return image
    from ..physics.simulation import simulate

    return simulate(image, job.spokes, noise=0)


@checks_arguments
def estimate_files(
    job: EstimateJob, progress: ProgressCallback | None = None, cancelled: CancelCallback | None = None
) -> Result:
    """Read, estimate and save. The files are read before torch loads, so that bad input is refused at once."""
    monitor = Monitor(progress, cancelled)
    monitor(0, "Reading")
    side, scan = read_prior_side(job), _read_onboard(job)
    landmarks = [read_landmarks(path) for path in job.check_landmarks or ()]
    with ThreadPoolExecutor(1) as pool:
        provenance = pool.submit(given, job)
        started = 0.5 if job.reference_scan else 0.05
        reference = reference_of(job, side, monitor.part(0.05, started))
        from ..pipelines.estimate import estimate

        result = estimate(
            side.prior,
            scan,
            side.contours,
            reference=reference,
            model=job.model,
            preset=job.preset,
            device=job.device,
            initial_transform=side.initial_transform,
            distortion=side.distortion,
            progress=monitor.part(started, 0.9),
        )
    result = replace(result, provenance=result.provenance | provenance.result())
    if landmarks or job.check_labels:
        from ..quality.checks import check_contours, check_landmarks, with_checks

        checks = check_landmarks(result, *landmarks) if landmarks else []
        checks += check_contours(result, read_contours(job.check_labels, result.warped)) if job.check_labels else []
        result = with_checks(result, checks)
    monitor(0.9, "Saving")
    save_result(result, job.output)
    return result
