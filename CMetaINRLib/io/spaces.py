"""The size and place of a scan, from its header and the user's options.

Until a `Grid` is made, sizes here are in a scanner's order: read, phase, slice.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError, about, flag
from ..grid import LEAST_VOXEL_MM, Grid, dimensions
from ..memory import require_memory
from .scan_options import ScanOptions

BYTES_PER_VOXEL = 48  # the least that gridding one coil takes
SMALLEST_FIELD_OF_VIEW_MM = 5.0


@dataclass(frozen=True, eq=False)
class Space:
    """A matrix and its field of view in mm."""

    matrix: np.ndarray
    extent: np.ndarray

    @property
    def voxel(self) -> np.ndarray:
        """(3,) mm."""
        return self.extent / self.matrix


@dataclass(frozen=True, eq=False)
class Spaces:
    """What was encoded, oversampling included, and the image that is wanted."""

    encoded: Space
    recon: Space

    def __post_init__(self) -> None:
        for space in (self.recon, self.encoded):
            if not (space.matrix >= 1).all():
                raise InputError(
                    f"The scan's matrix is {dimensions(space.matrix)}. Give it with {flag('matrix')} X Y Z."
                )
            if not (np.isfinite(space.extent).all() and space.extent.min() > 0) or (
                space.extent[:2].min() < SMALLEST_FIELD_OF_VIEW_MM or space.voxel[2] < LEAST_VOXEL_MM
            ):
                cause = "probably in metres" if space.extent.min() > 0 else "so the header does not state it"
                raise InputError(
                    f"The scan's field of view is {dimensions(space.extent)} mm, {cause}. "
                    f"Give it in mm with {flag('field_of_view')} X Y Z."
                )
        matrix = self.image().matrix
        require_memory(
            BYTES_PER_VOXEL * math.prod(matrix.tolist()),
            f"The scan's matrix of {dimensions(matrix)}",
            f"Check the header, or give the true size with {flag('matrix')} X Y Z.",
        )

    def readout_step(self, reach: float) -> float:
        """Cycles per mm between the samples of a readout that ends `reach` samples from k = 0.

        The Siemens converter leaves readout oversampling out of a radial header; the length of the readout shows it.
        """
        oversampling = max(1.0, round(8 * reach / self.encoded.matrix[0]) / 4)
        return 1 / (self.encoded.extent[0] * oversampling)

    def image(self, least_partitions: int = 1) -> Space:
        """The wanted field of view in plane, fine enough for all that was encoded, and every encoded partition."""
        matrix, extent = self.recon.matrix.copy(), self.recon.extent.copy()
        finer = self.recon.voxel[0] / self.encoded.voxel[0]
        if finer > 1.01:
            matrix[:2] = np.ceil(matrix[:2] * finer - 1e-6)
        matrix[2], extent[2] = max(self.encoded.matrix[2], least_partitions), self.encoded.extent[2]
        return Space(matrix, extent)


def overridden(encoded: Space, recon: Space, options: ScanOptions) -> Spaces:
    """A header's spaces under the user's matrix and field of view. Readout oversampling is kept."""
    if options.matrix is None and options.field_of_view is None:
        return Spaces(encoded, recon)
    wanted = Space(np.array(options.matrix or recon.matrix, float), np.array(options.field_of_view or recon.extent))
    if options.matrix:
        return Spaces(wanted, wanted)  # `readout_step` finds the oversampling
    stated = (encoded.extent > 0) & (recon.extent > 0)
    ratio = np.divide(encoded.extent, recon.extent, out=encoded.matrix / np.maximum(recon.matrix, 1), where=stated)
    return Spaces(Space(encoded.matrix, wanted.extent * ratio), wanted)


def with_image_geometry(options: ScanOptions, notes: list[str]) -> ScanOptions:
    """The options with `geometry_from` spelt out. Those that the user gave as well take precedence."""
    if options.geometry_from is None:
        notes += options.unused(["geometry_series"], f"there is no {flag('geometry_from')}")
        return options
    from .images import read_volume

    image = read_volume(options.geometry_from, options.geometry_series, allow_blank=True, option="geometry_series")
    grid = image.grid
    notes += about("The image that gives the geometry", image.assumptions)
    return replace(
        options,
        geometry_from=None,
        geometry_series=None,
        matrix=options.matrix or (grid.shape[2], grid.shape[1], grid.shape[0]),
        field_of_view=options.field_of_view or grid.extent[::-1].tolist(),
        centre=options.centre or grid.centre.tolist(),
        directions=options.directions or grid.axes[::-1].ravel().tolist(),
    )


def placed(
    space: Space, centre: np.ndarray | None, directions: np.ndarray | None, options: ScanOptions, notes: list[str]
) -> tuple[Grid, bool]:
    """The scan's grid, and whether its place is known. `directions` holds the read, phase and slice axes as rows."""
    centre = centre if options.centre is None else np.array(options.centre)
    directions = directions if options.directions is None else np.reshape(options.directions, (3, 3))
    if centre is None or directions is None or not directions.any(axis=1).all():
        if options.centre or options.directions:
            raise InputError(
                f"The file does not say where the scan lies. Give both {flag('centre')} and {flag('directions')}."
            )
        notes.append("The file does not say where the scan lies, so it is taken to share the prior's centre and axes.")
        return Grid.around(space.matrix[::-1], space.voxel[::-1]), False
    if not (np.isfinite(centre).all() and np.allclose(directions @ directions.T, np.eye(3), atol=5e-3)):
        raise InputError(
            "The scan's position is not a number, or its axes are not unit vectors at right angles. "
            f"Give them with {flag('centre')} and {flag('directions')}."
        )
    return Grid.around(space.matrix[::-1], space.voxel[::-1], centre, directions[::-1]), True
