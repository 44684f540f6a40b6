"""Measured appearance, measured breathing, measured spokes, and fields of view that differ."""

import time
import timeit
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

from CMetaINRLib import (
    EstimateJob,
    ScanOptions,
    Tracker,
    estimate,
    estimate_files,
    prepare_reference,
    read_scan,
    simulate,
)
from CMetaINRLib.io.images import write_field
from CMetaINRLib.io.results import report_of
from CMetaINRLib.physics.reconstruction import reconstruct
from CMetaINRLib.workflows.inputs import read_prior
from Testing.support import cropped

from .measuring import print_header, print_row
from .referee import Referee, files_of, parser_with_referee, referee_of
from .trust import Case, mirrored

SLICE = ScanOptions(scheme="golden-angle", first_angle=90, matrix=(384, 384, 1), field_of_view=(384, 384, 5))


def tally(verdicts) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in sorted(Counter(verdicts).items()))


def scored(referee: Referee, case, **more) -> tuple[dict[str, float], str]:
    result = estimate_files(EstimateJob(**files_of(case), output=case / "result", **more))
    write_field(result.field, case / "scored.nrrd")  # a rejected field is scored too
    return referee.score(case, case / "scored.nrrd"), result.verdict


def twins(referee: Referee, seeds: list[int]) -> None:
    sources = referee.measured("twins")
    print_header(["Mean point error (mm)", *(each.name for each in sources), "Mean", "Verdicts"])
    for name, options, with_reference in (
        ("One coil", "", False),
        ("8 unknown coils", "--scanner --reference", False),
        ("8 unknown coils, and a reference scan", "--scanner --reference", True),
        ("The control, with one appearance", "--alike", False),
    ):
        cases = [referee.case(source, f"{options} --seed {seed}") for seed in seeds for source in sources]
        found = [
            scored(referee, each, reference_scan=each / "reference.mrd" if with_reference else None) for each in cases
        ]
        errors = np.reshape([scores["point_error_mm"] for scores, _ in found], (len(seeds), -1)).mean(0)
        print_row(name, *errors.tolist(), float(errors.mean()), tally(verdict for _, verdict in found))


def twin_seconds(referee: Referee, seed: int) -> None:
    def warm(call) -> float:
        return min(timeit.repeat(call, number=1, repeat=3))

    print_header(
        ["Warm seconds", "Control", "Twin", "Ratio", "8 coils", "Preparing a reference", "Each scan against it"]
    )
    for source in referee.measured("twins"):
        alike, twin, coils = (
            referee.case(source, f"{each} --seed {seed}") for each in ("--alike", "", "--scanner --reference")
        )
        control, own, eight = (
            warm(partial(estimate, case.prior, case.scan)) for case in map(Case, (alike, twin, coils))
        )
        case, scan, start = Case(coils), read_scan(coils / "reference.mrd"), time.perf_counter()
        reference, preparing = prepare_reference(case.prior, scan), time.perf_counter() - start
        each = warm(partial(estimate, case.prior, case.scan, reference=reference))
        print_row(source.name, control, own, own / control, eight, preparing, each)


def wrong_twins(referee: Referee, seed: int) -> None:
    print_header(["Detail mismatch (%)", "Right prior", "Mirrored", "Verdict if mirrored"])
    for source in referee.measured("twins"):
        case = Case(referee.case(source, f"--seed {seed}"))
        right, wrong = (estimate(each, case.scan) for each in (case.prior, mirrored(case.prior)))
        print_row(
            source.name, *(round(each.evidence["detail_mismatch_percent"]) for each in (right, wrong)), wrong.verdict
        )


def livers(referee: Referee) -> None:
    print_header(["Measured breath", "Liver (mm)", "Lung, kidney and wall (mm)", "Verdict"])
    for source in referee.measured("liver"):
        scores, verdict = scored(referee, referee.case(source))
        print_row(source.name, scores["liver_mm"], scores["other_mm"], verdict)


def measured_spokes(referee: Referee) -> None:
    folder, random = referee.shared / "data" / "kspace", np.random.default_rng(0)
    file = folder / "abdomen_golden_angle" / "radial_data.mat"
    whole = read_prior(file, options=replace(SLICE, spoke_range=(0, 480)))
    magnitude = replace(whole, array=abs(whole.array))
    body = magnitude.array > 0.2 * np.percentile(magnitude.array, 99)
    series = read_scan(file, replace(SLICE, spoke_range=(481, 598), spokes_per_frame=13))
    scans = [series.select(series.frames == each) for each in np.unique(series.frames)]
    shifts = random.uniform(-8, 8, (len(scans), 3)) * [0, 1, 1]
    print_header(["Prior", "Mean vector's error (pixels)", "Its worst", "Each point's", "Verdicts", "Tracked"])
    for name, prior in (("Complex", whole), ("Magnitude", magnitude)):
        ramps = (np.exp(-2j * np.pi * scan.trajectory @ shift) for scan, shift in zip(scans, shifts, strict=True))
        results = [
            estimate(prior, replace(scan, data=scan.data * ramp)) for scan, ramp in zip(scans, ramps, strict=True)
        ]
        errors = np.stack([each.field.vectors[body] for each in results]) + (shifts @ series.grid.axes)[:, None]
        of_mean, tracker = np.linalg.norm(errors.mean(1), axis=1), Tracker(prior, calibration_frames=6, frame_seconds=1)
        print_row(
            name,
            *map(float, (of_mean.mean(), of_mean.max(), np.linalg.norm(errors, axis=2).mean())),
            tally(each.verdict for each in results),
            tally(frame.verdict for scan in scans for frame in tracker.add(scan)),
        )
    options = ScanOptions(matrix=(128, 128, 1), field_of_view=(300, 300, 8))
    heart = read_scan(folder / "heart_25spokes" / "radial_cardiac_25_projections.mat", options)
    print(f"\nThe 12-coil heart against its own magnitude: {estimate(reconstruct(heart), heart).verdict}")


def fields_of_view(referee: Referee) -> None:
    rows, set_ups = {}, []
    for case in (Case(referee.case(each)) for each in referee.abdomens()[::7]):
        half, tight = (0, 64, 64), (0, 51, 51)
        for name, prior, scan in (
            ("A whole on-board image", case.prior, case.onboard),
            ("An image of half the width", case.prior, cropped(case.onboard, half)),
            ("Spokes simulated from that", case.prior, simulate(cropped(case.onboard, half))),
            ("A prior of 60% of the width", cropped(case.prior, tight), case.scan),
        ):
            result, points = estimate(prior, scan), case.points
            shown = prior.grid.contains(points["prior"]) & scan.grid.contains(points["onboard"])
            rows.setdefault(name, []).append((case.errors(result)[shown].mean(), result.verdict))
        moved = ndimage.shift(case.prior.array, [4, -2, 3] / case.prior.grid.spacing, mode="nearest")
        result = estimate(cropped(case.prior, half), simulate(cropped(replace(case.prior, array=moved), half)))
        set_ups.append(report_of(result)["set_up"]["shift_mm"])
    print_header(["Three abdomens", "Point error (mm)", "Verdicts"])
    for name, found in rows.items():
        print_row(name, float(np.mean([error for error, _ in found])), tally(verdict for _, verdict in found))
    print(f"\nA shift of (3, -2, 4) mm at half the width is reported as {np.round(set_ups, 1).tolist()}")


def main() -> None:
    parser = parser_with_referee(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[11, 12], help="of the twins' motion, coils and noise")
    parser.add_argument("--parts", nargs="+", default=["twins", "seconds", "wrong", "livers", "spokes", "views"])
    arguments = parser.parse_args()
    referee, seeds = referee_of(arguments), arguments.seeds
    parts = {
        "twins": partial(twins, seeds=seeds),
        "seconds": partial(twin_seconds, seed=seeds[0]),
        "wrong": partial(wrong_twins, seed=seeds[0]),
        "livers": livers,
        "spokes": measured_spokes,
        "views": fields_of_view,
    }
    for name in arguments.parts:
        parts[name](referee)


if __name__ == "__main__":
    main()
