"""The one way in which files are written, so that none looks whole before it is, and nothing earlier is lost."""

import errno
import itertools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from ..errors import flag
from .guard import README, REPORT, Guard
from .locks import locked

PREVIOUS = "previous"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def _scratch(guard: Guard) -> Iterator[Path]:
    guard.displaced(())
    try:
        guard.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            prefix=".incomplete-", dir=guard.folder, ignore_cleanup_errors=True
        ) as scratch:
            yield Path(scratch)
    except OSError as error:
        if not any(getattr(each, "errno", None) in NO_ROOM for each in (error, error.__cause__)):  # pydicom wraps it
            raise
        raise OSError(
            f"There is no room left in {guard.folder}. Free some disk space, or name another {flag('output')}."
        ) from error


@contextmanager
def staged_folder(guard: Guard, last: str | None = None) -> Iterator[Path]:
    """Yield a scratch folder whose content moves into the guard's folder if the block succeeds.

    What the guard says it displaces first moves into a new subfolder of `previous/`.

    Args:
        last: the file that marks the set as whole, if not a report or a README. It leaves first and arrives last.
    """
    marks = (last, REPORT, README)
    with _scratch(guard) as scratch:
        yield scratch
        written = sorted((path.name for path in scratch.iterdir()), key=lambda name: name in marks)
        with locked(guard.folder):
            if leaving := sorted(guard.displaced(written), key=lambda path: path.name not in marks):
                archive = _new_archive(guard.folder)
                for path in leaving:
                    path.rename(archive / path.name)
            for name in written:
                (scratch / name).rename(guard.folder / name)


def _new_archive(folder: Path) -> Path:
    stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    names = itertools.chain([stamp], (f"{stamp}_{count}" for count in itertools.count(2)))
    archive = next(path for name in names if not (path := folder / PREVIOUS / name).exists())
    archive.mkdir(parents=True)
    return archive


@contextmanager
def staged_file(guard: Guard, name: str) -> Iterator[Path]:
    """Yield a scratch path that becomes the file `name`, as in `staged_folder`. A refusal comes before the block."""
    guard.displaced([name])
    with staged_folder(guard) as scratch:
        yield (path := scratch / name.lower())  # ITK writes only lower-case suffixes
        path.rename(scratch / name)


@contextmanager
def replaced_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` in one step. It is for a run's own record of its progress."""
    with _scratch(Guard(path.parent)) as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(path)
