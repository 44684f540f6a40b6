"""What each part contributes, on hearts kept out of training. Times are CPU seconds on one thread.

Each row's result is kept in the work folder, so that a run can be continued. Delete it after any change.
"""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from CMetaINRLib import Field, read_contours, read_field, read_scan, read_volume
from CMetaINRLib.fitting.spline_stages import StartCorrection
from CMetaINRLib.fitting.state import FitState
from CMetaINRLib.networks.model import Model, load_model
from CMetaINRLib.physics.propagation import propagate
from CMetaINRLib.pipelines.outcome import field_of
from CMetaINRLib.pipelines.presets import COARSE_MM, STAGES, START, coarse_stages, fine_stages
from CMetaINRLib.reporting.plots import Line, line_plot
from CMetaINRLib.training.cohort import find_patients, read_patient, split

from .fits import fitted
from .measuring import print_header, print_row
from .referee import Referee, parser_with_referee, referee_of
from .variants import AS_PAPER, ROWS, TEMPLATES, Row, field_of_row, learn_templates, untrained

CPU, SPOKES, BUDGETS = torch.device("cpu"), (5, 9, 13), (0, 6, 12, 30, 60, 150)
STARTS = {
    "Random weights": Row("random"),
    "The modulated template": Row("cardiac"),
    "The same, added to KS-RegNet's field": Row("cardiac", reference="added", rates=(3e-5,)),
}


class Case:
    def __init__(self, folder: Path) -> None:
        self.folder, self.prior = folder, read_volume(folder / "prior.nrrd")
        self.scan, self.contours = read_scan(folder / "kspace.mrd"), read_contours(folder / "labels.nrrd", self.prior)
        self.truth = read_volume(folder / "truth/0000/labels.nrrd")

    def start(self, model: Model) -> FitState:
        return fitted(START, model, self.prior, self.scan, self.contours, holds_out=False)

    def dice(self, field: Field) -> float:
        found, truth = propagate(field, self.truth.grid, self.prior, self.contours, CPU)[2].layers[0], self.truth.array
        pairs = [(found == value, truth == value) for value in (1, 2, 3)]
        return float(np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs]))


def measured(run: Callable[[Case], Field], cases: list[Case]) -> list[float]:
    """Mean Dice and seconds."""
    found = []
    for case in cases:
        start, field = time.process_time(), run(case)
        seconds = time.process_time() - start
        found.append([case.dice(field), seconds])
    return np.mean(found, 0).tolist()


def shipped(case: Case, with_contours: bool = True, with_template: bool = True) -> Field:
    stages = (
        STAGES["default"] if with_template else (*coarse_stages(3, StartCorrection(COARSE_MM), 18), *fine_stages(10))
    )
    contours = case.contours if with_contours else None
    return field_of(fitted(stages, load_model("cardiac", CPU), case.prior, case.scan, contours))


class Comparison:
    def __init__(self, referee: Referee, only: list[str]) -> None:
        self._referee, self._only, self._folder = referee, only, referee.work / "comparison"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._acdc = referee.shared / "data" / "acdc"
        self._tuning = [Case(referee.case(sorted(self._acdc.iterdir())[50]))]
        self._cases = {
            count: [Case(referee.case(each, f"--spokes {count}" * (count != 13))) for each in referee.hearts()[1::4]]
            for count in SPOKES
        }

    def _model(self, name: str) -> Model:
        if name not in ("random", *TEMPLATES):
            return load_model(name, CPU)
        model, path = untrained(name), self._folder / f"{name}.safetensors"
        if name != "random":
            if not path.exists():
                self._learn_templates()
            model.load_state_dict(load_file(path), strict=False)
        return model.requires_grad_(False)

    def _learn_templates(self) -> None:
        files = find_patients(self._acdc)
        patients = [read_patient(each, files[each]) for each in split([*files], 4)[0]]
        for name, model in learn_templates(load_model("cardiac", CPU), patients).items():
            weights = {key: value for key, value in model.state_dict().items() if not key.startswith("regnet")}
            save_file(weights, self._folder / f"{name}.safetensors")

    def _tuned(self, row: Row) -> Callable[[Case], Field]:
        model = self._model(row.model)
        runs = [lambda case, rate=rate: field_of_row(row.with_b(rate_b=rate), case.start(model)) for rate in row.rates]
        return max(runs, key=lambda run: measured(run, self._tuning)[0]) if len(runs) > 1 else runs[0]

    def _kept(self, name: str, compute: Callable[[], list]) -> list | None:
        path = self._folder / f"{name}.json"
        if not path.exists() and any(part in name for part in self._only):
            path.write_text(json.dumps(compute()), encoding="utf-8")
        return json.loads(path.read_bytes()) if path.exists() else None

    def _by_spokes(self, run: Row | Callable[[Case], Field]) -> list:
        run = self._tuned(run) if isinstance(run, Row) else run
        return [measured(run, self._cases[count]) for count in SPOKES]

    def _peer(self) -> list:
        """Its seconds are its own report, on all cores."""

        def scored(case: Case) -> list[float]:
            seconds = self._referee.peer(case.folder)
            return [case.dice(read_field(case.folder / "peer.nrrd")), seconds]

        return [np.mean([*map(scored, self._cases[count])], 0).tolist() for count in SPOKES]

    def methods(self, rows: dict[str, Row]) -> None:
        runs = rows | {
            "cMeta-INR as shipped": shipped,
            "As shipped, without the template": partial(shipped, with_template=False),
            "As shipped, without the contours": partial(shipped, with_contours=False),
        }
        tables = {name: partial(self._by_spokes, run) for name, run in runs.items()} | {
            "BART, then elastix": self._peer
        }
        print_header(["Method", *(f"Dice, {count} spokes" for count in SPOKES), "Seconds"])
        lines = []
        for name, compute in tables.items():
            if found := self._kept(name, compute):
                dice, seconds = np.transpose(found)
                print_row(name, *dice.tolist(), float(seconds.mean()))
                lines.append(Line(name, seconds[-1:], dice[-1:]))
        plot = line_plot(lines, "CPU seconds", "Dice, 13 spokes")
        (self._folder / "comparison.svg").write_text(plot, encoding="utf-8")

    def steps(self) -> None:
        """Each budget is a run of its own, with its own tuned rate."""

        def by_budget(row: Row) -> list:
            return [measured(self._tuned(row.with_b(steps_b=count)), self._cases[13])[0] for count in BUDGETS]

        print_header(["Dice from", *(f"{count} steps" for count in BUDGETS)])
        for name, row in STARTS.items():
            if found := self._kept(f"Steps, {name}", partial(by_budget, row)):
                print_row(name, *found)


def main() -> None:
    parser = parser_with_referee(__doc__)
    parser.add_argument("--kspace-only-model", help="a model trained with --kspace-only, for one more row")
    parser.add_argument("--only", nargs="+", default=[""], help="rows whose names hold one of these")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    comparison, rows = Comparison(referee_of(arguments), arguments.only), dict(ROWS)
    if arguments.kspace_only_model:
        rows["The paper's, trained on k-space alone"] = replace(AS_PAPER, model=arguments.kspace_only_model)
    comparison.methods(rows)
    comparison.steps()


if __name__ == "__main__":
    main()
