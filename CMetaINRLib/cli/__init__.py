"""The `cmetainr` command. Each module has `add_arguments(parser)` and `run(arguments)`, which returns the exit status.

Modules import the library inside `run`, so that `--help` never waits for torch.
"""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from ..errors import one_line
from ..memory import tune_process

COMMANDS = ("demo", "simulate", "estimate", "track", "replay", "inspect", "export", "apply", "train", "evaluate")
BAD_INPUT, REJECTED, INTERRUPTED = 2, 3, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """One line, as for any other bad input."""
        self.exit(BAD_INPUT, f"cmetainr: {message}. See `{self.prog} --help`.\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    parser = _Parser(
        prog="cmetainr", description="Find how anatomy has moved, from a prior MRI and a few radial k-space spokes."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    try:
        return arguments.run(arguments)
    except Exception as error:
        if (line := one_line(error)) is None:
            raise
        print("cmetainr:", line, file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("cmetainr: interrupted.", file=sys.stderr)
        return INTERRUPTED


def run() -> None:
    """The console script. Files are closed by now, and unloading torch would only add to the wait."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    tune_process()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too clears away unfinished files
    status = main()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
