"""The verdict, the tables, and the ways to look at the field."""

from functools import partial

import qt
import vtk

from . import series, views, wording
from .controls import Form, TableView, button, label, row, set_text
from .conversion import Node
from .session import Session

BANNER = "background: {}; color: white; font-size: 15pt; font-weight: bold; padding: 6px; border-radius: 3px;"
COLOURS = {"accepted": "#1d7a3a", "review": "#a86400", "rejected": "#b3261e", "stale": "#5f6368"}
STYLES = {
    "arrows": ("Arrows", views.ARROWS, "How the tissue moved, from prior to on-board"),
    "grid": ("Grid", views.GRID, "A regular grid, moved with the tissue"),
}
OVERLAYS = {
    "prior": ("Prior", "Fade between the prior and the warped prior"),
    "onboard": ("On-board", "The gridded measurement, with its streaks"),
    "magnitude": ("Magnitude", "How far the tissue moved"),
    "jacobian": ("Jacobian", "On-board volume per prior volume"),
    "disagreement": ("Disagreement", "Where the measured data differ from the warped prior"),
}


class ResultSection:
    """Hidden until there is a result."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._player: tuple[Node, int] | None = None
        self.form = form = Form(session, "Result")
        self._banner, self._reasons = form.add(label("verdict")), form.add(label("reasons"))
        self._banner.setAlignment(qt.Qt.AlignCenter)
        self._structures, self._checks = TableView("structures"), TableView("checks")
        form.add(self._structures.widget)
        form.add(self._checks.widget)
        self._styles = {
            name: button(f"show_{name}", text, partial(self._draw, style), tip)
            for name, (text, style, tip) in STYLES.items()
        }
        self._overlays = {
            role: button(f"show_{role}", text, partial(self._overlay, role), tip)
            for role, (text, tip) in OVERLAYS.items()
        }
        for each in (self._styles | self._overlays).values():
            each.checkable = True
        self._fade = qt.QSlider(qt.Qt.Horizontal)
        self._fade.setRange(0, 100)
        self._fade.connect("valueChanged(int)", lambda percent: views.fade(percent / 100))
        form.add_titled("styles", "Field", row(*self._styles.values()), "")
        overlays = list(self._overlays.values())
        form.add_titled("images", "Compare", row(*overlays[:2]), "")
        form.add_titled("maps", "Maps", row(*overlays[2:]), "")
        form.add_titled("fade", "Fade", self._fade, "From the warped prior to what lies over it")
        self._report = form.add(button("report", "Open the report", session.open_report))

    def _transform(self) -> Node | None:
        return self._session.outputs["field"] or self._session.outputs["frame"]

    def _volume(self, role: str) -> Node | None:
        return self._session.settings.node(role) if role == "prior" else self._session.outputs[role]

    def _draw(self, style: int) -> None:
        if transform := self._transform():
            views.draw_field(transform, None if views.field_style(transform) == style else style)
        self.refresh()

    def _overlay(self, role: str) -> None:
        volume = self._volume(role)
        views.show(self._session.outputs["warped"], None if views.overlay()[0] is volume else volume)
        self.refresh()

    def _follow(self, browser: Node | None) -> None:
        """Keep the caption in step with Slicer's player."""
        if self._player and self._player[0] is not browser:
            self._player[0].RemoveObserver(self._player[1])
            self._player = None
        if browser and not self._player:
            self._player = browser, browser.AddObserver(vtk.vtkCommand.ModifiedEvent, self._session.changed)

    def refresh(self) -> None:
        record = self._session.record
        self.form.widget.visible = bool(record)
        self._follow(self._session.outputs["browser"])
        if not record:
            return
        self._show_verdict(record["report"], record["series"])
        self._structures.show(None if record["series"] else wording.structure_table(record["report"]))
        self._checks.show(None if record["series"] else wording.check_table(record["report"]))
        self._show_view_controls()
        self._report.visible = self._session.settings.has("page")

    def _show_verdict(self, report: wording.Json, is_series: bool) -> None:
        session = self._session
        of_scan = (session.inspection.summary or {}).get("assumptions", ())
        verdict, lines = report["verdict"], report["reasons"] if is_series else wording.reasons(report, of_scan)
        headline = wording.HEADLINES[verdict]
        if is_series:
            arriving = session.series if session.series and session.series.rows else None
            if frame := arriving.rows[-1] if arriving else series.shown_row(session.outputs):
                verdict, lines = frame.verdict, [series.caption(frame), *([] if arriving else lines)]
                headline = f"Frame {wording.HEADLINES.get(verdict, verdict).lower()}"
        if session.stale:
            verdict, headline = "stale", f"Stale (was: {headline.lower()})"
            lines = ["An input has changed since this result was computed. Run again.", *lines]
        if licence := report.get("provenance", {}).get("model", {}).get("licence"):
            lines = [*lines, *[wording.licence_note(licence)] * wording.is_non_commercial(licence)]
        self._banner.text = headline + ", simulated data" * bool(report.get("simulated"))
        self._banner.visible = True
        if self._banner.styleSheet != (style := BANNER.format(COLOURS.get(verdict, COLOURS["stale"]))):
            self._banner.styleSheet = style
        set_text(self._reasons, "\n".join(lines))

    def _show_view_controls(self) -> None:
        transform, warped = self._transform(), self._session.outputs["warped"]
        self.form.show_row("styles", bool(transform))
        for name in ("images", "maps", "fade"):
            self.form.show_row(name, bool(warped))
        for name, each in self._styles.items():
            each.checked = views.field_style(transform) == STYLES[name][1]
        over, opacity = views.overlay()
        for role, each in self._overlays.items():
            volume = self._volume(role)
            each.visible, each.checked = bool(volume), bool(volume) and volume is over
        self._fade.blockSignals(True)
        self._fade.value = round(100 * opacity)
        self._fade.blockSignals(False)
