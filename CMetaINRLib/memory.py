"""This process's memory: refusing a job that cannot fit, and not wasting time on what does."""

import ctypes
import gc
import os
import platform
import sys
from contextlib import suppress
from pathlib import Path

from .errors import InputError

TRIFLE = 2**27  # bytes; not worth the time that asking the system takes
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
BYTES_PER_SAMPLE = 40  # of k-space in a file of arrays: complex doubles, and our copies of them
CONTAINER = Path("/sys/fs/cgroup")


def tune_process() -> None:
    """For a process of our own, before numpy loads; a library must leave these settings to its caller."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # `computing` would leave numpy's threads idle anyway
    os.environ.setdefault("PYTORCH_JIT", "0")  # torchkbnufft would compile, at each import, parts that we never call
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # large tensors then take far fewer page faults
    gc.set_threshold(500_000)  # importing torch makes about that many objects, and no garbage
    # Otherwise glibc hands each step's arrays back to the system, and faults them in again.
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        for setting, size in ((M_MMAP_THRESHOLD, 2**25), (M_TRIM_THRESHOLD, 2**29)):
            ctypes.CDLL(None).mallopt(setting, size)


def free_memory() -> int:
    """Bytes that this process can still take, under any limit on its address space or its container."""
    import psutil

    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if limit != psutil.RLIM_INFINITY:
            room.append(limit - process.memory_info().vms)
        with suppress(OSError, ValueError, KeyError):  # no container, or its limit reads "max"
            used = dict(line.split() for line in (CONTAINER / "memory.stat").read_text().splitlines())
            room.append(int((CONTAINER / "memory.max").read_text()) - int(used["anon"]))
    return max(0, min(room))


def require_memory(size: float, what: str, remedy: str) -> None:
    """Raise `InputError` unless `size` more bytes are free. `what` starts the sentence; `remedy` is a whole one."""
    if size > TRIFLE and size > (free := free_memory()):
        raise InputError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, and {free / 1e9:.1f} GB is free. {remedy}"
        )


def require_array_room(what: str, count: int) -> None:
    """Raise `InputError` unless an array of so many k-space samples can be read."""
    require_memory(BYTES_PER_SAMPLE * count, what, "Save fewer spokes or coils to the file.")
