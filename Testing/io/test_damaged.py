"""A damaged file gives one line; no reading leaves a trace; and the readers stay light."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.io
import SimpleITK as sitk

from CMetaINRLib.errors import InputError
from CMetaINRLib.io.images import read_volume
from CMetaINRLib.io.kspace import ScanOptions, read_scan
from CMetaINRLib.io.landmarks import read_landmarks
from CMetaINRLib.io.transforms import read_rigid
from Testing.io.samples import VOXEL, acquisitions, anatomy, koosh, save_mrd, signal
from Testing.io.test_research import GEOMETRY, save_cfl, save_mat73

BALL = koosh()
ARRAYS = {"kdata": signal(BALL / VOXEL)[:, :, 0].T, "traj": BALL[:, 0].T}


def bart_pair(path):
    save_cfl(path, ARRAYS["kdata"][None])


def read_image(path):
    return read_volume(path).array


def read_samples(path):
    return read_scan(path, ScanOptions(**GEOMETRY, scheme="golden-means" if path.suffix == ".cfl" else None)).data


FILES = {
    **{
        f"a{suffix}": (lambda path: sitk.WriteImage(anatomy(), path), read_image)
        for suffix in (".nrrd", ".nii", ".nii.gz", ".mha")
    },
    **{
        f"packed{suffix}": (lambda path: sitk.WriteImage(anatomy(), path, True), read_image)
        for suffix in (".nrrd", ".mha")
    },
    "a.mrd": (lambda path: save_mrd(path, acquisitions(BALL, BALL)), read_samples),
    "a.mat": (lambda path: scipy.io.savemat(path, ARRAYS), read_samples),
    "73.mat": (lambda path: save_mat73(path, ARRAYS), read_samples),
    "a.npz": (lambda path: np.savez(path, **ARRAYS), read_samples),
    "a.cfl": (bart_pair, read_samples),
}


def state(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.iterdir()}


@pytest.mark.parametrize("name", FILES)
def test_cut_empty_wrong_or_missing(tmp_path, capfd, name):
    (write, read), path = FILES[name], tmp_path / name
    write(path)
    before, whole, random = state(tmp_path), path.read_bytes(), np.random.default_rng(0)
    assert read(path).any()
    assert state(tmp_path) == before
    cuts = [0, 1, 100, *random.integers(0, len(whole) - 40, 8)]
    for content in (*(whole[:cut] for cut in cuts), b"Some notes.\n" * 40, random.bytes(3000), None):
        path.unlink() if content is None else path.write_bytes(content)
        before = state(tmp_path)
        with pytest.raises(InputError, match=r"\A[^\n]*" + name.split(".")[0] + r"[^\n]*\Z"):
            read(path)
        assert state(tmp_path) == before
    assert capfd.readouterr() == ("", "")


def test_files_given_in_each_others_place(tmp_path):
    for name, wrong_reader in (("a.mrd", read_image), ("a.nrrd", read_samples)):
        FILES[name][0](tmp_path / name)
        with pytest.raises(InputError, match="of a known type"):
            wrong_reader(tmp_path / name)


def test_a_matlab_file_that_crashes_its_reader(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", ARRAYS)
    content = bytearray(path.read_bytes())
    content[content.index(b"kdata") + 9] = 0xFF  # the type of its values
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"\A[^\n]*a\.mat (is damaged|cannot be read)[^\n]*\Z"):
        read_samples(path)


@pytest.mark.parametrize(
    ("name", "write", "read", "remedy"),
    [
        ("a.npy", lambda path: np.save(path, ARRAYS), read_samples, "numpy.savez"),
        ("a.mat", lambda path: path.write_text("# Created by Octave 9\n"), read_samples, "-v7"),
        ("a.hdr", lambda path: sitk.WriteImage(anatomy(), path), read_samples, "Convert it to .nii"),
        ("a.nii", lambda path: path.write_bytes(b"NRRD0004" * 90), read_image, "Check its suffix"),
        ("a.csv", lambda path: path.write_text("x,y,z\n1,2,3", "utf-16"), read_landmarks, "CSV UTF-8"),
        ("a.json", lambda path: path.write_text("[[1, 2, 3]]"), read_landmarks, ".mrk.json"),
        ("a.nrrd", lambda path: sitk.WriteImage(anatomy(), path), read_rigid, "Give ITK's .tfm"),
        ("a.txt", lambda path: path.write_text('(Transform "EulerTransform")'), read_rigid, "convert it"),
    ],
)
def test_a_sound_file_that_is_not_supported_is_not_called_damaged(tmp_path, name, write, read, remedy):
    write(tmp_path / name)
    with pytest.raises(InputError, match=remedy) as refusal:
        read(tmp_path / name)
    assert "damaged" not in str(refusal.value).replace(str(tmp_path), "")


@pytest.mark.parametrize("suffix", [".npy", ".CFL", ".npz"])
def test_no_name_of_the_users_reaches_the_assumptions(tmp_path, suffix):
    path, data = tmp_path / f"Smith{suffix}", ARRAYS["kdata"]
    np.save(tmp_path / "Smith.npy", data)
    np.savez(tmp_path / "Smith.npz", Smith=data)
    np.save(tmp_path / "Smith_k.npy", ARRAYS["traj"])
    bart_pair(tmp_path / "a.cfl")
    for part in ("cfl", "hdr"):
        (tmp_path / f"a.{part}").rename(tmp_path / f"Smith.{part.upper()}")
    scan = read_scan(path, ScanOptions(**GEOMETRY, trajectory="Smith_k.npy", trajectory_unit="cycles-per-voxel"))
    assert "an array of 3 x 36 x 40" in " ".join(scan.assumptions)
    assert "Smith" not in " ".join(scan.assumptions)


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True).stdout


def test_the_common_path_loads_no_slow_library(tmp_path):
    for name in ("a.mrd", "a.nrrd"):
        FILES[name][0](tmp_path / name)
    code = """if True:
        import sys
        import CMetaINRLib.cli.inputs
        print("numpy" in sys.modules)
        from CMetaINRLib.io import contours, images, kspace
        kspace.read_scan(sys.argv[1]), images.read_volume(sys.argv[2])
        print({"torch", "scipy", "pydicom", "nibabel", "ismrmrd"} & set(sys.modules))"""
    assert python(code, tmp_path / "a.mrd", tmp_path / "a.nrrd").split() == ["False", "set()"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on the address space")
def test_a_limit_on_the_address_space_is_honoured():
    code = """if True:
        import resource
        from CMetaINRLib.memory import require_memory
        resource.setrlimit(resource.RLIMIT_AS, (5 * 10**8, resource.RLIM_INFINITY))
        require_memory(2e8, "This", "")
        try:
            require_memory(6e8, "That", "Use less.")
        except ValueError as error:
            print(error)"""
    assert python(code).startswith("That needs about 0.6 GB of memory, and 0.5 GB is free. Use less.")
