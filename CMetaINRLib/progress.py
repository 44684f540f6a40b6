"""Progress and cancellation for long jobs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from .errors import Cancelled

Item = TypeVar("Item")
ProgressCallback = Callable[[float, str], object]
CancelCallback = Callable[[], bool]


@dataclass(frozen=True)
class Monitor:
    """Maps a stage's own progress, 0 to 1, onto its share of the whole job."""

    progress: ProgressCallback | None = None
    cancelled: CancelCallback | None = None
    start: float = 0.0
    stop: float = 1.0

    def __call__(self, fraction: float, message: str) -> None:
        """Report, and raise `Cancelled` if the caller wants to stop."""
        if self.cancelled and self.cancelled():
            raise Cancelled("The run was cancelled.")
        if self.progress:
            self.progress(self._overall(fraction), message)

    def over(self, items: Iterable[Item], count: int, message: str) -> Iterator[Item]:
        """Yield `count` items, and report before each is used."""
        for done, item in enumerate(items):
            self(done / count, message)
            yield item

    def part(self, start: float, stop: float) -> "Monitor":
        """Return the monitor of a stage that spans `start` to `stop` of this one."""
        return Monitor(self.progress, self.cancelled, self._overall(start), self._overall(stop))

    def _overall(self, fraction: float) -> float:
        return self.start + fraction * (self.stop - self.start)


SILENT = Monitor()
