"""Between masks and outlines. Points are (row, column), and a voxel is inside if its centre is."""

import numpy as np

THINNEST_WALL_MM = 0.1


def fill(polygon: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(rows, columns) booleans, by the even-odd rule."""
    start, end = polygon, np.roll(polygon, -1, axis=0)
    rows = np.arange(shape[0])[:, None]
    row, edge = np.nonzero((start[:, 0] <= rows) != (end[:, 0] <= rows))
    slope = (end[edge, 1] - start[edge, 1]) / (end[edge, 0] - start[edge, 0])
    column = np.clip(np.ceil(start[edge, 1] + (row - start[edge, 0]) * slope - 1e-6), 0, shape[1]).astype(int)
    crossings = np.zeros((shape[0], shape[1] + 1), int)
    np.add.at(crossings, (row, column), 1)
    return crossings.cumsum(1)[:, :-1] % 2 == 1


def area(polygon: np.ndarray) -> float:
    """Return the area that a polygon encloses, in the square of its unit."""
    following = np.roll(polygon, -1, axis=0)
    return abs(float(polygon[:, 0] @ following[:, 1] - polygon[:, 1] @ following[:, 0])) / 2


def fill_plane(polygons: list[np.ndarray], shape: tuple[int, ...], pixel_mm: np.ndarray) -> np.ndarray:
    """Return the (rows, columns) booleans of a plane's outlines, which must lie within it.

    An outline wholly inside another is a hole in it, and one inside a hole an island. All others add up.
    """
    areas = np.array([area(polygon * pixel_mm) for polygon in polygons])
    lengths = np.array([np.linalg.norm((each - np.roll(each, 1, 0)) * pixel_mm, axis=1).sum() for each in polygons])
    starts = np.array([np.floor(polygon.min(0)) for polygon in polygons], int).clip(0)
    stops = np.minimum(np.array([np.ceil(polygon.max(0)) for polygon in polygons], int) + 1, shape)
    masks = [fill(each - start, stop - start) for each, start, stop in zip(polygons, starts, stops, strict=True)]

    def within(mask: np.ndarray, origin: np.ndarray | int, index: int) -> np.ndarray:
        return mask[*map(slice, starts[index] - origin, stops[index] - origin)]

    depths, parents = np.zeros(len(polygons), int), {}
    for inner in np.argsort(-areas):
        # A repeated outline may differ by rounding, but leaves no wall between the two.
        larger = areas > areas[inner] + THINNEST_WALL_MM * lengths[inner]
        boxed = (starts <= starts[inner]).all(1) & (stops >= stops[inner]).all(1)
        candidates = np.flatnonzero(larger & boxed)
        around = [each for each in candidates if within(masks[each], starts[each], inner)[masks[inner]].all()]
        depths[inner] = max(depths[around], default=-1) + 1
        parents[inner] = [each for each in around if depths[each] == depths[inner] - 1]
    plane = np.zeros(shape, bool)
    for index in np.argsort(-depths):
        for parent in parents[index]:
            within(masks[parent], starts[parent], index)[masks[index]] = False
        if not parents[index]:
            within(plane, 0, index)[masks[index]] = True
    return plane


def outlines(mask: np.ndarray) -> list[np.ndarray]:
    """One polygon for each island of a (rows, columns) mask.

    A hole is joined to its island by a cut of no width. Importers differ on what a nested polygon means, but not
    on that.
    """
    import contourpy

    tracer = contourpy.contour_generator(z=np.pad(mask, 1).astype(float), fill_type="OuterOffset")
    polygons = []
    for points, offsets in zip(*tracer.filled(0.5, 2), strict=True):
        polygon, *holes = (ring[:-1] for ring in np.split(np.asarray(points)[:, ::-1] - 1, np.asarray(offsets)[1:-1]))
        for hole in sorted(holes, key=lambda ring: ring[:, 0].min()):
            polygon = _joined(polygon, hole)
        polygons.append(polygon)
    return polygons


def _joined(polygon: np.ndarray, hole: np.ndarray) -> np.ndarray:
    top = int(hole[:, 0].argmin())
    nearest = int(np.square(polygon - hole[top]).sum(1).argmin())
    return np.concatenate([polygon[: nearest + 1], hole[top:], hole[: top + 1], polygon[nearest:]])
