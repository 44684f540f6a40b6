"""Timing a process, and printing tables."""

import subprocess
import sys
from collections.abc import Iterable, Sequence

COMMAND = [sys.executable, "-m", "CMetaINRLib"]
# A child's peak memory counts its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20)
"""


def timed(command: Sequence[object]) -> list[float]:
    """Seconds and peak GB of a whole process. Linux only."""
    done = subprocess.run([sys.executable, "-c", LAUNCHER, *map(str, command)], capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return [*map(float, done.stdout.split())]


def print_row(*cells: object) -> None:
    """A row of a Markdown table."""
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_header(cells: Iterable[str]) -> None:
    names = [*cells]
    print()
    print_row(*names)
    print("|---" * len(names) + "|")
