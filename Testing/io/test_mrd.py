"""ISMRMRD files from the reference writer, checked against point sources whose place is known."""

import io
import json
import struct
from dataclasses import asdict, replace

import ismrmrd
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from CMetaINRLib.errors import InputError, flag
from CMetaINRLib.identity import Identity
from CMetaINRLib.io import mrd
from CMetaINRLib.io.acquisition_heads import HEAD
from CMetaINRLib.io.acquisitions import scan_from_acquisitions
from CMetaINRLib.io.kspace import ScanOptions, read_scan
from CMetaINRLib.io.stream import read_frames
from Testing.io.samples import (
    CENTRE,
    GOLDEN,
    MATRIX,
    ROTATION,
    VOXEL,
    acquisitions,
    assert_sees_sources,
    koosh,
    mrd_xml,
    save_mrd,
    stars,
)

K = stars()
SIEMENS = "<acquisitionSystemInformation><systemVendor>SIEMENS</systemVendor></acquisitionSystemInformation>"
PHILIPS = SIEMENS.replace("SIEMENS", "PHILIPS") + "<sequenceParameters><TR>ETH</TR></sequenceParameters>"
UNITS = {
    "voxel": 1,
    "radians": 2 * np.pi,
    "recon": MATRIX,
    "encoded": [36, 18, 5],
    "spoke": [36, 36, 5],
    "1/m": 1000 / VOXEL,
    "all axes": 36,
}


@pytest.fixture
def read(tmp_path):
    def read(lines, header=None, **options):
        return read_scan(save_mrd(tmp_path / "scan é.mrd", lines, **header or {}), ScanOptions(**options))

    return read


def plain():
    return acquisitions(K, K[..., :2])


def streamed(lines, **options):
    heads = np.frombuffer(b"".join(bytes(line.getHead()) for line in lines), HEAD)
    data, trajectories = [line.data for line in lines], [line.traj for line in lines]
    return scan_from_acquisitions(mrd_xml(), heads, data, trajectories, ScanOptions(**options))


def extra_readout(flag, coils=2, samples=50, value=9.0, **head):
    line = ismrmrd.Acquisition.from_array(np.full((coils, samples), value, "c8"), **head)
    line.set_flag(flag)
    return line


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(("k", "columns"), [(K, 2), (K, 3), (koosh(), 3)], ids=["stack", "stack with kz", "3D"])
def test_each_unit_is_recognised(k, columns, unit):
    scan = streamed(acquisitions(k, (k * UNITS[unit])[..., :columns]))
    assert_sees_sources(scan)
    assert scan.grid.shape == (5, 18, 18)
    np.testing.assert_allclose(scan.grid.spacing, [5, 2, 2])


@pytest.mark.parametrize("scale", [1, 18, 36])
def test_oversampling_left_out_of_the_header(read, scale):
    assert_sees_sources(read(acquisitions(K, scale * K[..., :2]), {"encoded": MATRIX}))


def test_low_resolution_in_radians_is_not_mistaken_for_cycles(read):
    k = stars(samples=6, centre=3)  # peaks at 0.52 radians
    assert_sees_sources(read(acquisitions(k, 2 * np.pi * k[..., :2], centre=3)))


def test_unknown_unit_names_the_option(read):
    with pytest.raises(InputError, match=r"unit is unknown.*--trajectory-unit"):
        read(acquisitions(K, 3.7 * K[..., :2]))
    with pytest.raises(InputError, match="reaches 9 cycles per voxel"):
        read(acquisitions(K, 18 * K[..., :2]), trajectory_unit="cycles-per-voxel")


def test_a_spiral_needs_its_unit_and_is_then_kept_as_stored(read):
    turn = np.linspace(0, 0.5, 36) * np.exp(1j * (np.linspace(0, 12, 36) + np.arange(7)[:, None, None]))
    k = K.copy()
    k[..., 0], k[..., 1] = turn.real, turn.imag
    with pytest.raises(InputError, match=r"not straight.*--trajectory-unit"):
        read(acquisitions(k, k[..., :2]))
    assert_sees_sources(read(acquisitions(k, k[..., :2]), trajectory_unit="cycles-per-voxel"))


def test_third_column_as_a_weight(read):
    stored = K.copy()
    stored[..., 2] = np.hypot(K[..., 0], K[..., 1])
    assert_sees_sources(read(acquisitions(K, stored)))
    stored[..., 2] = np.linspace(0, 1, 36)
    with pytest.raises(InputError, match="--third-column"):
        read(acquisitions(K, stored))
    assert_sees_sources(read(acquisitions(K, stored), third_column="weight"))


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    st.randoms(use_true_random=False), st.sampled_from(list(UNITS)), st.integers(0, 3), st.integers(0, 3), st.booleans()
)
def test_order_discards_handedness_and_other_readouts_change_nothing(random, unit, before, after, left_handed):
    k = stars(samples=36 + before + after, centre=18 + before)
    lines = acquisitions(
        k, (k * UNITS[unit])[..., :2], ROTATION.T * [[1], [1], [-1 if left_handed else 1]], 18 + before
    )
    for line in lines:
        line.discard_pre, line.discard_post = before, after
        line.data[:, :before] = line.data[:, 36 + before :] = np.nan
        line.set_flag(random.choice([21, 22, 25]))
    lines += [extra_readout(flag, random.randint(1, 3)) for flag in (20, 23, 24, 26, 27, 28, 29, 30, 31)]
    random.shuffle(lines)
    scan = streamed(lines)
    assert_sees_sources(scan)
    np.testing.assert_allclose(scan.trajectory * scan.grid.spacing, K.reshape(-1, 36, 3)[..., ::-1], atol=1e-6)


def test_noise_is_brought_to_the_imaging_bandwidth(read):
    scan = read([extra_readout(19, sample_time_us=8), extra_readout(19, coils=1), *plain()])
    np.testing.assert_array_equal(scan.noise, np.full((2, 50), 18))
    assert read([extra_readout(19, value=0), *plain()]).noise is None


def test_readouts_of_two_lengths(read):
    short = stars(samples=30, centre=15)
    scan = read(plain()[:20] + acquisitions(short, short[..., :2], centre=15)[20:])
    assert scan.data.shape == (2, 35, 30)
    assert_sees_sources(scan)


def test_siemens_sign_and_its_override(read):
    lines = plain()
    assert_sees_sources(read(lines, {"extra": SIEMENS}, conjugate=False))
    for line in lines:
        line.data[:] = line.data.conj()
    assert_sees_sources(read(lines, {"extra": SIEMENS}))
    assert_sees_sources(read(lines, conjugate=True))


def test_fov_shift(read):
    lines = plain()
    for line, k in zip(lines, K.reshape(-1, 36, 3), strict=True):
        line.data[:] *= np.exp(-2j * np.pi * (k / VOXEL) @ ROTATION.T @ CENTRE)
    assert_sees_sources(read(lines, fov_shift=True))


def test_partial_fourier_with_a_wrong_centre_in_the_header(read):
    k = stars(partitions=range(-1, 3))
    lines = acquisitions(k, k[..., :2])
    assert_sees_sources(read(lines, {"centre_partition": 1}))
    assert_sees_sources(read(lines, {"centre_partition": 3}, centre_partition=1))
    for line in lines:
        line.data[:] *= 20 if line.idx.kspace_encode_step_2 == 1 else 1  # as anatomy does, unlike points
    with pytest.raises(InputError, match=r"peaks in partition 1.*--centre-partition"):
        read(lines, {"centre_partition": 3})
    for line in lines:
        line.idx.user[6] = 1
    np.testing.assert_allclose(read(lines, {"centre_partition": 3}).trajectory[:4, 0, 0] * 25, [-1, 0, 1, 2], atol=1e-6)


def test_partitions_that_contradict_the_header(read):
    lines = plain()
    for header in ({"encoded": (36, 18, 1)}, {"encoded": (36, 18, 3)}, {"centre_partition": 9}):
        with pytest.raises(InputError, match="does not suit"):
            read(lines, header)
    with pytest.raises(InputError, match="does not suit"):
        read(lines[2::5])


def test_absent_directions(read):
    lines = plain()
    for line in lines:
        line.slice_dir[:] = (0, 0, 0)
    scan = read(lines)
    assert not scan.positioned
    assert "prior's centre" in " ".join(scan.assumptions)
    assert_sees_sources(read(lines, directions=ROTATION.T.ravel().tolist()))


@pytest.mark.parametrize(
    ("k", "options"),
    [
        (K, {"scheme": "golden-angle"}),
        (
            stars(first=np.pi / 2, step=-0.4),
            {"scheme": "golden-angle", "first_angle": 90, "angle_step": -np.degrees(0.4)},
        ),
        (stars(step=np.pi / 7), {"scheme": "uniform-180"}),
        (stars(step=2 * np.pi / 7), {"scheme": "uniform-360"}),
        (stars(centre=17.5), {"scheme": "golden-angle", "centre_sample": 17.5}),
        (koosh(), {"scheme": "golden-means"}),
    ],
)
@pytest.mark.parametrize("encoded", [(36, 18, 5), MATRIX])
def test_named_schemes(read, k, options, encoded):
    lines = acquisitions(k)
    for line in lines[::3]:
        line.data[:] = line.data[:, ::-1].copy()
        line.set_flag(ismrmrd.ACQ_IS_REVERSE)
    assert_sees_sources(read(lines, {"encoded": encoded}, **options))


def test_no_trajectory_asks_for_the_scheme(read):
    with pytest.raises(InputError, match=r"no trajectory.*--scheme"):
        read(acquisitions(K))


@pytest.mark.parametrize("blur_mm", [0, 8], ids=["points", "blobs"])
def test_spokes_that_are_labelled_cartesian_are_noticed(read, blur_mm):
    lines = np.zeros((18, 5, 36, 3))
    lines[..., 0], lines[..., 1], lines[..., 2] = K[0, 0, :, 0], (np.arange(18)[:, None, None] - 9) / 18, K[0, ..., 2]

    def blurred(k):
        made = acquisitions(k)
        for line, own in zip(made, k.reshape(-1, 36, 3), strict=True):
            line.data[:] *= np.exp(-2 * (np.pi * blur_mm) ** 2 * np.square(own / VOXEL).sum(1))
        return made

    header = {"trajectory": "cartesian", "extra": PHILIPS}
    with pytest.raises(InputError, match=r"lines are spokes.*--scheme"):
        read(blurred(K), header)
    np.testing.assert_allclose(
        (read(blurred(lines), header).trajectory * VOXEL[::-1])[..., ::-1].ravel(), lines.ravel(), atol=1e-6
    )


def test_the_philips_converters_centre_partition(read):
    k = stars(partitions=range(-2, 2)) * [1, 1, 5 / 4]
    header = {"encoded": (36, 18, 4), "recon": np.array([18, 18, 4]), "last_partition": 3, "extra": PHILIPS}
    for stated in (1, 2):
        assert_sees_sources(read(acquisitions(k), header | {"centre_partition": stated}, scheme="golden-angle"))
    lines = acquisitions(k)
    for line in lines[2::4]:
        line.data[:] *= 20  # without the vendor's name, only the signal can tell
    scan = read(lines, header | {"centre_partition": 1, "extra": ""}, scheme="golden-angle")
    np.testing.assert_allclose(scan.trajectory[:4, 0, 0] * 20, [-2, -1, 0, 1], atol=1e-6)


def test_the_tables_position_is_used_or_said_not_to_be(read):
    table, lines = np.array([0, 0, -40.0]), plain()
    for line, k in zip(lines, K.reshape(-1, 36, 3), strict=True):
        line.position[:], line.patient_table_position[:] = CENTRE - table, (0, 0, -933995)
        line.data[:] *= np.exp(-2j * np.pi * (k / VOXEL) @ ROTATION.T @ (CENTRE - table))
    stated = "<measurementInformation><relativeTablePosition><x>0</x><y>0</y><z>-40</z></relativeTablePosition>"
    scan = read(lines, {"extra": f"{stated}</measurementInformation>"}, fov_shift=True)
    assert_sees_sources(scan)
    assert scan.isocentre.tolist() == [0, 0, -40]
    assert "table position, (0, 0, -40) mm, is added" in " ".join(scan.assumptions)
    assert "table's position is not used" in " ".join(read(lines).assumptions)


def test_compressed_readouts_are_refused_by_name(read):
    lines = plain()
    lines[0].set_flag(ismrmrd.ACQ_COMPRESSION2)
    stream = struct.pack("<HI", 3, len(xml := mrd_xml().encode())) + xml + struct.pack("<H", 1008) + lines[0].getHead()
    for reading in (lambda: read(lines), lambda: next(read_frames(io.BytesIO(stream), ScanOptions()))):
        with pytest.raises(InputError, match="compressed, as Gadgetron"):
            reading()


def test_the_order_of_the_columns(read):
    assert "columns are taken to be kx, ky and any kz" in " ".join(read(plain()).assumptions)
    with pytest.raises(InputError, match=r"kz, ky, kx.*--trajectory-order"):
        read(acquisitions(K, K[..., ::-1]))
    for stored in (K[..., ::-1], K[..., 1::-1]):
        assert_sees_sources(read(acquisitions(K, stored), trajectory_order="zyx"))


@pytest.mark.parametrize(
    ("options", "idle"),
    [
        ({}, {"angle_step": 23.6, "first_angle": 0, "centre_sample": 3, "frame_angles": "repeat"}),
        ({}, {"data": "a", "trajectory": "b", "axes": "c", "third_column": "kz", "geometry_series": 1}),
        ({"scheme": "golden-angle"}, {"trajectory_unit": "radians", "trajectory_order": "zyx"}),
    ],
)
def test_an_option_that_has_no_effect_is_named(read, options, idle):
    scan = read(plain(), **options, **idle)
    assert_sees_sources(scan)
    assert {each.split()[0] for each in scan.assumptions if "is not used" in each} == set(map(flag, idle))


def test_spoke_numbers_that_restart_in_each_frame(read):
    lines = acquisitions(stars(6, step=GOLDEN))
    for line in lines:
        line.idx.repetition, line.idx.kspace_encode_step_1 = divmod(line.idx.kspace_encode_step_1, 3)
    with pytest.raises(InputError, match="--frame-angles"):
        read(lines, scheme="golden-angle")
    assert_sees_sources(read(lines, scheme="golden-angle", frame_angles="continue", frame=1))


@pytest.mark.parametrize("block_bytes", [mrd.BLOCK_BYTES, 9000])
def test_frames_and_spoke_ranges(read, monkeypatch, block_bytes):
    monkeypatch.setattr(mrd, "BLOCK_BYTES", block_bytes)
    lines = [extra_readout(19), *plain()]
    for line in lines:
        line.idx.repetition = line.idx.kspace_encode_step_1 // 4
    whole = read(lines)
    assert whole.frames.tolist() == [0] * 20 + [1] * 15
    part = read(lines, frame=1, spoke_range=[1, 3])
    assert part.frames is None
    assert part.noise.shape == (2, 50)
    np.testing.assert_array_equal(part.data, whole.data[:, 25:])
    assert read(lines, spokes_per_frame=2).frames.tolist() == np.repeat([0, 0, 1, 1, 2, 2, 3], 5).tolist()
    with pytest.raises(InputError, match="from 0 to 1"):
        read(lines, frame=2)
    with pytest.raises(InputError, match="has 7 spokes"):
        read(lines, spoke_range=(0, 8))


@pytest.mark.parametrize(("counter", "option"), [("contrast", "echo"), ("slice", "slab"), ("set", "scan_set")])
def test_echoes_slices_and_sets_are_never_mixed(read, counter, option):
    others = plain()
    for line in others:
        line.data[:] = 1
    wanted = plain()
    for line in wanted:
        setattr(line.idx, counter, 1)
    with pytest.raises(InputError, match=option.replace("_", "-")):
        read(others + wanted)
    assert_sees_sources(read(others + wanted, **{option: 1}))


def test_another_group_name(read):
    assert_sees_sources(read(plain(), {"group": "meas"}))


@pytest.mark.parametrize(
    ("value", "header", "message"),
    [
        (np.nan, {}, "NaN"),
        (0, {}, "all zero"),
        (1, {"recon": (65000, 65000, 5), "encoded": (65000, 65000, 5)}, r"65000 x 65000 x 5 needs about [\d,.]+ GB"),
        (1, {"voxel": VOXEL / 1000}, r"metres.*--field-of-view"),
        (1, {"voxel": VOXEL * [1, 1, 1e-6]}, "--field-of-view"),
        (1, {"extra": "<"}, "header is damaged"),
    ],
)
def test_unusable_scans(read, value, header, message):
    lines = plain()
    for line in lines:
        line.data[:] *= value
    with pytest.raises(InputError, match=message):
        read(lines, header)


def test_field_of_view_in_metres_can_be_corrected(read):
    assert_sees_sources(read(plain(), {"voxel": VOXEL / 1000}, field_of_view=(36, 36, 25)))


@pytest.mark.parametrize(("k", "columns"), [(K, 2), (koosh(35), 3)])
def test_written_files_suit_the_reference_reader_and_ours(read, tmp_path, k, columns):
    scan = replace(
        read(acquisitions(k, k[..., :columns])),
        frames=np.repeat([0, 1], [20, 15]),
        noise=np.arange(160).reshape(2, 80).astype("c8"),
        repetition_time=0.003,
        simulated=True,
        identity=Identity("Zoë <1>", "1.2.3"),
    )
    mrd.write_mrd(scan, tmp_path / "out.mrd")

    theirs = ismrmrd.Dataset(str(tmp_path / "out.mrd"), mode="r")
    header, last = ismrmrd.xsd.CreateFromDocument(theirs.read_xml_header()), theirs.read_acquisition(3 + 34)
    assert theirs.read_acquisition(0).is_flag_set(ismrmrd.ACQ_IS_NOISE_MEASUREMENT)
    theirs.close()
    assert header.encoding[0].encodedSpace.fieldOfView_mm.x == 72
    assert header.sequenceParameters.TR == [3]
    np.testing.assert_allclose(last.traj, k[-1, -1, :, :columns], atol=1e-6)
    assert (last.idx.repetition, last.idx.kspace_encode_step_2, last.center_sample) == (1, k.shape[1] - 1, 18)
    assert last.is_flag_set(ismrmrd.ACQ_LAST_IN_REPETITION)

    ours = read_scan(tmp_path / "out.mrd")
    assert_sees_sources(ours)
    np.testing.assert_array_equal(ours.noise, scan.noise)
    np.testing.assert_array_equal(ours.frames, scan.frames)
    assert (ours.repetition_time, ours.simulated, ours.identity) == (0.003, True, scan.identity)


ABSURD = [{"angle_step": 0}, {"angle_step": -180}, {"field_of_view": (300, 1e-4, 50)}, {"centre": (0, np.inf, 0)}]


def test_options_survive_json_and_refuse_nonsense():
    options = ScanOptions(matrix=(1, 2, 3), first_angle=90.0, conjugate=False)
    assert ScanOptions(**json.loads(json.dumps(asdict(options)))) == options
    for wrong in (
        {"matrix": (1, 2)},
        {"matrix": (0, 1, 1)},
        {"frame": 1.5},
        {"scheme": "x"},
        {"first_angle": np.nan},
        *ABSURD,
    ):
        with pytest.raises(InputError, match="cannot be"):
            ScanOptions(**wrong)
