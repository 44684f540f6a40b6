"""Writing so that nothing half-written looks like a result, and nothing earlier is lost."""

import errno
import itertools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from ..errors import InputError, flag

PREVIOUS = "previous"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, so nothing can be written into it. Name a folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".incomplete-", dir=folder, ignore_cleanup_errors=True) as scratch:
            yield Path(scratch)
    except OSError as error:
        if not any(getattr(each, "errno", None) in NO_ROOM for each in (error, error.__cause__)):  # pydicom wraps it
            raise
        raise OSError(
            f"There is no room left in {folder}. Free some disk space, or name another {flag('output')}."
        ) from error


@contextmanager
def staged_folder(folder: Path, owned: tuple[str, ...] = (), last: str | None = None) -> Iterator[Path]:
    """Yield a scratch folder whose content moves into `folder` if the block succeeds.

    What it would replace first moves into a new subfolder of `previous/`. Other files are left alone.

    Args:
        owned: further names that belong to an earlier result, and leave with it.
        last: the file that marks a result as whole; it leaves first and arrives last.
    """
    with _scratch(folder) as scratch:
        yield scratch
        written = sorted((path.name for path in scratch.iterdir()), key=lambda name: name == last)
        earlier = [
            name for name in sorted({*written, *owned}, key=lambda name: name != last) if (folder / name).exists()
        ]
        if earlier:
            stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
            names = itertools.chain([stamp], (f"{stamp}_{count}" for count in itertools.count(2)))
            archive = next(path for name in names if not (path := folder / PREVIOUS / name).exists())
            archive.mkdir(parents=True)
            for name in earlier:
                (folder / name).rename(archive / name)
        for name in written:
            (scratch / name).rename(folder / name)


@contextmanager
def replaced_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` in one step if the block succeeds."""
    with _scratch(path.parent) as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(path)
