"""Tracking: the referee's series, a series that moves within each frame, a measured heartbeat, and a long stream."""

import json
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from CMetaINRLib import (
    Cancelled,
    Grid,
    Tracker,
    TrackJob,
    estimate,
    read_field,
    read_scan,
    read_volume,
    simulate,
    track_files,
)
from CMetaINRLib.io.images import write_field, write_volume
from CMetaINRLib.io.mrd import write_mrd
from CMetaINRLib.phantoms.phantom import Phantom
from CMetaINRLib.physics.warping import intensity_at, vectors_at

from .measuring import COMMAND, print_header, print_row, timed
from .referee import Referee, options_of, parser_with_referee, referee_of

CALIBRATING, SHIFT_AT, MARGIN, LATENCY = 24, 40, 5.0, 0.4


def gating(times, predicted, held, inside, truth_at) -> list:
    """Errors of the prediction and of holding the last position, calls of inside, and wrong ones."""
    truth, inside = truth_at(np.add(times, LATENCY)), np.array(inside)
    errors = [float(np.linalg.norm(each - truth, axis=1).mean()) for each in (predicted, held)]
    return [*errors, f"{(inside & (np.linalg.norm(truth, axis=1) > MARGIN)).sum()} of {inside.sum()}"]


def breathing(referee: Referee, source: Path, options: str) -> None:
    case, output = referee.case(source, f"--frames 60 --spokes 4 {options}"), referee.work / "series"
    whole = timed([*COMMAND, "track", *options_of(case, output), "--target", "Label 1"])[0]
    frames, errors, liver = json.loads((output / "report.json").read_text())["frames"], [], []
    labels = read_volume(case / "labels.nrrd")
    for frame in frames:
        points, field = (
            np.load(case / f"truth/{frame['index']:04d}/points.npz"),
            read_field(output / f"frames/{frame['index']:04d}.nrrd"),
        )
        errors.append(
            np.linalg.norm(points["onboard"] + vectors_at(field, points["onboard"]) - points["prior"], axis=1).mean()
        )
        in_liver = intensity_at(replace(labels, array=labels.array == 1), points["prior"]) > 0.5
        liver.append((points["onboard"] - points["prior"])[in_liver].mean(0))
    errors, accepted, later = (
        np.array(errors),
        np.array([each["verdict"] == "accepted" for each in frames]),
        frames[CALIBRATING:-2],
    )

    def truth_at(times):
        return np.stack([np.interp(times, [each["time"] for each in frames], axis) for axis in np.transpose(liver)], 1)

    columns = [[each[name] for each in later] for name in ("time", "predicted_shift_mm")]
    print_row(
        f"{source.name.split('.')[0]} {options}",
        float(errors[:SHIFT_AT].mean()),
        float(errors[SHIFT_AT + 5 :].mean()),
        f"{accepted[CALIBRATING:].mean():.0%}",
        float(errors[accepted].max()),
        *gating(
            *columns, [each["shifts_mm"]["Label 1"] for each in later], [each["inside"] for each in later], truth_at
        ),
        round(1000 * np.percentile([each["seconds"] for each in frames[CALIBRATING:]], 95)),
        whole,
    )


def moving_within_frames() -> None:
    """Every spoke sees the phantom at its own moment of an irregular breath."""
    phantom, spoke_seconds = Phantom(Grid.around((32, 112, 136), (6, 2.6, 2.6)), seed=3), 32 * 0.003
    at_full_breath = -phantom.breath.movedim(0, -1).numpy()[phantom.moved()[1].layers[0] == 5].mean(0)

    def depth(time):
        return (1 + 0.15 * np.sin(time / 3)) * np.sin(np.pi * time / 4.4 + 0.4 * np.sin(time / 2.3)) ** 4

    tracker, frames = Tracker(phantom.prior, phantom.contours, target="Tumour"), []
    for frame in range(70):
        spokes = [
            simulate(
                phantom.moved(depth((each + 0.5) * spoke_seconds) * phantom.breath)[0], 1, first_spoke=each, seed=each
            )
            for each in range(4 * frame, 4 * frame + 4)
        ]
        data, trajectory = (
            np.concatenate([each.data for each in spokes], 1),
            np.concatenate([each.trajectory for each in spokes]),
        )
        frames += tracker.add(replace(spokes[0], data=data, trajectory=trajectory))
    later = frames[CALIBRATING:]
    columns = (
        [each.time for each in later],
        [each.predicted_shift_mm for each in later],
        [each.shifts_mm["Tumour"] for each in later],
    )
    print_header(["Moving within frames: accepted", "Predicted (mm)", "Held (mm)", "Wrongly inside"])
    share = np.mean([each.verdict == "accepted" for each in later])
    print_row(
        f"{share:.0%}",
        *gating(*columns, [each.inside for each in later], lambda times: np.outer(depth(times), at_full_breath)),
    )


def heartbeat(referee: Referee) -> None:
    print_header(["Heartbeat", "Tracked image error", "Each frame alone"])
    for source in sorted((referee.shared / "data" / "sunnybrook").iterdir())[::4]:
        case, output = referee.case(source, "--frames 40"), referee.work / "series"
        track_files(TrackJob(prior=case / "prior.nrrd", kspace=case / "kspace.mrd", output=output))
        prior, scan, errors = read_volume(case / "prior.nrrd"), read_scan(case / "kspace.mrd"), []
        for frame in range(30, 40):
            write_field(estimate(prior, scan.select(scan.frames == frame)).field, output / "alone.nrrd")
            errors.append(
                [
                    referee.score(case, output / name, frame)["nrmse"]
                    for name in (f"frames/{frame:04d}.nrrd", "alone.nrrd")
                ]
            )
        print_row(source.name, *np.mean(errors, 0).tolist())


def long_stream(work: Path, count: int = 2100) -> None:
    """A small phantom, replayed over loopback. The sender is a process of its own, so the memory is the server's."""
    phantom, seen = Phantom(Grid.around((8, 48, 56), (8, 6, 6)), excursion=8), []
    images = [phantom.moved(np.sin(step * np.pi / 12) ** 4 * phantom.breath)[0] for step in range(12)]
    scans = [simulate(images[frame % 12], 4, first_spoke=4 * frame, seed=frame) for frame in range(60)] * (count // 60)
    data, trajectory = (
        np.concatenate([each.data for each in scans], 1),
        np.concatenate([each.trajectory for each in scans]),
    )
    write_mrd(
        replace(scans[0], data=data, trajectory=trajectory, frames=np.repeat(range(len(scans)), 32)), work / "long.mrd"
    )
    write_volume(phantom.prior, work / "long.nrrd")
    sent = threading.Event()

    def send(port: int) -> None:
        threading.Thread(
            target=lambda: (timed([*COMMAND, "replay", work / "long.mrd", "--port", port, "--speed", 1.6]), sent.set())
        ).start()

    with suppress(Cancelled):
        job = TrackJob(prior=work / "long.nrrd", output=work / "long", listen=0)
        track_files(
            job, None, sent.is_set, lambda frame: seen.append((frame.seconds, psutil.Process().memory_info().rss)), send
        )
    print_header([f"Stream of {len(seen)} answered frames", "Median ms", "Resident MB"])
    for name, part in (("Frames 100 to 300", seen[100:300]), ("The last 200", seen[-200:])):
        print_row(name, *(np.median(part, 0) * [1e3, 1e-6]).round().astype(int))


def main() -> None:
    parser = parser_with_referee(__doc__)
    parser.add_argument("--parts", nargs="+", default=["breathing", "within", "heartbeat", "stream"])
    arguments = parser.parse_args()
    referee = referee_of(arguments)
    if "breathing" in arguments.parts:
        print_header(
            [
                "Series",
                "Before the shift (mm)",
                "After (mm)",
                "Accepted",
                "Worst accepted (mm)",
                "Predicted (mm)",
                "Held (mm)",
                "Wrongly inside",
                "95% of frames (ms)",
                "Whole run (s)",
            ]
        )
        for index, options in ((1, ""), (6, ""), (11, ""), (1, "--scanner")):
            breathing(referee, referee.abdomens()[index], options)
    for name, run in (
        ("within", moving_within_frames),
        ("heartbeat", lambda: heartbeat(referee)),
        ("stream", lambda: long_stream(referee.work)),
    ):
        if name in arguments.parts:
            run()


if __name__ == "__main__":
    main()
