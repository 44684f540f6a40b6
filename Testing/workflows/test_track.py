"""Tracking a breathing phantom that shifts, from a file and from a stream on loopback."""

import csv
import errno
import io
import json
import queue
import socket
import struct
import threading
from contextlib import suppress
from dataclasses import replace
from functools import cache

import ismrmrd
import numpy as np
import pytest
import torch

from CMetaINRLib import (
    Cancelled,
    InputError,
    ScanOptions,
    Tracker,
    TrackJob,
    prepare_reference,
    read_field,
    read_scan,
    simulate,
    track_files,
)
from CMetaINRLib.cli import main
from CMetaINRLib.io.calibration import read_calibration, write_calibration
from CMetaINRLib.io.contours import write_contours
from CMetaINRLib.io.images import write_field, write_volume
from CMetaINRLib.io.mrd import write_mrd
from CMetaINRLib.io.results import read_report
from CMetaINRLib.io.stream import read_frames
from CMetaINRLib.phantoms.phantom import field_error
from CMetaINRLib.workflows import series_folder
from CMetaINRLib.workflows.live import Receiver
from CMetaINRLib.workflows.replay import replay
from Testing.support import torso, with_phase

FRAMES, CALIBRATING, SHIFT_AT = 20, 10, 15


@cache
def series():
    phantom, shift = torso().phantom, torch.tensor([3.0, -3, 2])[:, None, None, None]
    states = [
        phantom.moved(np.sin(0.33 * frame) ** 4 * phantom.breath + (frame >= SHIFT_AT) * shift)
        for frame in range(FRAMES)
    ]
    return [simulate(image, 5, first_spoke=5 * frame, seed=frame) for frame, (image, *_) in enumerate(states)], states


def write_series(path, count):
    scans = series()[0][:count]
    data, trajectory = (
        np.concatenate([each.data for each in scans], 1),
        np.concatenate([each.trajectory for each in scans]),
    )
    write_mrd(replace(scans[0], data=data, trajectory=trajectory, frames=np.repeat(range(count), 5 * 17)), path)
    return path


def error(field, frame):
    _, contours, truth = series()[1][frame]
    return field_error(field, truth, contours).mean()


@pytest.fixture(scope="module")
def tracked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("track")
    write_volume(torso().prior, folder / "prior.nrrd")
    write_contours(torso().contours, folder / "labels.nrrd")
    options = {
        "prior": folder / "prior.nrrd",
        "labels": folder / "labels.nrrd",
        "kspace": write_series(folder / "all.mrd", FRAMES),
    }
    options |= {
        "target": "Tumour",
        "output": folder / "out",
        "calibration-frames": CALIBRATING,
        "frame-seconds": 60,
        "latency": 0,
    }
    assert main(["track", *(f"--{name}={value}" for name, value in options.items())]) == 0
    return folder


def test_breathing_and_a_later_shift_are_followed(tracked):
    frames = json.loads((tracked / "out/report.json").read_text())["frames"]
    errors = [error(read_field(tracked / f"out/frames/{frame:04d}.nrrd"), frame) for frame in range(FRAMES)]
    assert np.mean(errors[:SHIFT_AT]) < 1
    assert np.mean(errors[SHIFT_AT + 2 :]) < 1.3
    assert sum(frame["verdict"] == "accepted" for frame in frames[CALIBRATING:]) >= 8
    assert "<polyline" in (tracked / "out/report.html").read_text(encoding="utf-8")


def test_the_target_is_inside_only_when_near_and_on_time(tracked):
    rows = [
        row
        for row in csv.DictReader((tracked / "out/targets.csv").read_text().splitlines())
        if row["structure"] == "Tumour"
    ]
    for row, (_, contours, truth) in zip(rows, series()[1], strict=True):
        wanted = -truth.vectors[contours.mask(contours.structures[-1])].mean(0)
        assert [float(row[f"{side}_mm"]) for side in ("left", "posterior", "superior")] == pytest.approx(
            wanted, abs=1.2
        )
        assert row["inside"] == "False" or (np.linalg.norm(wanted) < 6 and row["late"] == "False")
    assert rows[0]["inside"] == "False"  # at rest, but answered only after calibration
    assert rows[CALIBRATING]["inside"] == "True"


def test_cutting_the_file_short_changes_no_earlier_frame(tracked, tmp_path):
    job = TrackJob(
        prior=tracked / "prior.nrrd",
        kspace=write_series(tmp_path / "cut.mrd", 12),
        output=tmp_path,
        calibration_frames=CALIBRATING,
    )
    track_files(job)
    np.testing.assert_array_equal(
        *(read_field(folder / "frames/0011.nrrd").vectors for folder in (tmp_path, tracked / "out"))
    )


def test_a_saved_calibration_answers_at_once_and_distrusts_other_anatomy(tracked):
    calibration = read_calibration(tracked / "out")
    tracker = Tracker(
        torso().prior, torso().contours, calibration=calibration, target="Tumour", margin=99, frame_seconds=60
    )
    (first,) = tracker.add(replace(series()[0][4], data=7j * series()[0][4].data))
    (stranger,) = tracker.add(replace(scan := simulate(torso(6).prior, 5), data=7j * scan.data))
    assert error(first.field, 4) < 1.4
    assert (first.inside, stranger.inside, stranger.verdict) == (True, False, "rejected")
    with pytest.raises(InputError, match="another prior"):
        Tracker(torso(6).prior, calibration=calibration)


@pytest.mark.parametrize(("calibrating", "missing"), [(2, 20), (9, 82)], ids=["after calibration", "during it"])
def test_a_truncated_last_frame_loses_no_other(tracked, tmp_path, calibrating, missing):
    write_mrd(read_scan(write_series(tmp_path / "a.mrd", 4)).select(slice(-missing)), tmp_path / "a.mrd")
    files = {"prior": tracked / "prior.nrrd", "kspace": tmp_path / "a.mrd", "output": tmp_path}
    report = track_files(TrackJob(**files, calibration_frames=calibrating, margin=3))
    assert ([frame["index"] for frame in report["frames"]], report["skipped_frames"]) == ([0, 1, 2], [3])
    assert report["assumptions"] == [
        "--margin is not used, since there is no --target.",
        "Skipped, as they lack some readouts: frames 3.",
    ]
    assert error(read_field(tmp_path / "frames/0002.nrrd"), 2) < 2


def test_a_full_disk_loses_no_frame_that_was_written(tracked, tmp_path, monkeypatch):
    def write_six(field, path):
        write_field(field, path)
        if path.stem == "0006":
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(series_folder, "write_field", write_six)
    files = {"prior": tracked / "prior.nrrd", "kspace": tracked / "all.mrd", "calibration": tracked / "out"}
    with pytest.raises(OSError, match=r"The first 6 frames are saved.*No space left"):
        track_files(TrackJob(**files, output=tmp_path))
    report = read_report(tmp_path)
    assert len(report["frames"]) == len([*(tmp_path / "frames").iterdir()]) == 6
    assert "stopped after frame 5; the file has 20 frames" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_structures_of_one_name_are_followed_apart(tracked):
    prior, contours, calibration = torso().prior, torso().contours, read_calibration(tracked / "out")
    twins = contours.named(["GTV"] * len(contours.structures))
    own, alike = (Tracker(prior, each, calibration=calibration).add(series()[0][4])[0] for each in (contours, twins))
    assert [*alike.shifts_mm.values()] == [*own.shifts_mm.values()]
    with pytest.raises(InputError, match=r"from: GTV \(1\), GTV \(2\)"):
        Tracker(prior, twins, target="GTV")
    with pytest.raises(InputError, match="Leave --initial-transform out"):
        Tracker(prior, calibration=calibration, initial_transform=np.eye(4))


@pytest.mark.parametrize("given", [False, True], ids=["calibration frames", "reference scan"])
def test_frames_with_phase_are_matched_to_a_reference_that_the_calibration_keeps(given, tmp_path):
    prior, images = torso().prior, [with_phase(image) for image, *_ in series()[1][:11]]
    scans = [simulate(image, 5, first_spoke=5 * frame, seed=frame) for frame, image in enumerate(images)]
    reference = prepare_reference(prior, simulate(images[1], 150)) if given else None
    tracker = Tracker(prior, reference=reference, calibration_frames=8)
    frames = [frame for scan in scans for frame in tracker.add(scan)]
    write_calibration(tracker.calibration, tmp_path / "calibration.safetensors")
    frames += Tracker(prior, calibration=read_calibration(tmp_path)).add(replace(scans[5], data=3j * scans[5].data))
    assert max(error(frame.field, index) for frame, index in zip(frames, [*range(11), 5], strict=True)) < 1.8
    assert [frame.verdict for frame in frames[8:]] == ["accepted"] * 4
    assert "reference" in tracker.calibration.differences[-1] + tracker.calibration.differences[0]


def stream_parts(path):
    """The header's message, then each readout's, as the ismrmrd package writes them."""
    with ismrmrd.File(str(path), "r") as file:
        for message in (file["dataset"].header, *file["dataset"].acquisitions[:]):
            ismrmrd.ProtocolSerializer(buffer := io.BytesIO()).serialize(message)
            yield buffer.getvalue()


@pytest.mark.parametrize(("window", "lengths"), [(None, [85, 85]), (3, [51, 51, 51])])
def test_a_stream_is_cut_into_frames(tmp_path, window, lengths):
    stream = io.BytesIO(b"".join(stream_parts(write_series(tmp_path / "k.mrd", 2))) + struct.pack("<H", 4))
    frames = list(read_frames(stream, ScanOptions(spokes_per_frame=window)))
    assert [frame.data.shape[1] for frame in frames] == lengths
    np.testing.assert_array_equal(frames[0].data, series()[0][0].data[:, : lengths[0]])


def test_a_slow_tracker_skips_to_the_newest_frame(tmp_path, caplog):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        receiver = Receiver(ours, ScanOptions(), keep_first=2)
        theirs.sendall(b"".join(stream_parts(write_series(tmp_path / "k.mrd", 6))))
        theirs.shutdown(socket.SHUT_WR)
        receiver.thread.join(60)
        assert [index for _, index, _ in receiver.frames(lambda: None)] == [0, 1, 5]
    assert "skipped frames 2 to 4" in caplog.text


def test_the_server_outlives_bad_streams_and_keeps_what_it_computed(tracked, tmp_path, caplog):
    job = TrackJob(prior=tracked / "prior.nrrd", output=tmp_path / "out", calibration=tracked / "out", listen=0)
    ports, stop = queue.Queue(), threading.Event()

    def serve():
        with suppress(Cancelled):
            track_files(job, cancelled=stop.is_set, on_listening=ports.put)

    (server := threading.Thread(target=serve, daemon=True)).start()
    port, (header, *readouts) = ports.get(timeout=60), stream_parts(write_series(tmp_path / "k.mrd", 2))
    try:
        for sent, logged in (
            (struct.pack("<HI", 3, 2**31), "oversized"),
            (readouts[0], "must start with"),
            (header + readouts[-5] + readouts[20], "out of order"),
            (header + b"".join(readouts)[:-100], "truncated"),
        ):
            with socket.create_connection(("127.0.0.1", port), 60) as client:
                client.sendall(sent)
                client.shutdown(socket.SHUT_WR)
                assert client.recv(2) == struct.pack("<H", 4)
            assert logged in caplog.messages[-1]
        assert len(json.loads((tmp_path / "out/report.json").read_text())["frames"]) == 1
        replay(tmp_path / "k.mrd", port)
    finally:
        stop.set()
        server.join(60)
    assert error(read_field(tmp_path / "out/frames/0001.nrrd"), 1) < 1
    assert list(tmp_path.glob("out/previous/*/frames/0000.nrrd"))
