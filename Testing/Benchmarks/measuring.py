"""Timing a process, and printing tables."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence

COMMAND = [sys.executable, "-m", "CMetaINRLib"]


def timed(command: Sequence[object]) -> tuple[float, float]:
    """Seconds and peak GB of a whole process. Linux only."""
    start = time.perf_counter()
    process = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def print_row(*cells: object) -> None:
    """A row of a Markdown table."""
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_header(cells: Iterable[str]) -> None:
    names = [*cells]
    print()
    print_row(*names)
    print("|---" * len(names) + "|")
