"""Tracked frames as a Slicer sequence that moves copies of the prior and its contours, with a plot of the target."""

import math
from collections import deque
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import slicer
import vtk

from CMetaINRLib.contours import PALETTE
from CMetaINRLib.verdict import Verdict
from CMetaINRLib.volume import Field, Volume

from . import conversion, desktop, views
from .conversion import Node
from .outputs import Outputs, fill_table

AXES = ("left", "posterior", "superior")
TIME, SHIFTS = "Time (s)", tuple(f"{axis.capitalize()} (mm)" for axis in AXES)
HEADER = ("Frame", TIME, *SHIFTS, "Verdict", "Inside margin", "Reasons")
LIVE_FRAMES = 300  # a stream keeps only its latest, so that memory stays flat


class Row(NamedTuple):
    """A line of the motion table."""

    frame: str
    time: float
    left: float
    posterior: float
    superior: float
    verdict: str
    inside: str
    reasons: str


class Series:
    """Fills the nodes as frames arrive. A rejected frame is listed, but its field is never applied.

    Attributes:
        latest: the worker's message about the last frame.
        warning: its last word on skipped frames or a broken connection.
    """

    def __init__(self, outputs: Outputs, job: dict[str, Any], inputs: Collection[Node]) -> None:
        self._outputs, self._job, self._inputs = outputs, job, inputs
        self._nodes: dict[str, Node] = {}
        self.live = "listen" in job
        self.rows: deque[Row] = deque(maxlen=LIVE_FRAMES if self.live else None)
        self.latest: dict[str, Any] | None = None
        self.warning = ""

    def add(self, frame: dict[str, Any]) -> None:
        if not self.latest:
            self._make_nodes()
        if not self.latest or frame["index"] <= self.latest["index"]:  # or another stream has begun
            self.rows.clear()
            self._nodes["sequence"].RemoveAllDataNodes()
        self.latest, path = frame, Path(frame["field"])
        usable = frame["verdict"] != Verdict.REJECTED
        shift = frame["shifts_mm"].get(self._job["target"]) if usable else None
        left, posterior, superior = shift or [math.nan] * 3
        inside = {None: "", True: "yes", False: "no"}[frame["inside"]]
        reasons = " ".join([*frame["reasons"], *["Answered late."] * (frame["late"] and not frame["calibration"])])
        self.rows.append(
            Row(str(frame["index"]), frame["time"], left, posterior, superior, frame["verdict"], inside, reasons)
        )
        fill_table(self._nodes["motion"], HEADER, self.rows, numeric=(TIME, *SHIFTS))
        if usable:
            self._play(Field(*conversion.read_array(path)), frame["time"])
        views.show_contours(self._nodes.get("moving_labels"), usable)
        path.unlink()

    def finish(self) -> None:
        if self._nodes:
            views.show_contours(self._nodes.get("moving_labels"), self._nodes["sequence"].GetNumberOfDataNodes() > 0)
            self._outputs.seal(self._nodes)

    def _play(self, field: Field, time: float) -> None:
        sequence, browser, item = self._nodes["sequence"], self._nodes["browser"], slicer.vtkMRMLTransformNode()
        conversion.set_field(item, field)
        sequence.SetDataNodeAtValue(item, str(time))
        while float(oldest := sequence.GetNthIndexValue(0)) < self.rows[0].time:
            sequence.RemoveDataNodeAtValue(oldest)
        browser.SetSelectedItemNumber(sequence.GetNumberOfDataNodes() - 1)
        slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)  # the number may be the same as before

    def _make_nodes(self) -> None:
        roles = ["sequence", "browser", "frame", "moving_prior", "motion"]
        roles += ["moving_labels", "chart", *AXES] * bool(self._job["target"])
        self._nodes = nodes = self._outputs.renew(roles, self._inputs)
        sequence, browser, frame = nodes["sequence"], nodes["browser"], nodes["frame"]
        sequence.SetIndexName("time")
        sequence.SetIndexUnit("s")
        if browser.GetMasterSequenceNode() is not sequence or browser.GetProxyNode(sequence) is not frame:
            browser.RemoveAllSequenceNodes()
            browser.AddProxyNode(frame, sequence, False)
        browser.SetSaveChanges(sequence, False)
        frame.SetAndObserveTransformFromParent(vtk.vtkTransform())  # an earlier run's field must not linger
        conversion.set_volume(nodes["moving_prior"], Volume(*conversion.read_array(Path(self._job["prior"]))))
        nodes["moving_prior"].SetAndObserveTransformNodeID(frame.GetID())
        if self._job["target"]:
            conversion.read_segments(nodes["moving_labels"], Path(self._job["labels"]))
            nodes["moving_labels"].SetAndObserveTransformNodeID(frame.GetID())
            self._make_plot()
        views.show(nodes["moving_prior"])
        desktop.show_series(browser, nodes.get("chart"))

    def _make_plot(self) -> None:
        chart = self._nodes["chart"]
        chart.RemoveAllPlotSeriesNodeIDs()
        chart.SetTitle(f"Motion of {self._job['target']}")
        chart.SetXAxisTitle(TIME)
        chart.SetYAxisTitle("Shift from the prior (mm)")
        for axis, column, colour in zip(AXES, SHIFTS, PALETTE, strict=False):
            line = self._nodes[axis]
            line.SetPlotType(line.PlotTypeScatter)
            line.SetMarkerStyle(line.MarkerStyleNone)
            line.SetXColumnName(TIME)
            line.SetYColumnName(column)
            line.SetAndObserveTableNodeID(self._nodes["motion"].GetID())
            line.SetColor(*colour)
            chart.AddAndObservePlotSeriesNodeID(line.GetID())


def shown_row(outputs: Outputs) -> Row | None:
    """That of the frame that the player shows."""
    table, sequence, browser = outputs["motion"], outputs["sequence"], outputs["browser"]
    if not (table and sequence and browser and table.GetNumberOfColumns() == len(HEADER)):
        return None
    if not 0 <= (item := browser.GetSelectedItemNumber()) < sequence.GetNumberOfDataNodes():
        return None
    time, cells = float(sequence.GetNthIndexValue(item)), table.GetTable()
    for row in range(table.GetNumberOfRows()):
        if math.isclose(cells.GetValue(row, 1).ToDouble(), time, rel_tol=1e-5):  # a saved table keeps six digits
            values = [cells.GetValue(row, column) for column in range(len(HEADER))]
            return Row._make(each.ToDouble() if each.IsDouble() else each.ToString() for each in values)
    return None


def caption(row: Row) -> str:
    """One frame, in words."""
    words = [f"Frame {row.frame}, at {row.time:.1f} s."]
    if row.verdict == Verdict.REJECTED:
        words.append("Its field is not applied; the views show an earlier frame, without contours.")
    elif not math.isnan(row.left):
        words.append(
            f"Target: left {row.left:+z.1f}, posterior {row.posterior:+z.1f}, superior {row.superior:+z.1f} mm."
        )
        words.append("Predicted inside the margin." if row.inside == "yes" else "Not known to be inside the margin.")
    return " ".join([*words, row.reasons]).strip()
