"""Time every feature through Python, the command line and the panel's worker, at four sizes.

Python and the worker are timed warm. Commands are whole processes, imports included.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from CMetaINRLib import Grid
from CMetaINRLib.phantoms.phantom import Phantom
from CMetaINRLib.workflows.worker import SCRATCH_PREFIX
from Testing import clinic

from .features import FRAMES, Feature, features
from .measuring import COMMAND, print_header, print_row, timed

SIZES = {  # shape, spacing, coils
    "slice": ((1, 256, 256), (6, 1.4, 1.4), 1),
    "heart": ((10, 216, 256), (10, 1.5, 1.5), 1),
    "abdomen": ((32, 256, 256), (6, 1.4, 1.4), 1),
    "large": ((80, 512, 512), (2.5, 0.75, 0.75), 32),
}
WARM_ENOUGH = 5.0  # seconds; beside these, loading is nothing, and one run will do


def draw(size: str, folder: Path) -> None:
    shape, spacing, coils = SIZES[size]
    phantom = Phantom(Grid.around(shape, spacing), seed=[*SIZES].index(size), excursion=10 if shape[0] > 1 else 1)
    folder.mkdir(parents=True, exist_ok=True)
    clinic.write_prior(folder, phantom)
    clinic.write_scan(folder, onboard := phantom.moved()[0], coils)
    clinic.write_series(folder / "series.mrd", [phantom.prior, onboard], FRAMES, coils)
    (folder / "drawn").touch()


@contextmanager
def worker() -> Iterator[subprocess.Popen]:
    command = [sys.executable, "-m", "CMetaINRLib.workflows.worker", tempfile.mkdtemp(prefix=SCRATCH_PREFIX)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield process


def ask(process: subprocess.Popen, task: str, arguments: dict) -> None:
    print(json.dumps({"id": 1, "task": task, "arguments": arguments}, default=str), file=process.stdin, flush=True)
    last = next(each for each in map(json.loads, process.stdout) if each["event"] in ("done", "failed"))
    assert last["event"] == "done", last


def warm_seconds(action) -> float:
    for _ in range(2):
        start = time.perf_counter()
        action()
        if (seconds := time.perf_counter() - start) > WARM_ENOUGH:
            break
    return seconds


def row(feature: Feature, process: subprocess.Popen) -> list:
    feature.prepare()
    python = warm_seconds(feature.python)
    command = timed([*COMMAND, *feature.command()]) if feature.command else ("", "")
    return [feature.name, python, *command, warm_seconds(lambda: ask(process, *feature.task)) if feature.task else ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a scratch folder; the large case takes 10 GB")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=[*SIZES])
    parser.add_argument("--only", nargs="+", default=[""], help="features whose names hold one of these")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    for size in arguments.sizes:
        folder, coils = arguments.work.resolve() / size, SIZES[size][2]
        if not (folder / "drawn").exists():
            draw(size, folder)
        print_header([size.capitalize(), "Python (s)", "Command (s)", "Its peak GB", "Worker (s)"])
        with worker() as process:
            for feature in features(folder, coils, arguments.device):
                if any(part in feature.name for part in arguments.only):
                    print_row(*row(feature, process))


if __name__ == "__main__":
    main()
