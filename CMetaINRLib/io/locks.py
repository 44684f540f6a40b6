"""Keeping two processes from changing or reading one folder's files at the same moment."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for a folder, and hold it. The system frees it if the process dies, and no file stays behind.

    A folder that is missing, or that its file system cannot lock, is not held.
    """
    with ExitStack() as release:
        with suppress(OSError):
            _hold(folder, release)
        yield


if sys.platform == "win32":

    def _hold(folder: Path, release: ExitStack) -> None:
        while True:
            with suppress(FileExistsError):
                release.callback(os.close, os.open(folder / ".lock", os.O_CREAT | os.O_EXCL | os.O_TEMPORARY))
                return
            time.sleep(0.05)

else:
    import fcntl

    def _hold(folder: Path, release: ExitStack) -> None:
        release.callback(os.close, descriptor := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
        fcntl.flock(descriptor, fcntl.LOCK_EX)
