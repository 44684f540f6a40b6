"""The process behind the Slicer panel. It stays warm between jobs and speaks JSON, one message to a line.

In:  {"id": 1, "task": "estimate", "arguments": {...}}, or {"cancel": 1}.
Out: {"id": 1, "event": "progress" | "listening" | "frame" | "warning", ...}, then "done", "cancelled" or "failed".
It ends when its input closes. Each task imports what it needs, so that a missing package is an ordinary failure.
"""

import itertools
import json
import logging
import os
import queue
import shutil
import sys
import threading
import traceback
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from ..errors import Cancelled, about, one_line
from ..identity import ANONYMOUS, Identity
from ..io.scan_options import ScanOptions
from ..memory import tune_process
from .jobs import EstimateJob, TrackJob

if TYPE_CHECKING:
    from ..series import Frame
    from ..volume import Volume

Json = dict[str, Any]
SCRATCH_PREFIX = "cmetainr-panel-"
SAME_PLACE_MM = 0.1


@dataclass(frozen=True)
class Call:
    """One task's line to the panel."""

    id: int
    replies: IO[str]
    withdrawn: set[int]

    def send(self, event: str, **values: Any) -> None:
        self.replies.write(json.dumps({"id": self.id, "event": event, **values}) + "\n")
        self.replies.flush()

    def progress(self, fraction: float, message: str) -> None:
        self.send("progress", fraction=float(fraction), message=message)

    def cancelled(self) -> bool:
        return self.id in self.withdrawn


def _inspect(call: Call, path: str, scan_options: Json, prior: Json | None) -> Json:
    from ..grid import Grid
    from .inspect import inspect_file

    return inspect_file(path, ScanOptions(**scan_options), Grid(**prior) if prior else None)


def _origin(volume: "Volume") -> Json:
    """Whose a volume is, and where it lay when that was known."""
    return {"identity": asdict(volume.identity), "corners": volume.grid.corners.tolist()}


def _load(call: Call, folder: str, prior: str, labels: str, series: int | None, scan_options: Json) -> Json:
    """Convert a prior and its contours to files that Slicer reads, or list the volumes to choose from."""
    from ..io.contours import read_contours, write_contours
    from ..io.images import list_volumes, write_image
    from ..io.kspace import is_kspace
    from .inputs import read_prior

    if series is None and not is_kspace(prior) and len(volumes := list_volumes(prior)) > 1:
        return {"volumes": volumes}
    volume = read_prior(prior, series, ScanOptions(**scan_options))
    values = abs(volume.array) if volume.array.dtype.kind == "c" else volume.array
    write_image(values, volume.grid, Path(folder, "prior.nrrd"))
    assumptions = about("The prior", volume.assumptions)
    if labels:
        write_contours(contours := read_contours(labels, volume), Path(folder, "labels.nrrd"))
        assumptions += about("The contours", contours.assumptions)
    return {"origin": _origin(volume), "assumptions": assumptions}


def _identity(source: Json | None) -> Identity:
    """That of a node. One that was moved since it was loaded has left its DICOM frame of reference."""
    import numpy as np

    from ..io.images import read_volume

    if not source:
        return ANONYMOUS
    origin = source.get("origin") or _origin(read_volume(source["dicom"], 1))
    identity = Identity(**origin["identity"])
    distances = np.linalg.norm(np.array(origin["corners"])[:, None] - source["corners"], axis=-1)
    return identity if distances.min(1).max() < SAME_PLACE_MM else Identity(identity.patient_id)


def _with_options(job: Json, sources: Json) -> Json:
    return job | {"scan_options": ScanOptions(**job["scan_options"]), "prior_identity": _identity(sources.get("prior"))}


def _estimate(call: Call, job: Json, sources: Json) -> Json:
    from .estimate import estimate_files

    estimating = EstimateJob(**_with_options(job, sources), onboard_identity=_identity(sources.get("onboard_image")))
    result = estimate_files(estimating, call.progress, call.cancelled)
    return {"identities": {"prior": asdict(result.prior.identity), "scan": asdict(result.scan_identity)}}


def _track(call: Call, folder: str, job: Json, sources: Json) -> Json:
    """Each frame's field goes through a file in `folder`, which the panel removes once it has read it."""
    from ..io.images import write_field
    from .live import log
    from .track import track_files

    tracking, count = TrackJob(**_with_options(job, sources)), itertools.count()

    def on_frame(frame: "Frame") -> None:
        write_field(frame.field, path := Path(folder, f"frame{next(count)}.nrrd"))
        call.send("frame", **vars(frame) | {"field": str(path)})

    def on_warning(record: logging.LogRecord) -> bool:
        call.send("warning", message=record.getMessage())
        return False

    log.addFilter(on_warning)
    try:
        track_files(tracking, call.progress, call.cancelled, on_frame, lambda port: call.send("listening", port=port))
    finally:
        log.removeFilter(on_warning)
    return {}


def _export(call: Call, **arguments: Any) -> Json:
    from .export import export

    exported = export(**arguments)
    return {"files": len(exported.files), "notes": exported.notes}


def _sample(call: Call, folder: str) -> Json:
    if not Path(folder, "kspace.mrd").exists():
        from .demo import write_demo_case

        write_demo_case(folder)
    return {}


def _score(call: Call, case: str, field: str) -> Json:
    from ..io.images import read_field
    from .demo import score_demo

    return asdict(score_demo(case, read_field(field)))


TASKS: dict[str, Callable[..., Json]] = {
    "inspect": _inspect,
    "load": _load,
    "estimate": _estimate,
    "track": _track,
    "export": _export,
    "sample": _sample,
    "score": _score,
}


def explain(error: Exception) -> str:
    """One line for the user."""
    if line := one_line(error):
        return line
    if isinstance(error, ModuleNotFoundError):
        return f"The worker's Python has no package {error.name}. Install it there, or choose another under Set-up."
    traceback.print_exception(error)
    return f"cMeta-INR failed unexpectedly ({type(error).__name__}: {error}). Slicer's error log has the details."


def _answer(call: Call, task: str, arguments: Json) -> None:
    try:
        if call.cancelled():
            raise Cancelled
        call.send("done", **TASKS[task](call, **arguments))
    except Cancelled:
        call.send("cancelled")
    except Exception as error:  # noqa: BLE001  the worker outlives any one job
        call.send("failed", message=explain(error))


def _listen(requests: IO[bytes], waiting: "queue.SimpleQueue[Json]", withdrawn: set[int], scratch: Path) -> None:
    """The input closes even if Slicer crashes, or kills only the launcher that started this interpreter."""
    try:
        for request in map(json.loads, requests):
            if "cancel" in request:
                withdrawn.add(request["cancel"])
            else:
                waiting.put(request)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)


def serve(scratch: Path) -> None:
    """Answer requests in turn. `scratch` holds the panel's temporary files, and is removed at the end."""
    if not scratch.name.startswith(SCRATCH_PREFIX):
        raise SystemExit(f"{scratch} would be removed, so its name must start with {SCRATCH_PREFIX}")
    # Private copies of both streams: stray prints must not break a message, and on Windows a pending read of
    # the standard input blocks the loading of DLLs.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    waiting: queue.SimpleQueue[Json] = queue.SimpleQueue()
    withdrawn: set[int] = set()
    threading.Thread(target=_listen, args=(requests, waiting, withdrawn, scratch), daemon=True).start()
    while True:
        request = waiting.get()
        _answer(Call(request["id"], replies, withdrawn), request["task"], request["arguments"])


if __name__ == "__main__":
    tune_process()
    serve(Path(sys.argv[1]))
