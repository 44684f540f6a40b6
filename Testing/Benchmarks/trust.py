"""Verdicts on failures that we construct from the referee's cases, and what scanner faults add to the error."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from CMetaINRLib import (
    Field,
    Grid,
    InputError,
    Result,
    Volume,
    estimate,
    read_contours,
    read_scan,
    read_volume,
    simulate,
)
from CMetaINRLib.io.images import to_image
from CMetaINRLib.physics.warping import intensity_at, vectors_at

from .measuring import print_header, print_row
from .referee import parser_with_referee, referee_of

WRONG_MM = 3.0


class Case:
    def __init__(self, folder: Path) -> None:
        self.prior, self.scan = read_volume(folder / "prior.nrrd"), read_scan(folder / "kspace.mrd")
        self.contours, truth = read_contours(folder / "labels.nrrd", self.prior), folder / "truth" / "0000"
        self.onboard = read_volume(truth / "image.nrrd")
        self.labels = read_volume(truth / "labels.nrrd") if (truth / "labels.nrrd").exists() else None
        self.points = dict(np.load(truth / "points.npz")) if (truth / "points.npz").exists() else {}

    def errors(self, result: Result) -> np.ndarray:
        return np.linalg.norm(
            self.points["onboard"] + vectors_at(result.field, self.points["onboard"]) - self.points["prior"], axis=1
        )


def pulled(volume: Volume, vectors: np.ndarray, interpolator: int = sitk.sitkBSpline) -> Volume:
    transform = sitk.DisplacementFieldTransform(to_image(vectors.astype(float), volume.grid))
    image = sitk.Resample(
        to_image(volume.array, volume.grid), transform, interpolator, useNearestNeighborExtrapolator=True
    )
    return Volume(abs(sitk.GetArrayFromImage(image)), volume.grid)


def mirrored(prior: Volume) -> Volume:
    return replace(prior, array=prior.array[..., ::-1])


def wrong_priors(case: Case, other: Case) -> Iterator[tuple[str, Volume]]:
    grid, theirs = case.prior.grid, other.prior.grid
    yield "Mirrored prior", mirrored(case.prior)
    yield (
        "Another patient's prior",
        Volume(other.prior.array, Grid.around(theirs.shape, theirs.spacing, grid.centre, grid.axes)),
    )


def hard_abdomens(case: Case) -> Iterator[tuple[str, Result, dict[str, np.ndarray]]]:
    """Name, result and true point pairs."""
    prior, body = case.prior, ndimage.binary_fill_holes(case.prior.array > 0.1 * case.prior.array.mean())
    inverted = Volume(body * (np.percentile(prior.array, 99) - prior.array).clip(0), prior.grid)
    for name, used, scan in (
        ("3 spokes", prior, simulate(case.onboard, 3)),
        ("Noise 30 times as high", prior, simulate(case.onboard, 13, noise=0.9)),
        ("Inverted contrast", inverted, case.scan),
    ):
        yield name, estimate(used, scan, case.contours), case.points
    near = ndimage.gaussian_filter((case.contours.layers[0] > 0).astype("f4"), 25 / prior.grid.spacing, mode="nearest")
    for excursion in (32, 42):
        vectors = (3 * near).clip(0, 1)[..., None] * (excursion * np.array([0.05, 0.3, 0.95]))
        moved = pulled(Volume(case.contours.layers[0], prior.grid), vectors, sitk.sitkNearestNeighbor).array
        voxels = np.argwhere(moved)[::50]
        onboard = prior.grid.points(voxels)
        pairs = {"onboard": onboard, "prior": onboard + vectors[*voxels.T]}
        pairs = {name: each[prior.grid.contains(pairs["prior"])] for name, each in pairs.items()}
        yield f"Motion of {excursion} mm", estimate(prior, simulate(pulled(prior, vectors)), case.contours), pairs


def structure_errors(case: Case, result: Result, pairs: dict[str, np.ndarray]) -> Iterator[tuple[bool, float]]:
    """Whether each structure was accepted, and its mean point error."""
    error = np.linalg.norm(pairs["onboard"] + vectors_at(result.field, pairs["onboard"]) - pairs["prior"], axis=1)
    for structure, report in zip(case.contours.structures, result.structures, strict=True):
        inside = intensity_at(Volume(case.contours.mask(structure), case.contours.grid), pairs["prior"]) > 0.5
        if inside.any():
            yield report.verdict == "accepted", error[inside].mean()


def with_lesion(case: Case) -> tuple[bool, str]:
    """Whether a 20 mm lesion, 30% brighter than the liver around it, is the map's peak; and the verdict."""
    grid = case.onboard.grid
    centre = grid.points(np.argwhere(case.labels.array == 1).mean(0))
    ball = np.linalg.norm(grid.all_points() - centre, axis=-1) < 10
    result = estimate(
        case.prior,
        simulate(Volume(case.onboard.array + np.float32(0.3 * case.onboard.array[ball].mean()) * ball, grid)),
    )
    peak = np.unravel_index(abs(result.disagreement.array).argmax(), result.disagreement.grid.shape)
    return np.linalg.norm(result.disagreement.grid.points(peak) - centre) < 10, result.verdict


def scanner_faults(case: Case) -> list[float]:
    """Mean point errors: clean, with a delay of 1.5 samples, with a known distortion, and with it not given."""
    scan, grid = simulate(case.onboard), case.onboard.grid
    delayed = replace(scan, trajectory=scan.trajectory - 1.5 * (scan.trajectory[:, 1:2] - scan.trajectory[:, :1]))
    offsets = grid.all_points() - grid.centre
    strength = 0.03 * np.square(offsets).sum(-1) / 150**2  # 4.5 mm at 150 mm
    distortion = Field((strength[..., None] * offsets).astype("f4"), grid)
    raw = simulate(
        Volume(
            pulled(case.onboard, distortion.vectors).array * ((1 + strength) ** 2 * (1 + 3 * strength)).astype("f4"),
            grid,
        )
    )
    results = [
        estimate(case.prior, each, distortion=given)
        for each, given in ((scan, None), (delayed, None), (raw, distortion), (raw, None))
    ]
    return [case.errors(result).mean() for result in results]


def main() -> None:
    referee = referee_of(parser_with_referee(__doc__).parse_args())
    print_header(["Wrong prior", "n", "Rejected or refused"])
    for anatomy, sources in (("hearts", referee.hearts()[::2]), ("abdomens", referee.abdomens()[::2])):
        cases, verdicts = (
            [Case(referee.case(each, "--scanner" * (index % 2))) for index, each in enumerate(sources)],
            {},
        )
        for case, other in zip(cases, [*cases[1:], cases[0]], strict=True):
            for name, prior in wrong_priors(case, other):
                try:
                    verdicts.setdefault(name, []).append(estimate(prior, case.scan).verdict)
                except InputError:
                    verdicts[name].append("rejected")
        for name, found in verdicts.items():
            print_row(f"{name}, {anatomy}", len(found), found.count("rejected"))

    abdomens, rows = [Case(referee.case(each)) for each in referee.abdomens()[1::3]], {}
    for case in abdomens:
        for name, result, pairs in hard_abdomens(case):
            rows.setdefault(name, []).extend(structure_errors(case, result, pairs))
    print_header(["Hard abdomens", "Structures", "Over 3 mm wrong", "Accepted", "Accepted and over 3 mm wrong"])
    for name, found in rows.items():
        accepted, errors = map(np.array, zip(*found, strict=True))
        print_row(name, len(found), (errors > WRONG_MM).sum(), accepted.sum(), (accepted & (errors > WRONG_MM)).sum())
    peaks, verdicts = zip(*map(with_lesion, abdomens), strict=True)
    print(f"\nLesion: the peak in {sum(peaks)} of {len(peaks)}, accepted in {verdicts.count('accepted')}")
    print_header(["Clean (mm)", "Delay", "Known distortion", "Distortion not given"])
    print_row(*np.mean([scanner_faults(case) for case in abdomens[:3]], 0).tolist())


if __name__ == "__main__":
    main()
