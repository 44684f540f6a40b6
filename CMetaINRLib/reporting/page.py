"""The self-contained HTML pages."""

import base64
import io
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from ..fitting.devices import computing
from ..io.results import report_of
from ..result import Result
from ..verdict import Verdict
from .pictures import pictures
from .plots import Line, line_plot


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)


def _data_url(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=93, subsampling=0)  # PNG takes ten times as long
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


@computing()
def result_page(result: Result) -> str:
    """`report.html` of an estimate."""
    misfit = Line(
        "Median slice", range(1, len(result.convergence) + 1), [100 * each**0.5 for each in result.convergence]
    )
    return (
        _templates()
        .get_template("result.html")
        .render(
            report_of(result),
            pictures={caption: _data_url(image) for caption, image in pictures(result).items()},
            plot=line_plot([misfit], "Step", "k-space misfit (% of signal)"),
        )
    )


def series_page(report: dict[str, Any]) -> str:
    """`report.html` of a tracked series."""
    frames, plots = report["frames"], {}
    trusted = [frame for frame in frames if frame["verdict"] != Verdict.REJECTED]
    for name in frames[0]["shifts_mm"]:
        times = [frame["time"] for frame in trusted]
        lines = [
            Line(side, times, [frame["shifts_mm"][name][axis] for frame in trusted])
            for axis, side in enumerate(("Left", "Posterior", "Superior"))
        ]
        plots[f"{name}: shift from the prior, in frames that were not rejected"] = line_plot(lines, "Time (s)", "mm")
    misfit = Line("Median slice", [frame["time"] for frame in frames], [frame["misfit_percent"] for frame in frames])
    plots["What the warped prior leaves unexplained"] = line_plot([misfit], "Time (s)", "% of signal")
    return _templates().get_template("series.html").render(report, plots=plots)
