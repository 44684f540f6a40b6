"""Grids, fields and references that several test modules use."""

from dataclasses import replace
from functools import cache

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from CMetaINRLib import Field, Grid, Scan, Volume, simulate
from CMetaINRLib.io.images import to_image
from CMetaINRLib.phantoms.phantom import Phantom, field_error

TILT = Rotation.from_rotvec([0.12, -0.2, 0.45]).as_matrix()
TORSO_GRID = Grid.around((17, 101, 123), (6.0, 2.9, 2.8), (4, -3, -12), np.eye(3)[::-1] @ TILT)


def oblique_grid(shape=(7, 13, 11), seed=0, left_handed=False) -> Grid:
    random = np.random.default_rng(seed)
    axes = Rotation.random(random_state=seed).as_matrix() * [[1 if left_handed else -1], [1], [1]]
    return Grid.around(
        shape, random.uniform([3, 1, 1], [7, 2.5, 2.5]), np.add(random.uniform(-2, 2, 3), [40, -25, 60]), axes
    )


def smooth(shape, seed=0, width=2.0) -> np.ndarray:
    values = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), width, axes=(0, 1, 2))
    return (values / values.std()).astype(np.float32)


def exact_dft(image: np.ndarray, cycles: np.ndarray) -> np.ndarray:
    """The definition, summed directly; `cycles` is (samples, image.ndim) per voxel."""
    offsets = np.indices(image.shape).reshape(image.ndim, -1).T - np.array(image.shape) // 2
    return np.exp(-2j * np.pi * cycles @ offsets.T) @ image.ravel()


def relative_error(found, wanted) -> float:
    return float(np.linalg.norm(np.asarray(found) - np.asarray(wanted)) / np.linalg.norm(np.asarray(wanted)))


def itk_transform(field: Field) -> sitk.Transform:
    return sitk.DisplacementFieldTransform(to_image(field.vectors.astype(float), field.grid))


def itk_warp(volume: Volume, field: Field, interpolator=sitk.sitkLinear) -> np.ndarray:
    target = to_image(np.zeros(field.grid.shape, np.uint8), field.grid)
    moved = sitk.Resample(to_image(volume.array, volume.grid), target, itk_transform(field), interpolator)
    return sitk.GetArrayFromImage(moved)


def with_phase(image: Volume) -> Volume:
    """A phase that wraps twice across the body, and turns by 2 radians more in bright tissue, as it does in fat."""
    x, y, z = np.moveaxis(image.grid.all_points(), -1, 0)
    fat = 1 / (1 + np.exp((500 - image.array) / 40))
    return replace(image, array=(image.array * np.exp(1j * (x / 28 + (y / 70) ** 2 + z / 40 + 2 * fat))).astype("c8"))


def fat_suppressed(image: Volume) -> Volume:
    """The brightest tissue turns dark, under a shading of a third either way."""
    shading = np.exp(image.grid.all_points()[..., 1] / 400)
    return replace(image, array=(shading * np.interp(image.array, [0, 450, 750], [0, 800, 100])).astype("f4"))


def cropped(image: Volume, margins: tuple[int, int, int]) -> Volume:
    stop = np.subtract(image.grid.shape, margins)
    return Volume(image.array[*map(slice, margins, stop)], image.grid.window(margins, stop))


class Case:
    """A breathing torso on an oblique, odd-sized grid. The model never trained on its seed or contrast."""

    def __init__(self, seed: int) -> None:
        self.phantom = Phantom(TORSO_GRID, seed, excursion=11)
        self.prior, self.contours = self.phantom.prior, self.phantom.contours
        self.onboard, self.true_contours, self.truth = self.phantom.moved()
        self.scan: Scan = simulate(self.onboard, 13)

    def error(self, field: Field) -> float:
        return float(field_error(field, self.truth, self.true_contours).mean())


@cache
def torso(seed: int = 5) -> Case:
    return Case(seed)
