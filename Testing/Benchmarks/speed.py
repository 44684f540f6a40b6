"""The whole `estimate` process beside the peer, less the time of importing torch and SimpleITK."""

import sys
import time
from unittest import mock

import numpy as np

from CMetaINRLib import EstimateJob, estimate_files
from CMetaINRLib.pipelines import outcome
from CMetaINRLib.reporting import page

from .measuring import COMMAND, print_header, print_row, timed
from .referee import files_of, options_of, parser_with_referee, referee_of

REPEATS = 3
IMPORTS = [sys.executable, "-c", "import torch, SimpleITK"]


def in_turns(*commands: list) -> list[list[float]]:
    """The least seconds and GB of each command. They take turns, so that all see the same machine."""
    return np.min([[timed(command) for command in commands] for _ in range(REPEATS)], 0).tolist()


def warm_seconds(job: EstimateJob) -> tuple[float, float]:
    """A whole warm call, and its part on the held-out check, the maps, the inverse, the structures and the page."""
    spent = []

    def clocked(module, name):
        function = getattr(module, name)

        def wrapper(*arguments):
            start, result = time.perf_counter(), function(*arguments)
            spent.append(time.perf_counter() - start)
            return result

        return mock.patch.object(module, name, wrapper)

    estimate_files(job)
    parts = [(page, "result_page"), *((outcome, name) for name in ("maps_of", "movement", "gather_evidence"))]
    patches = [clocked(*part) for part in parts]
    for patch in patches:
        patch.start()
    start = time.perf_counter()
    estimate_files(job)
    mock.patch.stopall()
    return time.perf_counter() - start, sum(spent)


def main() -> None:
    parser = parser_with_referee(__doc__)
    parser.add_argument("--cases", type=int, default=2, help="of each anatomy")
    arguments = parser.parse_args()
    referee = referee_of(arguments)
    print(f"--help: {in_turns([*COMMAND, '--help'])[0][0]:.2f} s")
    print_header(
        [
            "Case",
            "Imports (s)",
            "Estimate (s)",
            "Peer (s)",
            "Times as fast",
            "Peak GB",
            "8 coils (s)",
            "8 over 1",
            "Warm call (s)",
            "Of which verdict and report (s)",
            "Peer's scores",
        ]
    )
    for sources in (referee.hearts(), referee.abdomens()):
        for source in sources[1 :: len(sources) // arguments.cases][: arguments.cases]:
            case, coils, output = referee.case(source), referee.case(source, "--scanner"), referee.work / "speed"
            estimates = ([*COMMAND, "estimate", *options_of(each, output)] for each in (case, coils))
            (imports, _), (one, memory), (eight, _) = in_turns(IMPORTS, *estimates)
            peer = referee.peer(case)
            warm = warm_seconds(EstimateJob(**files_of(case), output=output))
            one, eight = one - imports, eight - imports
            print_row(
                case.name,
                imports,
                one,
                peer,
                peer / one,
                memory,
                eight,
                eight / one,
                *warm,
                referee.score(case, case / "peer.nrrd"),
            )


if __name__ == "__main__":
    main()
