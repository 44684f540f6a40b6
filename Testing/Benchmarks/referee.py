"""Cases, scores and the peer from the referee: scripts and scans that share no code with this project."""

import argparse
import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Referee:
    """`shared` holds referee/ and data/; `python` has the referee's requirements; `work` keeps cases between runs."""

    shared: Path
    python: Path
    work: Path

    def _call(self, script: str, *arguments: object) -> str:
        command = [self.python, "-B", self.shared / "referee" / script, *arguments]
        return subprocess.run([*map(str, command)], check=True, capture_output=True, text=True).stdout

    def hearts(self) -> list[Path]:
        """Every fourth ACDC patient: those that `train` keeps out of the cardiac model."""
        return sorted((self.shared / "data" / "acdc").iterdir())[3::4]

    def abdomens(self) -> list[Path]:
        return sorted((self.shared / "data" / "chaos").glob("image_*"))

    def measured(self, kind: str) -> list[Path]:
        """The folders of `twins` or `liver`, whose scan is not just the prior, warped."""
        return sorted((self.shared / "data" / kind).iterdir())

    def case(self, source: Path, options: str = "") -> Path:
        """The folder of a case, seeded by its source's number unless the options give a seed."""
        name = source.name.split(".")[0]
        folder = self.work / "".join([name, *options.split()])
        if not (folder / "made").exists():
            script = "make_real_case.py" if (source / "onboard.nrrd").exists() else "make_case.py"
            self._call(
                script, source, folder, "--seed", int("0" + "".join(filter(str.isdigit, name))), *options.split()
            )
            (folder / "made").touch()
        return folder

    def score(self, case: Path, field: Path | None, frame: int = 0) -> dict[str, float]:
        return json.loads(self._call("score.py", case, *[field] * bool(field), "--frame", frame))

    def peer(self, case: Path) -> float:
        """Write case/peer.nrrd, and return the seconds that the peer reports, which leave out its imports."""
        return json.loads(self._call("peer.py", case, case / "peer.nrrd").splitlines()[-1])["seconds"]


def parser_with_referee(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="holds referee/ and data/")
    parser.add_argument("--python", type=Path, required=True, help="with the referee's requirements")
    parser.add_argument("--work", type=Path, required=True, help="a scratch folder")
    return parser


def referee_of(arguments: argparse.Namespace) -> Referee:
    return Referee(arguments.shared.resolve(), arguments.python, arguments.work.resolve())


def files_of(case: Path) -> dict[str, Path]:
    return {"prior": case / "prior.nrrd", "kspace": case / "kspace.mrd", "labels": case / "labels.nrrd"}


def options_of(case: Path, output: Path) -> list[str]:
    return [f"--{name}={path}" for name, path in (files_of(case) | {"output": output}).items()]


def means(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([each[name] for each in scores])) for name in scores[0]}
