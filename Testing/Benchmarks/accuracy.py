"""Accuracy and verdicts on the referee's cases."""

from pathlib import Path

import numpy as np

from CMetaINRLib import EstimateJob, estimate_files
from CMetaINRLib.fitting.spline_stages import StartCorrection
from CMetaINRLib.io.images import write_field
from CMetaINRLib.physics.warping import vectors_at
from CMetaINRLib.pipelines import presets

from .measuring import print_header, print_row
from .referee import files_of, means, parser_with_referee, referee_of

# As many steps as the default.
NO_MODEL = (*presets.coarse_stages(0, StartCorrection(presets.COARSE_MM), 22), *presets.fine_stages(10))
# Anatomy, the referee's options, and the stride through the patients.
SUITES = [
    ("hearts", "", 1),
    ("hearts", "--spokes 5", 1),
    ("hearts", "--scanner", 1),
    ("hearts", "--motion reverse", 2),
    ("hearts", "--motion none", 4),
    ("abdomens", "", 1),
    ("abdomens", "--scanner", 2),
    ("abdomens", "--motion reverse", 3),
    ("abdomens", "--motion none", 5),
    ("abdomens", "--trajectory kooshball", 3),
    ("abdomens", "--contrast 0.7", 3),
    ("abdomens", "--setup", 3),
]


def main() -> None:
    parser = parser_with_referee(__doc__)
    parser.add_argument("--model", default="general", help="or none, for the fit alone")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--suites", type=int, nargs="+", default=range(len(SUITES)), help="rows of the table, from 0")
    parser.add_argument("--stride", type=int, help="take every Nth patient")
    parser.add_argument("--first", type=int, default=0, help="the patient to start at")
    arguments = parser.parse_args()
    method = {"model": arguments.model, "preset": arguments.preset}
    if arguments.model == "none":
        presets.STAGES[arguments.preset], method["model"] = NO_MODEL, "general"
    referee = referee_of(arguments)
    print_header(
        [
            "Cases",
            "n",
            "Dice",
            "Centre error",
            "Point error",
            "Folded %",
            "Mean motion",
            "Accepted",
            "Rejected",
            "Dice if accepted, if not",
        ]
    )
    for anatomy, options, stride in (SUITES[index] for index in arguments.suites):
        scores, verdicts = [], []
        for source in getattr(referee, anatomy)()[arguments.first :: arguments.stride or stride]:
            case = referee.case(source, options)
            output = case / f"{Path(arguments.model).stem}-{arguments.preset}"
            result = estimate_files(EstimateJob(**files_of(case), output=output, **method))
            write_field(result.field, output / "scored.nrrd")  # a rejected field is scored too
            inside = result.contours.grid.points(np.argwhere(result.contours.layers[0]))
            motion = np.linalg.norm(vectors_at(result.field, inside), axis=1).mean()
            scores.append(referee.score(case, output / "scored.nrrd") | {"motion": motion})
            verdicts.append(result.verdict)
        mean, dice, accepted = (
            means(scores),
            np.array([each["dice"] for each in scores]),
            np.equal(verdicts, "accepted"),
        )
        print_row(
            f"{anatomy} {options}",
            len(scores),
            *(mean.get(name, "") for name in ("dice", "centre_error_mm", "point_error_mm", "folded_percent", "motion")),
            accepted.sum(),
            verdicts.count("rejected"),
            ", ".join(f"{part.mean():.3f}" for part in (dice[accepted], dice[~accepted]) if len(part)),
        )


if __name__ == "__main__":
    main()
