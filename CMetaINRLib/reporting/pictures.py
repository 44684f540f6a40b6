"""Three planes through a result, as pictures."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from PIL import Image, ImageDraw

from ..appearance.placement import brightness
from ..contours import Contours
from ..grid import Grid
from ..measures.structures import clouds
from ..physics.warping import coordinates_of, intensity_at, is_inside, sample, vectors_at
from ..result import Result
from ..verdict import Verdict
from ..volume import Volume

PLANES = ("Axial", "Coronal", "Sagittal")
# For each plane, the LPS axis and sense that run down and across its picture, as radiologists view them.
_VIEWS = (((1, 1), (0, 1)), ((2, -1), (0, 1)), ((2, -1), (1, 1)))
_SIDES = ("RL", "AP", "IS")
PIXELS, GAP, ARROW_PIXELS = 210, 4, 12
GREYS = np.repeat(255 * np.linspace(0, 1, 256)[:, None] ** 0.8, 3, 1).astype(np.int16)
TINTS = np.vstack([np.linspace((40, 110, 230), 0, 128), np.linspace(0, (240, 110, 30), 128)]).astype(np.int16)


Outlines = Sequence[tuple[np.ndarray, np.ndarray]]


class Planes:
    """The scan's own planes that are nearest to axial, coronal and sagittal, side by side through one point."""

    def __init__(self, grid: Grid, through: np.ndarray) -> None:
        self.pixel = grid.extent.max() / PIXELS
        order = grid.nearest_axes(np.eye(3))
        middle, self._directions, panels = grid.corners.mean(0), [], []
        for view in _VIEWS:
            down, across = (
                sense * np.sign(grid.axes[order[axis], axis]) * grid.axes[order[axis]] for axis, sense in view
            )
            sizes = [max(round(grid.extent[order[axis]] / self.pixel), 8) for axis, _ in view]
            normal = np.cross(down, across)
            centre = middle + normal * ((through - middle) @ normal)
            panels.append(Grid.around([1, *sizes], [self.pixel] * 3, centre, [normal, down, across]).all_points()[0])
            self._directions.append(np.array([across, down]))
        self._panels, self.height = panels, max(len(panel) for panel in panels)
        self._lefts = np.cumsum([0, *(panel.shape[1] + GAP for panel in panels)])
        self.points = np.concatenate([panel.reshape(-1, 3) for panel in panels])

    def _split(self, values: np.ndarray) -> list[np.ndarray]:
        parts = np.split(values, np.cumsum([panel[..., 0].size for panel in self._panels[:-1]]))
        return [
            part.reshape(*panel.shape[:2], *values.shape[1:]) for part, panel in zip(parts, self._panels, strict=True)
        ]

    def _corner(self, index: int) -> tuple[int, int]:
        return int(self._lefts[index]), (self.height - len(self._panels[index])) // 2

    def outlines(self, contours: Contours | None) -> Outlines:
        """For each structure, its colour and the indices of the `points` on its outline."""
        if contours is None:
            return []
        at, flat = coordinates_of(contours.grid, self.points), contours.layers.reshape(len(contours.layers), -1)
        voxels = ((at.flip(0).numpy() + 1) * np.array(contours.grid.shape, np.float32)[:, None] / 2).astype(int)
        labels = flat[:, np.ravel_multi_index(tuple(voxels), contours.grid.shape, mode="clip")] * is_inside(at).numpy()

        def edge(mask: np.ndarray) -> np.ndarray:
            around = np.pad(mask, 1)
            return (mask & ~(around[2:, 1:-1] & around[:-2, 1:-1] & around[1:-1, 2:] & around[1:-1, :-2])).ravel()

        return [
            (
                np.multiply(each.colour, 255),
                np.flatnonzero(np.concatenate([*map(edge, self._split(labels[each.layer] == each.value))])),
            )
            for each in contours.structures
        ]

    def picture(self, colours: np.ndarray, outlines: Outlines = ()) -> Image.Image:
        """(points, 3) colours from 0 to 255, under `outlines`."""
        colours = colours.astype(np.uint8)
        for colour, where in outlines:
            colours[where] = colour
        panels = self._split(colours)
        image = Image.new("RGB", (int(self._lefts[-1]) - GAP, self.height), (24, 24, 24))
        for index, panel in enumerate(panels):
            image.paste(Image.fromarray(panel), self._corner(index))
        return image

    def label_sides(self, image: Image.Image) -> None:
        """Write the patient's directions at the top and right of each plane."""
        write = partial(ImageDraw.Draw(image).text, fill="yellow", stroke_width=1, stroke_fill="black")
        for index, ((down, down_sense), (across, _)) in enumerate(_VIEWS):
            (left, top), (height, width) = self._corner(index), self._panels[index].shape[:2]
            write((left + width // 2, top + 1), _SIDES[down][down_sense < 0])
            write((left + width - 9, top + height // 2), _SIDES[across][1])

    def draw_arrows(self, image: Image.Image, vectors: np.ndarray) -> None:
        """Lines to scale, from where tissue was to a dot where it is now; `vectors` is the field at `points`."""
        draw = ImageDraw.Draw(image)
        for index, (panel, directions) in enumerate(zip(self._split(vectors), self._directions, strict=True)):
            offsets = panel[7::ARROW_PIXELS, 7::ARROW_PIXELS] @ directions.T / self.pixel
            for row, column in np.argwhere(np.linalg.norm(offsets, axis=-1) > 1):
                x, y = np.array([column, row]) * ARROW_PIXELS + 7 + self._corner(index)
                draw.line([x, y, *((x, y) + offsets[row, column])], "white")
                draw.ellipse([x - 1, y - 1, x + 1, y + 1], "white")


def _focus(result: Result) -> np.ndarray:
    """The middle of the smallest structure, which is most often the target; else where the data disagree most."""
    found = [cloud for cloud in clouds(result.contours) if len(cloud.points)] if result.contours else []
    if found and result.verdict == Verdict.ACCEPTED:
        return min(found, key=lambda cloud: cloud.volume_ml).centre
    return result.disagreement.grid.points(
        np.unravel_index(abs(result.disagreement.array).argmax(), result.disagreement.grid.shape)
    )


def pictures(result: Result) -> dict[str, Image.Image]:
    """Pictures by caption. A rejected result shows no warped prior, since that would look sharp all the same."""
    planes, white = Planes(result.field.grid, _focus(result)), brightness(result.prior.array)

    def grey(volume: Volume) -> np.ndarray:
        at = coordinates_of(volume.grid, planes.points)
        values = (sample(torch.as_tensor(volume.array, dtype=torch.float32)[None], at)[0] * is_inside(at)).numpy()
        return GREYS[(255 * (values / white).clip(0, 1)).astype(np.uint8)]

    def tinted(values: np.ndarray) -> np.ndarray:
        return np.minimum(background // 2 + TINTS[(127 + 127 * values.clip(-1, 1)).astype(np.uint8)], 255)

    to_scan, prior, before = np.linalg.inv(result.set_up), result.prior, result.prior_contours
    aligned = Volume(abs(prior.array) if np.iscomplexobj(prior.array) else prior.array, prior.grid.moved(to_scan))
    rejected, background = result.verdict == Verdict.REJECTED, grey(result.onboard)
    after = planes.outlines(None if rejected else result.contours)
    found = {
        "Prior, after the set-up difference": planes.picture(
            grey(aligned), planes.outlines(before and replace(before, grid=before.grid.moved(to_scan)))
        ),
        "On-board data, gridded" if result.gridded else "On-board image": planes.picture(background, after),
    }
    if not rejected:
        background, vectors = grey(result.warped), vectors_at(result.field, planes.points)
        found["Warped prior"] = planes.picture(background, after)
        length = np.linalg.norm(vectors, axis=1) * (background[:, 0] > 25)  # air has no motion to show
        top = max(np.ceil(length.max()), 2)
        moved = found[f"Motion: full orange is {top:.0f} mm, and dots end each path"] = planes.picture(
            tinted(length / top)
        )
        planes.draw_arrows(moved, vectors * (length > 0)[:, None])
        change = np.log2(intensity_at(result.jacobian, planes.points).clip(0.01)) * (length > 0)
        found["Volume change: full blue is half, full orange double"] = planes.picture(tinted(change))
    caption = (
        "Disagreement: the data are darker (blue) or brighter (orange) than predicted; full is 15% of bright tissue"
    )
    found[caption] = planes.picture(tinted(intensity_at(result.disagreement, planes.points) / 0.15))
    planes.label_sides(next(iter(found.values())))
    return found


def contact_sheet(captioned: Sequence[tuple[str, Image.Image]]) -> Image.Image:
    """Pictures of one size, each under its caption."""
    width, height = captioned[0][1].size
    sheet = Image.new("RGB", (width, (height + 20) * len(captioned)), (24, 24, 24))
    for index, (caption, image) in enumerate(captioned):
        ImageDraw.Draw(sheet).text((4, index * (height + 20) + 3), caption, "white", font_size=13)
        sheet.paste(image, (0, index * (height + 20) + 20))
    return sheet
