"""The manual's commands run as written, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from CMetaINRLib.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SHORTENED = {"train": "--steps 1 --meta-steps 1 --batch 1", "evaluate": "--spokes 5"}


def steps_of(page: Path) -> list[list[str] | str]:
    """The words of each of our commands, and each Python example."""
    steps = []
    for language, code in re.findall(r"```(sh|console|python)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        lines = re.findall(r"^(?:\$ )?cmetainr (.*)", code.replace("\\\n", ""), re.MULTILINE)
        steps += [code] if language == "python" else map(shlex.split, lines)
    return steps


def serve_and_replay(listening: list[str], replaying: list[str]) -> None:
    command = [sys.executable, "-m", "CMetaINRLib", *listening, "--listen", "0"]  # any free port
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as server:
        try:
            port = re.findall(r"\d+", server.stderr.readline())[-1]
            assert main([*replaying, "--port", port]) == 0
            assert any("Saved" in line for line in server.stderr)
        finally:
            server.terminate()


@pytest.mark.parametrize("page", [*filter(steps_of, PAGES)], ids=lambda page: page.name)
def test_commands_and_examples(page, clinic_folder):
    steps = iter(steps_of(page))
    for step in steps:
        if isinstance(step, str):
            exec(step, {})
        elif "--listen" in step:
            serve_and_replay(step, next(steps))
        else:
            assert main(step + SHORTENED.get(step[0], "").split()) == 0, step


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
