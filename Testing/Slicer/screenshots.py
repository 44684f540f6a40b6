"""Remakes the icon and the manual's pictures by clicking through the panel: python -m Testing.Slicer.screenshots"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PySide6 import QtGui

from CMetaINRLib.phantoms.phantom import Phantom
from Testing.Slicer import cases
from Testing.Slicer.icon import draw_icon
from Testing.Slicer.rendering import SliceView, chart_picture
from Testing.Slicer.stand_ins.application import ROOT, Application
from Testing.Slicer.user import User

FOLDER = ROOT / "Resources" / "Screenshots"
TILE, WIDTH_MM = (520, 250), 430
BREATHS = (np.sin(np.arange(24) * np.pi / 9) ** 2).tolist()


def panel_picture(user: User) -> Image.Image:
    """Without the folder of the k-space file, which is this machine's."""
    window, path = user.application.window, user.find("kspace").edit
    user.settle()
    whole, blocked = path.text(), path.blockSignals(True)
    path.setText(Path(whole).name)
    user.application.scroller.resize(520, 2000)
    for _ in range(5):  # nested layouts settle one level at a time
        user.application.qt.processEvents()
    last = window.layout().itemAt(window.layout().count() - 2).geometry()
    image = window.grab().toImage().convertToFormat(QtGui.QImage.Format.Format_RGBA8888)
    path.setText(whole)
    path.blockSignals(blocked)
    picture = Image.frombytes("RGBA", image.size().toTuple(), bytes(image.constBits())).convert("RGB")
    return picture.crop((0, 0, picture.width, last.bottom() + 10))


def titled(picture: Image.Image, title: str) -> Image.Image:
    ImageDraw.Draw(picture).text(
        (8, 5), title, "white", ImageFont.load_default(15), stroke_width=2, stroke_fill="black"
    )
    return picture


def sheet(tiles: list[Image.Image], columns: int) -> Image.Image:
    (width, height), rows = np.add(TILE, 4), -(-len(tiles) // columns)
    whole = Image.new("RGB", (columns * width - 4, rows * height - 4), "white")
    for index, tile in enumerate(tiles):
        whole.paste(tile, (index % columns * width, index // columns * height))
    return whole


def shoot_estimate(user: User, view: SliceView) -> None:
    user.click("sample")
    user.finish()
    labels = user.session.settings.node("labels")
    tumour = labels.GetSegmentCenterRAS(labels.GetSegmentation().GetSegmentIdBySegmentName("Tumour"))
    view.aim((-30, tumour[1], -10), WIDTH_MM)
    tiles = [titled(view.picture(), "Prior")]
    user.run()
    panel_picture(user).save(FOLDER / "panel.png")
    tiles.append(titled(view.picture(), "Warped prior and moved contours"))
    user.outputs["labels"].SetDisplayVisibility(False)
    for name in ("onboard", "prior", "arrows", "grid", "magnitude", "disagreement"):
        user.click(f"show_{name}")
        if name == "onboard":
            user.type("fade", 100)
        tiles.append(titled(view.picture(), {"prior": "Prior, half faded"}.get(name, user.read(f"show_{name}"))))
        user.click(f"show_{name}")
    sheet(tiles, 2).save(FOLDER / "views.png")


def shoot_series(user: User, view: SliceView, folder: Path) -> None:
    cases.write_series(Phantom(), BREATHS, folder / "breathing.mrd")
    user.type("kspace", folder / "breathing.mrd")
    user.type("calibration_frames", 9)
    user.pick("target", "Tumour")
    user.run()
    tiles = []
    for item, title in ((18, "Breathing out"), (22, "Breathing in")):
        user.outputs["browser"].SetSelectedItemNumber(item)
        tiles.append(titled(view.picture(), title))
    panel = panel_picture(user)
    whole = Image.new("RGB", (panel.width + 4 + TILE[0], panel.height), "white")
    whole.paste(panel)
    whole.paste(views := sheet(tiles, 1), (panel.width + 4, 0))
    whole.paste(
        chart_picture(user.outputs["chart"], (TILE[0], panel.height - views.height)), (panel.width + 4, views.height)
    )
    whole.save(FOLDER / "series.png")


def main() -> None:
    draw_icon(ROOT / "Resources" / "Icons" / "CMetaINR.png")
    with tempfile.TemporaryDirectory() as folder:
        user = User(application := Application(Path(folder)))
        try:
            view = SliceView(application, 1, TILE)
            shoot_estimate(user, view)
            shoot_series(user, view, Path(folder))
        finally:
            application.quit()


if __name__ == "__main__":
    main()
