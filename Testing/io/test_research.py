"""Bare arrays from MATLAB, NumPy, HDF5 and BART."""

import shutil
import subprocess

import h5py
import numpy as np
import pytest
import scipy.io
import SimpleITK as sitk
from hypothesis import given, settings, strategies as st

from CMetaINRLib.errors import InputError
from CMetaINRLib.io.kspace import ScanOptions, read_scan
from Testing.io.samples import CENTRE, MATRIX, ROTATION, VOXEL, assert_sees_sources, koosh, oblique, signal, stars

GEOMETRY = {
    "matrix": MATRIX.tolist(),
    "field_of_view": (MATRIX * VOXEL).tolist(),
    "centre": CENTRE.tolist(),
    "directions": ROTATION.T.ravel().tolist(),
}
K, BALL = stars(), koosh()[:, 0]
STACK = signal(K / VOXEL)  # (coils, spokes, partitions, samples)
STAR = K[:, 0, :, 0] + 1j * K[:, 0, :, 1]


def read(path, **options):
    return read_scan(path, ScanOptions(**GEOMETRY | options))


def save_mat73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            records = np.rec.fromarrays([array.T.real, array.T.imag], names="real,imag")
            file[name] = records if np.iscomplexobj(array) else array.T


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def save_cfl(path, array):
    path.with_suffix(".hdr").write_text(f"# Dimensions\n{' '.join(map(str, array.shape))}\n# Creator\nBART\n")
    array.astype("c8").T.tofile(path)


WRITERS = {
    "7.mat": scipy.io.savemat,
    "73.mat": save_mat73,
    "a.npz": lambda path, arrays: np.savez(path, **arrays),
    "a.h5": save_hdf5,
}


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(list(WRITERS)),
    st.permutations(range(4)),
    st.sampled_from([1, 2 * np.pi, 18, 36, 500]),
    st.booleans(),
)
def test_any_order_of_axes_in_any_container(tmp_path_factory, name, order, scale, transposed):
    path = tmp_path_factory.mktemp("arrays") / name
    WRITERS[name](path, {"y": STACK.transpose(order), "where": scale * (STAR.T if transposed else STAR)})
    axes = ",".join(np.array(["coils", "spokes", "partitions", "samples"])[order])
    scan = read(path, data="y", trajectory="where", axes=axes)
    assert scan.data.shape == (2, 35, 36)
    assert_sees_sources(scan)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("flip", [np.asarray, np.transpose])
def test_usual_names_need_only_the_geometry(tmp_path, name, flip):
    WRITERS[name](tmp_path / name, {"rawdata": flip(signal(BALL / VOXEL)), "trajectory": flip(BALL * MATRIX)})
    assert_sees_sources(read(tmp_path / name))


def test_struct_with_a_single_coil(tmp_path):
    content = {"RawKspaceData": signal(BALL / VOXEL)[0].T[..., None, None], "Coordinates": BALL.T}
    scipy.io.savemat(tmp_path / "a.mat", {"DataStruct": content})
    assert_sees_sources(read(tmp_path / "a.mat"))


def test_slices_already_transformed_along_kz(tmp_path):
    transform = np.exp(2j * np.pi * np.outer(np.arange(-2, 3), np.arange(-2, 3)) / 5) / 5
    np.save(tmp_path / "a.npy", transform @ STACK)
    assert_sees_sources(read(tmp_path / "a.npy", scheme="golden-angle", axes="coils,spokes,slices,samples"))


def test_frames_and_geometry_from_an_image(tmp_path):
    origin = CENTRE - ROTATION @ (MATRIX // 2 * VOXEL)
    sitk.WriteImage(oblique(np.ones(MATRIX[::-1]), VOXEL.tolist(), origin=origin.tolist()), tmp_path / "like.nrrd")
    k = stars(6).reshape(2, 3, 5, 36, 3)
    np.savez(tmp_path / "a.npz", kspace=signal(k / VOXEL)[0], traj=k)
    options = ScanOptions(geometry_from=str(tmp_path / "like.nrrd"), axes="frames,spokes,partitions,samples")
    scan = read_scan(tmp_path / "a.npz", options)
    assert scan.frames.tolist() == [0] * 15 + [1] * 15
    assert_sees_sources(scan)


def test_errors_list_what_was_found(tmp_path):
    np.savez(tmp_path / "a.npz", first=STACK, second=STAR, pickled=np.array([{}]))
    for options, message in (
        ({}, r"first \(2 x 7 x 5 x 36\), second \(7 x 36\)\. .*--data"),
        ({"data": "pickled"}, "neither a file nor in"),
        ({"data": "first"}, r"--scheme.*--trajectory"),
        ({"data": "first", "trajectory": "second"}, "--axes"),
        (
            {"data": "second", "scheme": "golden-angle", "axes": "spokes,samples", "field_of_view": None},
            "--field-of-view",
        ),
    ):
        with pytest.raises(InputError, match=message):
            read(tmp_path / "a.npz", **options)


def test_coil_maps_by_name_and_by_file(tmp_path):
    maps = (np.random.default_rng(0).random((2, 5, 18, 18)) * 1j).astype("c8")
    scipy.io.savemat(tmp_path / "a.mat", {"kdata": signal(BALL / VOXEL).T, "k": BALL.T, "b1": maps.T})
    np.save(tmp_path / "maps.npy", maps)
    save_cfl(tmp_path / "sens.cfl", maps.T)
    for name in ("b1", str(tmp_path / "maps.npy"), "sens"):
        np.testing.assert_array_equal(read(tmp_path / "a.mat", coil_maps=name).coil_maps, maps)
    with pytest.raises(InputError, match="needs 2 x 5 x 18 x 18"):
        read(tmp_path / "a.mat", coil_maps="k")


@pytest.mark.skipif(not shutil.which("bart"), reason="BART is not installed")
def test_bart_puts_a_point_where_we_do(tmp_path):
    image = np.zeros((32, 32))
    image[21, 9] = 1
    save_cfl(tmp_path / "image.cfl", image)
    for command in ("traj -r -G -x 32 -y 9 traj", "nufft traj image ksp"):
        subprocess.run(["bart", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    scan = read_scan(
        tmp_path / "ksp.cfl", ScanOptions(trajectory="traj", matrix=(32, 32, 1), field_of_view=(64, 64, 5))
    )
    expected = np.exp(-2j * np.pi * scan.trajectory @ [0, 2 * (9 - 16), 2 * (21 - 16)])
    inner = np.s_[:, 2:-2]  # BART's kernel does not wrap at the edge of k-space
    np.testing.assert_allclose(scan.data[0][inner] / np.abs(scan.data).mean(), expected[inner], atol=0.03)
