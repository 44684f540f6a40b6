"""What the commands share: the progress bar and the options that choose how to compute."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..catalogue import PRESETS, named_models
from ..progress import ProgressCallback


def add_device_option(parser: argparse.ArgumentParser) -> None:
    """--device."""
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N (default: auto)")


def add_method_options(parser: argparse.ArgumentParser) -> None:
    """--model, --preset and --device."""
    parser.add_argument("--model", default="general", help=f"{', '.join(named_models())} or a file (default: general)")
    parser.add_argument(
        "--preset", default="default", choices=PRESETS, help="; ".join(f"{a}: {b.lower()}" for a, b in PRESETS.items())
    )
    add_device_option(parser)


def print_assumptions(sentences: Sequence[str]) -> None:
    """Tell the user what was assumed, left out or not used."""
    if sentences:
        print("Assumed:", *sentences, sep="\n  ")


@contextmanager
def progress_bar(also_in_logs: bool = False) -> Iterator[ProgressCallback | None]:
    """A bar on stderr if that is a terminal. Elsewhere stderr is kept for errors, unless the job is a long one."""
    interactive = sys.stderr.isatty()
    if not interactive and not also_in_logs:
        yield None
        return
    from tqdm import tqdm

    layout = "{percentage:3.0f}% |{bar:20}| {elapsed}<{remaining} {desc}"
    with tqdm(
        total=1.0,
        bar_format=layout,
        leave=False,
        miniters=0,
        mininterval=0.1 if interactive else 30,
        maxinterval=60,
        delay=0.01,
    ) as bar:

        def show(fraction: float, message: str) -> None:
            bar.set_description_str(message, refresh=False)
            if not bar.n:  # a resumed run starts partway, and that jump says nothing of its speed
                bar.initial = bar.n = bar.last_print_n = min(fraction, 1.0)
            bar.update(min(fraction, 1.0) - bar.n)

        yield show
