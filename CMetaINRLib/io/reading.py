"""What every reader does about a file that is missing or broken, or that offers a choice."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError, flag

MOST_OFFERS = 4  # in a message


class Damage(ValueError):
    """A file breaks the rules of its own format. The message is a clause that says how."""


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Check that `path` holds something, and turn a failure to parse it into one line.

    Parsers raise the same exceptions for a damaged file as for a sound one that they do not know, so only `Damage`
    is called damage.
    """
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{path} is empty. Copy or export it again.")
    try:
        yield
    except InputError:
        raise
    except Damage as error:
        raise InputError(f"{path} is damaged: {error}. Copy or export it again.") from error
    except MemoryError as error:
        raise InputError(f"{path} does not fit in memory. Check its header, or use a smaller part of it.") from error
    except PermissionError as error:
        raise InputError(f"{path} is closed to you. Ask for the right to read it, or copy it.") from error
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[-1][-160:].strip()
        raise InputError(
            f"{path} cannot be read as {kind} ({cause}). Check that it is whole and of that type, or convert it."
        ) from error


def choose(path: Path, descriptions: list[str], series: int | str | None, option: str = "series") -> int:
    """Return the index of the volume that `series` numbers from 1. With only one on offer, it may be None.

    Args:
        option: the name under which the user makes this choice.
    """
    numbers = [str(number) for number in range(1, len(descriptions) + 1)]
    if series is None and len(numbers) == 1:
        return 0
    if str(series) in numbers:
        return numbers.index(str(series))
    offers = [f"{number} = {text}" for number, text in zip(numbers, descriptions, strict=True)]
    if len(offers) > MOST_OFFERS:
        offers[MOST_OFFERS - 1 :] = [f"and {len(offers) - MOST_OFFERS + 1} more, which `cmetainr inspect` lists"]
    cause = f"holds {len(numbers)} volumes" if series is None else f"has no volume {series}"
    raise InputError(f"{path} {cause}. Choose one with {flag(option)} NUMBER: {'; '.join(offers)}.")
