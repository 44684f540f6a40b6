"""An image file in, a k-space file out."""

from pathlib import Path
from typing import Any

from ..errors import about
from ..io.guard import Guard
from ..io.images import read_volume
from ..io.mrd import write_mrd
from ..io.staging import staged_file

NAME = "kspace.mrd"


def simulate_file(image: Path | str, output: Path | str, series: int | str | None = None, **sampling: Any) -> list[str]:
    """Write `kspace.mrd` into the `output` folder, and return what was assumed. `sampling` goes to `simulate`."""
    volume = read_volume(image, series)
    from ..physics.simulation import simulate

    scan = simulate(volume, **sampling)
    with staged_file(Guard(Path(output), [image]), NAME) as scratch:
        write_mrd(scan, scratch)
    return about("The image", volume.assumptions)
