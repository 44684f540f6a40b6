"""The errors that callers are expected to handle."""


class InputError(ValueError):
    """The input cannot be used. The message is one line that names the cause and the remedy."""


class Cancelled(Exception):
    """The caller's cancellation callback asked to stop."""


OUT_OF_MEMORY = "The computer ran out of memory. Close other programs, or crop the prior."


def flag(name: str) -> str:
    """Return the command line's name for an argument or a field, as a message quotes it."""
    return "--" + name.replace("_", "-")


def one_line(error: BaseException) -> str | None:
    """Return the cause and remedy of an error that the user can mend, or None if it is a fault of ours."""
    if isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error):  # torch raises a plain RuntimeError
        return OUT_OF_MEMORY
    return " ".join(str(error).split()) if isinstance(error, InputError | OSError) else None
