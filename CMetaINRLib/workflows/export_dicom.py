"""A saved result as DICOM objects."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..grid import Grid
from ..io.dicom.derived_series import derived_series
from ..io.dicom.exported import Export, save
from ..io.dicom.files import tolerating_invalid_values
from ..io.dicom.moved_structures import Series, structure_set
from ..io.dicom.registration import registration
from ..io.dicom.stacks import ANATOMY, choose_stack, place_of
from ..io.masks import Mask, layered, mask_on
from ..volume import Volume
from .frames_of_reference import onboard_frame, require_onboard_frame
from .outgoing import Outgoing
from .saved import Saved

REGISTRATION_NOTES = [
    "The registration's own frame of reference is the on-board one, and its source is the prior's.",
    "In 3D Slicer, do not import the registration: SlicerRT applies it backwards, and spreads its undefined vectors. "
    "Load displacement.nrrd from the result's folder instead, or from an export with --format nrrd.",
]
DRAWN_ON = {"grid", "slices", "StudyInstanceUID", "SeriesInstanceUID"}  # what an RTSTRUCT needs of its series
CUT = 0.01  # of a structure; more than this outside the on-board series is a doubt


class DicomExport:
    """This writes one result's objects, and gathers `notes` for the user.

    Args:
        session: DICOM files of the on-board session.
        series: which of their volumes to draw the contours on.
    """

    def __init__(self, saved: Saved, session: Path | str | None, series: int | str | None) -> None:
        prior = saved.prior
        if not (prior.dicom and prior.frame_of_reference and prior.dicom.get("StudyInstanceUID")):
            raise InputError(
                "DICOM export needs a prior that came from DICOM, with its study and frame of reference. "
                "Estimate again from the DICOM series, or choose another --format."
            )
        frame = require_onboard_frame(saved, onboard_frame(saved, session))
        self._saved, self._export = saved, Export(prior.dicom, "prior", frame, saved.caution, saved.assumptions)
        self._session, self._series, self._notes = session, series, [*REGISTRATION_NOTES]

    @property
    def notes(self) -> list[str]:
        """These are the sentences on what was written so far."""
        return self._notes + sorted(self._export.notes)

    @tolerating_invalid_values()
    def write_registration(self, path: Path) -> None:
        """Write the field alone."""
        save(registration(self._saved.field, self._export, str(self._saved.prior.frame_of_reference)), path)

    @tolerating_invalid_values()
    def write_all(self, warped: Volume, outgoing: Outgoing | None, folder: Path) -> Outgoing | None:
        """Write the field, the warped prior and any contours. Return those as they were written."""
        self.write_registration(folder / "registration.dcm")
        images = derived_series(warped, self._export)
        (folder / "warped").mkdir()
        for image in images:
            save(image, folder / "warped" / f"{image.InstanceNumber:04d}.dcm")
        if not (outgoing and outgoing.contours.structures):
            return outgoing
        series: Series = {keyword: images[0].get(keyword) for keyword in ("SOPClassUID", "SeriesInstanceUID")}
        series["slices"], export = [(image.SOPInstanceUID, None) for image in images], self._export
        if (onboard := self._onboard_series()) and (redrawn := self._redrawn(outgoing, Grid(**onboard["grid"]))):
            series, outgoing, export = onboard, redrawn, replace(export, owner=onboard, role="on-board image")
        self._notes.append(f"structures.dcm is drawn on {'the on-board series' if series is onboard else 'warped/'}.")
        doubts = [judgement.reasons for judgement in outgoing.judgements]
        save(structure_set(outgoing.marked, doubts, series, export), folder / "structures.dcm")
        return outgoing

    def _onboard_series(self) -> Series | None:
        """Return the image series that the user gave, here or as the scan, if its slices can be pointed to."""
        facts = self._saved.scan.dicom or {}
        if self._session:
            path = Path(self._session)
            try:
                stack = choose_stack(path, self._series, "onboard_series")
                facts = place_of(path, stack)[1].dicom or {}
            except InputError as error:
                if self._series is not None:
                    raise
                self._notes.append(f"No on-board series is drawn on. {str(error).replace(str(path), 'The reference')}")
        return facts if facts.get("SOPClassUID") in ANATOMY and facts.keys() >= DRAWN_ON else None

    def _redrawn(self, outgoing: Outgoing, grid: Grid) -> Outgoing | None:
        """Return the contours on the on-board series' grid, unless most of them lie outside it, as with a survey."""
        contours = outgoing.contours
        if grid.matches(contours.grid):
            return outgoing
        masks = []
        for structure in contours.structures:
            own = Mask.cropped(contours.mask(structure))
            window = contours.grid.window(own.start, own.stop)
            masks.append(mask_on(grid, Volume(own.voxels.astype(np.float32), window)) if own.voxels.any() else own)
        inside = [mask.inside(grid) for mask in masks]
        whole, kept = (np.array([mask.voxels.sum() for mask in each]) for each in (masks, inside))
        outside = (whole - kept) / whole.clip(1)
        if np.median(outside) > 0.5:
            self._notes.append("Most contours lie outside the on-board series.")
            return None
        judgements = [
            judgement.doubted(f"{share:.0%} of it lies outside the on-board series.") if share > CUT else judgement
            for judgement, share in zip(outgoing.judgements, outside, strict=True)
        ]
        return replace(outgoing, contours=layered(inside, contours.structures, grid), judgements=judgements)
