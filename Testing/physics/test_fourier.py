"""Trajectories, the NUFFT, density weights and the forward model, against the exact DFT."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st

from CMetaINRLib import Grid, Volume, simulate
from CMetaINRLib.physics import trajectories
from CMetaINRLib.physics.encoding import Encoding, Sampling
from CMetaINRLib.physics.hybrid import to_hybrid_space
from CMetaINRLib.physics.image_measurement import ImageMeasurement
from CMetaINRLib.physics.nufft import Nufft
from CMetaINRLib.physics.simulation import surface_coils
from Testing.support import exact_dft, oblique_grid, relative_error, smooth

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


def noise(*shape, seed=0):
    return torch.randn(shape, dtype=torch.complex64, generator=torch.Generator().manual_seed(seed))


def test_spokes_turn_by_the_golden_angle_and_cross_the_centre():
    stack = trajectories.stack_of_stars(5, 16, 3, first_spoke=2).reshape(5, 3, 16, 3)
    angles = np.degrees(np.arctan2(stack[:, 0, -1, 1], stack[:, 0, -1, 2]))
    assert angles % 360 == pytest.approx(np.arange(2, 7) * 111.246118 % 360, abs=1e-4)
    assert stack[0, :, 8] == pytest.approx(np.array([[-1 / 3, 0, 0], [0, 0, 0], [1 / 3, 0, 0]]))
    assert np.linalg.norm(stack[0, 1, 0]) == pytest.approx(0.5)


def test_koosh_ball_covers_the_sphere_evenly():
    directions = -2 * trajectories.koosh_ball(400, 8)[:, 0]
    assert directions.T @ directions / 400 == pytest.approx(np.eye(3) / 3, abs=0.01)


@pytest.mark.parametrize("device", DEVICES)
@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(shape=st.lists(st.integers(5, 15), min_size=2, max_size=3), seed=st.integers(0, 99))
def test_nufft_is_the_dft_and_has_its_adjoint(device, shape, seed):
    cycles = np.random.default_rng(seed).uniform(-0.5, 0.5, (200, len(shape)))
    nufft, image, samples = Nufft(shape, cycles, device), noise(*shape, seed=seed), noise(200, seed=seed)
    forward = nufft(image.to(device)).cpu()
    assert relative_error(forward, exact_dft(image.numpy(), cycles)) < 5e-3
    back = nufft.adjoint(samples.to(device)).cpu()
    assert complex(torch.vdot(forward, samples)) == pytest.approx(
        complex(torch.vdot(image.flatten(), back.flatten())), rel=1e-3
    )


def test_gradient_of_a_real_image_is_that_of_the_dft():
    cycles, wanted = np.random.default_rng(0).uniform(-0.5, 0.5, (60, 2)), noise(60)
    matrix = torch.from_numpy(np.stack([exact_dft(unit.reshape(7, 9), cycles) for unit in np.eye(63)], 1)).cfloat()
    image = noise(7, 9).real.requires_grad_()
    ours, exact = (
        torch.autograd.grad((found - wanted).abs().square().sum(), image)[0]
        for found in (Nufft((7, 9), cycles)(image), matrix @ (image.flatten() + 0j))
    )
    assert relative_error(ours, exact) < 5e-3


@pytest.mark.parametrize("kind", ["spokes", "koosh ball", "cartesian"])
def test_gridding_keeps_intensity(kind):
    shape = (21, 23, 25) if kind == "koosh ball" else (47, 53)
    offsets = np.indices(shape) - np.reshape(shape, (-1,) + (1,) * len(shape)) // 2
    blob = torch.from_numpy(np.exp(-(((offsets - 1.5) / (shape[0] / 6)) ** 2).sum(0))).float()
    cycles = {
        "spokes": trajectories.star(55, 106)[..., 1:],
        "koosh ball": trajectories.koosh_ball(300, 50),
        "cartesian": np.moveaxis(offsets, 0, -1) / shape,
    }[kind].reshape(-1, len(shape))
    encoding = Encoding(Sampling(shape, np.full(len(shape), 2.8), cycles / 2.8))
    blob = blob if len(shape) == 3 else blob[None]
    assert relative_error(encoding.gridded(encoding(blob)).real, blob) < 0.12


@pytest.mark.parametrize("trajectory", ["stars", "kooshball"])
@pytest.mark.parametrize("shape", [(5, 13, 11), (4, 9, 12), (1, 11, 9)])
def test_simulation_and_forward_model_are_the_dft_for_each_coil(trajectory, shape):
    grid, image = oblique_grid(shape), smooth(shape, width=0.7)
    scan, maps = (
        simulate(Volume(image, grid), 3, trajectory=trajectory, coils=2, noise=0),
        np.stack([*surface_coils(grid, 2)]),
    )
    cycles = (scan.trajectory * grid.spacing).reshape(-1, 3)
    assert relative_error(scan.data.reshape(2, -1), [exact_dft(each * image, cycles) for each in maps]) < 2e-3
    hybrid = to_hybrid_space(scan)
    axes = hybrid.frequencies.shape[-1]
    if hybrid.is_stack or shape[0] > 1:
        sampling = Sampling(shape[-axes:], grid.spacing[-axes:], hybrid.frequencies.reshape(-1, axes))
        predicted = Encoding(sampling, torch.from_numpy(maps))(torch.from_numpy(image))
        assert relative_error(predicted.flatten(), hybrid.data.ravel()) < 2e-2
    assert hybrid.is_stack == (trajectory == "stars")


def test_missing_partitions_are_projected_out_of_the_prediction():
    grid = oblique_grid((8, 13, 11))
    image = smooth(grid.shape, width=0.5)
    scan = simulate(Volume(image, grid), 3, noise=0)
    hybrid = to_hybrid_space(scan.select(np.arange(24) % 8 > 1))
    mixing = torch.from_numpy(hybrid.slice_mixing).cfloat()
    sampling = Sampling(grid.shape[1:], grid.spacing[1:], hybrid.frequencies.reshape(-1, 2), slice_mixing=mixing)
    assert relative_error(sampling(torch.from_numpy(image)).flatten(), hybrid.data.ravel()) < 5e-3


def test_order_of_readouts_does_not_matter():
    grid = oblique_grid()
    scan = simulate(Volume(smooth(grid.shape), grid), 5)
    shuffled = scan.select(np.random.default_rng(0).permutation(35))
    np.testing.assert_array_equal(to_hybrid_space(shuffled).data, to_hybrid_space(scan).data)


def test_an_image_is_measured_as_its_exact_spectrum_on_any_grid():
    own = oblique_grid((3, 41, 37))
    blob = lambda grid: np.exp(-np.square((grid.all_points() - own.centre) @ own.axes[1:].T - [2, -1]).sum(-1) / 30)  # noqa: E731
    other = Grid.around((3, 44, 47), own.spacing * [1, 1.1, 0.9], own.centre + 1.3 * own.axes[1], own.axes)
    samples = ImageMeasurement(Volume(blob(own), own), torch.device("cpu")).on(other)
    sampling, image = samples.sampling, torch.from_numpy(blob(other) / blob(own).max()).float()
    assert relative_error(sampling(image), samples.data[0]) < 0.01
    exact = exact_dft(image[0].numpy(), sampling.frequencies * other.spacing[1:])
    assert relative_error(abs(samples.data[0, 0]), abs(exact)) < 0.01
    assert relative_error(sampling.adjoint(samples.data[0] * sampling.weights), image) < 0.02


def test_a_batch_larger_than_the_cache_is_transformed_whole(monkeypatch):
    monkeypatch.setattr("CMetaINRLib.physics.nufft.CACHED_CELLS", 400)  # three images at a time
    cycles, images = np.random.default_rng(0).uniform(-0.5, 0.5, (50, 2)), noise(2, 4, 7, 9)
    nufft, samples = Nufft((7, 9), cycles), noise(2, 4, 50)
    matrix = np.stack([exact_dft(unit.reshape(7, 9), cycles) for unit in np.eye(63)])
    assert relative_error(nufft(images), images.flatten(2).numpy() @ matrix) < 5e-3
    assert relative_error(nufft.adjoint(samples).flatten(2), samples.numpy() @ matrix.conj().T) < 5e-3
