"""What every reader does about a file that is missing or broken."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError, flag


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Check that `path` holds something, and turn a failure to parse it into one line.

    Parsers raise every type of exception on a damaged file, so none is singled out.
    """
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{path} is empty. Copy or export it again.")
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{path} does not fit in memory. Check its header, or use a smaller part of it.") from error
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[-1][-160:].strip()
        raise InputError(
            f"{path} cannot be read as {kind} ({cause}). It is damaged, cut short or of another type: export it again."
        ) from error


def choose(path: Path, descriptions: list[str], series: int | str | None) -> int:
    """The index of the volume that `series` numbers from 1. With only one on offer, it may be None."""
    numbers = [str(number) for number in range(1, len(descriptions) + 1)]
    if series is None and len(numbers) == 1:
        return 0
    if str(series) in numbers:
        return numbers.index(str(series))
    offers = "; ".join(f"{number} = {text}" for number, text in zip(numbers, descriptions, strict=True))
    cause = f"holds {len(numbers)} volumes" if series is None else f"has no volume {series}"
    raise InputError(f"{path} {cause}. Choose one with {flag('series')} NUMBER: {offers}.")
