"""Images, fields, label maps and rigid transforms, against SimpleITK."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings, strategies as st

from CMetaINRLib.contours import Contours, Structure, distinct
from CMetaINRLib.errors import InputError
from CMetaINRLib.io.contours import read_contours, write_contours
from CMetaINRLib.io.images import grid_of, read_field, read_phases, read_volume, write_field
from CMetaINRLib.io.transforms import read_rigid
from CMetaINRLib.volume import Field, Volume
from Testing.io.samples import ROTATION, anatomy, assert_same_place, oblique

IMAGE = anatomy()
VALUES = sitk.GetArrayFromImage(IMAGE)
PRIOR = Volume(VALUES, grid_of(IMAGE))


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from([".nrrd", ".nhdr", ".nii", ".nii.gz", ".mha", ".mhd"]),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.tuples(st.integers(1, 5), st.integers(2, 7), st.integers(2, 7)),
    st.permutations(range(3)),
    st.tuples(*[st.sampled_from([-1, 1])] * 3),
    st.sampled_from(["i2", "u2", "f4", "f8"]),
)
def test_any_format_shape_and_orientation(tmp_path_factory, suffix, case, shape, order, signs, kind):
    values = np.arange(np.prod(shape)).reshape(shape).astype(kind)
    image, path = oblique(values, direction=ROTATION[:, order] * signs), tmp_path_factory.mktemp("é ü") / f"a{suffix}"
    sitk.WriteImage(image, path)
    volume = read_volume(path.rename(path.with_name(case(path.name))))
    assert volume.array.dtype == np.float32
    np.testing.assert_array_equal(volume.array, values)
    assert_same_place(volume.grid, image)


@pytest.mark.parametrize("name", ["a.nrrd", "a.nii.gz"])
def test_complex_flat_and_four_dimensional(tmp_path, name):
    path = tmp_path / name
    sitk.WriteImage(oblique((VALUES * (1 + 2j)).astype("c8")), path)
    np.testing.assert_array_equal(read_volume(path).array, VALUES * (1 + 2j))
    sitk.WriteImage(sitk.GetImageFromArray(VALUES[0]), path)
    np.testing.assert_array_equal(read_volume(path).array, VALUES[:1])
    sitk.WriteImage(sitk.JoinSeries([IMAGE, IMAGE * 2]), path)
    with pytest.raises(InputError, match=r"2 volumes.*--series"):
        read_volume(path)
    for second in (read_volume(path, "2"), read_phases(path)[1]):
        np.testing.assert_array_equal(second.array, 2 * VALUES)
        assert_same_place(second.grid, IMAGE)


@pytest.mark.parametrize("name", ["a.nrrd", "a.nii.gz", "a.mha"])
@pytest.mark.parametrize(("factor", "message"), [(0, "blank"), (np.nan, "NaN")])
def test_unusable_values(tmp_path, name, factor, message):
    sitk.WriteImage(oblique(VALUES * factor), tmp_path / name)
    with pytest.raises(InputError, match=message):
        read_volume(tmp_path / name)


def test_huge_header(tmp_path):
    path = tmp_path / "a.nrrd"
    path.write_text(
        "NRRD0004\ntype: float\ndimension: 3\nsizes: 60000 60000 900\nendian: little\nencoding: raw\n\nabcd"
    )
    with pytest.raises(InputError, match=r"needs about [\d,.]+ GB"):
        read_volume(path)


@pytest.mark.parametrize("name", ["a.nrrd", "a.nii.gz"])
def test_fields_mean_the_same_to_itk(tmp_path, name):
    vectors = np.random.default_rng(0).normal(size=(*VALUES.shape, 3)).astype("f4")
    write_field(Field(vectors, PRIOR.grid), tmp_path / name)
    theirs = sitk.ReadImage(tmp_path / name)
    assert theirs.GetMetaData("intent_code") == ("1006" if name.endswith("nrrd") else "1007")
    assert_same_place(PRIOR.grid, theirs)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(theirs), vectors)
    np.testing.assert_array_equal(read_field(tmp_path / name).vectors, vectors)
    sitk.WriteImage(oblique(vectors), tmp_path / name)
    np.testing.assert_array_equal(read_field(tmp_path / name).vectors, vectors)


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_contours_keep_names_colours_and_layers(tmp_path, layers):
    labels = np.random.default_rng(0).choice([0, 1, 300], (layers, *VALUES.shape))
    names = ("Rückenmark := 2\\3", "肝臓\nliver")
    structures = tuple(
        Structure(name, value, layer, (0.1, 0.25, 1.0), "GTV" * (value == 1))
        for layer in range(layers)
        for name, value in zip(names, (1, 300), strict=True)
    )
    write_contours(Contours(labels, PRIOR.grid, structures), tmp_path / "labels.nrrd")
    contours = read_contours(tmp_path / "labels.nrrd", PRIOR)
    assert contours.structures == structures
    np.testing.assert_array_equal(contours.layers, labels)
    plain = sitk.ReadImage(tmp_path / "labels.nrrd")
    assert (plain.GetDimension(), plain.GetNumberOfComponentsPerPixel()) == (3, layers)


@pytest.mark.parametrize("side", [1, 3])
def test_hundreds_of_labels_are_not_taken_for_an_image(tmp_path, side):
    labels = np.kron(np.arange(1, 301).reshape(5, 6, 10), np.ones((side,) * 3)).astype("u2")
    sitk.WriteImage(oblique(labels), tmp_path / "a.nrrd")
    assert [each.value for each in read_contours(tmp_path / "a.nrrd", PRIOR).structures] == [*range(1, 301)]
    sitk.WriteImage(oblique(np.arange(2200).reshape(10, 11, 20).astype("u2")), tmp_path / "a.nrrd")
    with pytest.raises(InputError, match="2199 labels, and 2000 are allowed"):
        read_contours(tmp_path / "a.nrrd", PRIOR)


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha"])
def test_rounded_directions_are_squared_and_a_shear_is_refused(tmp_path, name):
    sitk.WriteImage(oblique(VALUES, direction=ROTATION.round(2)), tmp_path / name)
    axes = read_volume(tmp_path / name).grid.axes
    np.testing.assert_allclose(axes @ axes.T, np.eye(3), atol=1e-9)
    np.testing.assert_allclose(axes[::-1].T, ROTATION, atol=0.005)
    sitk.WriteImage(oblique(VALUES, direction=[[1, 0, 0], [0, 1, 0.1], [0, 0, 0.995]]), tmp_path / name)
    with pytest.raises(InputError, match="right angles"):
        read_volume(tmp_path / name)


def test_names_that_repeat_are_told_apart():
    assert distinct(["a", "b", "a", "a (1)"]) == ["a (2)", "b", "a (3)", "a (1)"]


def test_label_maps(tmp_path):
    path, labels = tmp_path / "a.nii.gz", np.zeros((4, 5, 6), "f4")
    sitk.WriteImage(oblique(labels), path)
    assert read_contours(path, PRIOR).structures == ()
    labels[1, 2, 3] = 4
    sitk.WriteImage(own := oblique(labels, (3.0, 3.0, 3.0)), path)
    contours = read_contours(path, PRIOR)
    assert [structure.value for structure in contours.structures] == [4]
    assert_same_place(contours.grid, own)
    for wrong, message in (
        (IMAGE, "not a label map"),
        (oblique(labels / 3), "not a label map"),
        (oblique(labels, origin=(900.0, 0.0, 0.0)), "outside"),
    ):
        sitk.WriteImage(wrong, path)
        with pytest.raises(InputError, match=message):
            read_contours(path, PRIOR)


@pytest.mark.parametrize("name", ["a.tfm", "a.h5", "a.mat"])
def test_rigid_transforms(tmp_path, name):
    transform = sitk.Euler3DTransform((10, -20, 5), 0.1, -0.2, 0.3, (4, 5, -6))
    sitk.WriteTransform(transform, tmp_path / name)
    upper = (tmp_path / name).rename(tmp_path / name.upper())
    np.testing.assert_allclose(read_rigid(upper) @ [7, 8, 9, 1], [*transform.TransformPoint((7, 8, 9)), 1])
    sitk.WriteTransform(sitk.ScaleTransform(3, (1, 1, -1)), tmp_path / name)
    with pytest.raises(InputError, match="not a rigid"):
        read_rigid(tmp_path / name)
