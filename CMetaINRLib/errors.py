"""The errors that callers are expected to handle, and the wording that messages share."""

from collections.abc import Iterable


class InputError(ValueError):
    """The input cannot be used. The message is one line that names the cause and the remedy."""


class IncompleteFrame(InputError):
    """A frame of a series lacks some of its readouts. The tracker can go on with the next."""

    def __str__(self) -> str:
        return f"A frame lacks some of its readouts. Give whole frames, or set {flag('spokes_per_frame')}."


class Cancelled(Exception):
    """The caller's cancellation callback asked to stop."""


OUT_OF_MEMORY = "The computer ran out of memory. Close other programs, or crop the prior."


def flag(name: str) -> str:
    """Return the command line's name for an argument or a field, as a message quotes it."""
    return "--" + name.replace("_", "-")


def unused(name: str, reason: str) -> str:
    """Return the sentence which tells the user that an option has no effect."""
    return f"{flag(name)} is not used, since {reason}."


def about(subject: str, sentences: Iterable[str]) -> list[str]:
    """Return sentences on one input, each under that input's name, which is never a file's."""
    return [f"{subject}: {sentence[0].lower()}{sentence[1:]}" for sentence in sentences]


def one_line(error: BaseException) -> str | None:
    """Return the cause and remedy of an error that the user can mend, or None if it is a fault of ours."""
    if isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error):  # torch raises a plain RuntimeError
        return OUT_OF_MEMORY
    return " ".join(str(error).split()) if isinstance(error, InputError | OSError) else None
