"""NIfTI as nibabel writes it, against ITK wherever that can read the file."""

import gzip
import itertools

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from CMetaINRLib.errors import InputError
from CMetaINRLib.io.contours import read_label_map
from CMetaINRLib.io.images import read_field, read_volume
from Testing.io.samples import ROTATION, anatomy, assert_same_place

IMAGE = anatomy()
VALUES = sitk.GetArrayFromImage(IMAGE)
AFFINE = np.diag([-1, -1, 1, 1]) @ nibabel.affines.from_matvec(ROTATION * IMAGE.GetSpacing(), IMAGE.GetOrigin())


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("decimals", [3, 9])
@pytest.mark.parametrize("order", "<>")
def test_either_version_rounded_or_not(tmp_path, kind, decimals, order):
    kind(VALUES.T, AFFINE.round(decimals), kind.header_class(endianness=order)).to_filename(tmp_path / "a.nii.gz")
    volume = read_volume(tmp_path / "a.nii.gz")
    np.testing.assert_array_equal(volume.array, VALUES)
    np.testing.assert_allclose(
        volume.grid.points([6, 20, 26]), IMAGE.TransformIndexToPhysicalPoint((26, 20, 6)), atol=0.02
    )
    assert volume.assumptions == ()


@pytest.mark.parametrize(("qform", "sform"), [*itertools.product(range(3), repeat=2)])
@pytest.mark.parametrize("unit", ["mm", "meter"])
def test_two_places_are_named_and_settled_as_itk_does(tmp_path, qform, sform, unit):
    image = nibabel.Nifti1Image(VALUES.T, None)
    image.set_qform(nibabel.affines.from_matvec(np.eye(3), [0, 30, 40]) @ AFFINE, qform)
    image.set_sform(AFFINE, sform)
    image.header.set_xyzt_units(unit)
    image.to_filename(tmp_path / "a.nii")
    volume, theirs = read_volume(tmp_path / "a.nii"), sitk.ReadImage(tmp_path / "a.nii")
    np.testing.assert_allclose(volume.grid.points([6, 20, 26]), theirs.TransformIndexToPhysicalPoint((26, 20, 6)), 1e-5)
    assert bool(volume.assumptions) == (bool(qform) == bool(sform))
    if qform and sform and unit == "mm":
        assert volume.assumptions[0].startswith("Its qform and sform disagree by up to 50 mm.")


def test_an_sform_without_the_voxels_size(tmp_path):
    image = nibabel.Nifti1Image(VALUES.T, np.diag([-1, -1, 1, 1]))
    image.header.set_zooms((1.5, 1.5, 10))
    image.to_filename(tmp_path / "a.nii")
    volume = read_volume(tmp_path / "a.nii")
    assert_same_place(volume.grid, sitk.ReadImage(tmp_path / "a.nii"))
    assert "pixdim is used" in volume.assumptions[0]


@pytest.mark.parametrize("stored", ["u1", "i2"])
def test_labels_with_a_scale_factor(tmp_path, stored):
    labels = np.random.default_rng(0).choice([0.0, 1, 2, 7], (5, 6, 7))
    nibabel.Nifti1Image(labels.T, AFFINE, dtype=stored).to_filename(tmp_path / "a.nii")
    assert (nibabel.load(tmp_path / "a.nii").get_fdata() % 1).any()
    np.testing.assert_array_equal(read_label_map(tmp_path / "a.nii").layers[0], labels)
    nibabel.Nifti1Image(labels.T / 50, AFFINE, dtype=stored).to_filename(tmp_path / "a.nii")
    with pytest.raises(InputError, match="not a label map"):
        read_label_map(tmp_path / "a.nii")


def test_a_field_of_ras_vectors_and_one_in_two_places(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(7, 6, 5, 1, 3)).astype("f4")
    image = nibabel.Nifti1Image(vectors, AFFINE)
    image.header.set_intent("displacement vector")
    image.to_filename(tmp_path / "a.nii")
    np.testing.assert_array_equal(
        read_field(tmp_path / "a.nii").vectors, vectors[:, :, :, 0].swapaxes(0, 2) * [-1, -1, 1]
    )
    image.set_qform(nibabel.affines.from_matvec(np.eye(3), [0, 30, 40]) @ AFFINE, 1)
    image.to_filename(tmp_path / "a.nii")
    with pytest.raises(InputError, match="qform and sform disagree"):
        read_field(tmp_path / "a.nii")


def test_a_changed_byte_in_a_packed_file_is_noticed(tmp_path):
    content = bytearray(gzip.compress(nibabel.Nifti1Image(VALUES.T, AFFINE).to_bytes(), compresslevel=0))
    content[5000] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(content)
    with pytest.raises(InputError, match="CRC check failed"):
        read_volume(tmp_path / "a.nii.gz")
