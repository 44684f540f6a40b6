"""An estimate and a tracked series as tasks: what goes to the worker, and what becomes of its answers."""

from pathlib import Path
from typing import TYPE_CHECKING

from CMetaINRLib.io.guard import REPORT
from CMetaINRLib.io.results import read_report
from CMetaINRLib.verdict import Verdict

from . import conversion, inputs, results, views
from .process import LAST_EVENTS, Message
from .runner import Task
from .series import Series

if TYPE_CHECKING:
    from .session import Session


def estimating(session: "Session", folder: Path) -> Task:
    settings, chosen = session.settings, inputs.chosen(session.settings, series=False)
    staged, record = inputs.stage(chosen, folder), {"series": False, "inputs": chosen.fingerprint()}
    record["placements"] = {name: conversion.placement(chosen.nodes[name]).tolist() for name in staged.sources}

    def on_done(answer: Message) -> None:
        report = read_report(output := Path(staged.job["output"]))
        settings["record"] = ""  # no verdict may stand beside half-replaced nodes
        results.load_result(output, report, session.outputs, settings.nodes())
        session.keep(record | {"report": report, "identities": answer["identities"]}, output)
        warped = session.outputs["warped"]
        views.show_contours(settings.node("labels"), not warped)
        views.show(warped or settings.node("prior"))

    return Task("estimate", {"job": staged.job, "sources": staged.sources}, on_done, names=staged.names)


def tracking(session: "Session", folder: Path) -> Task:
    """The frames that have arrived stay, however it ends."""
    settings, chosen = session.settings, inputs.chosen(session.settings, series=True)
    staged, record = inputs.stage(chosen, folder), {"series": True, "inputs": chosen.fingerprint()}
    session.series = series = Series(session.outputs, staged.job, settings.nodes())
    simulated = (session.inspection.summary or {}).get("simulated", False)
    unfinished = {"verdict": Verdict.REVIEW, "reasons": ["The series is not complete."], "simulated": simulated}

    def on_frame(frame: Message) -> None:
        first = not series.latest
        series.add(frame)
        if first:
            views.show_contours(settings.node("labels"), False)
            session.keep(record | {"report": unfinished}, None)
        session.changed()

    def on_end() -> None:
        session.series, output = None, Path(staged.job["output"])
        series.finish()
        if series.latest and (output / REPORT).exists():
            report = read_report(output)
            if report.pop("frames")[-1]["seconds"] == series.latest["seconds"]:  # or it is an earlier stream's
                session.keep(record | {"report": report}, output)

    def on_event(message: Message) -> None:
        if session.series is not series:  # its scene was closed
            return
        if message["event"] == "listening":
            session.runner.say(f"Listening on port {message['port']} of this computer.")
        elif message["event"] == "warning":
            series.warning = message["message"]
            session.changed()
        elif message["event"] == "frame":
            on_frame(message)
        elif message["event"] in LAST_EVENTS:
            on_end()

    arguments = {"folder": str(folder), "job": staged.job, "sources": staged.sources}
    return Task("track", arguments, lambda answer: None, on_event, staged.names)
