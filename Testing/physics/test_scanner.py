"""Noise, coils and gradient delays."""

from dataclasses import replace

import numpy as np
import pytest

from CMetaINRLib import Grid, Scan, Volume, simulate
from CMetaINRLib.physics import trajectories
from CMetaINRLib.physics.coils import mix_coils, noise_variance, virtual_coils
from CMetaINRLib.physics.delays import find_delay
from CMetaINRLib.physics.hybrid import to_hybrid_space
from CMetaINRLib.physics.reconstruction import reconstruct
from Testing.support import exact_dft, smooth, torso


def test_noise_is_found_without_a_noise_scan():
    scan = simulate(torso().onboard, 13, noise=0.1)
    assert noise_variance(replace(scan, noise=None)) == pytest.approx(np.var(scan.noise), rel=0.3)


def test_virtual_coils_have_white_noise():
    random, scan = np.random.default_rng(0), simulate(torso().onboard, 3, coils=6)
    coloured = mix_coils(scan, np.eye(6) + 0.3 * random.standard_normal((6, 6)))
    covariance = np.cov(mix_coils(coloured, virtual_coils(coloured)).noise)
    assert 1 < len(covariance) < 6
    assert abs(covariance / covariance[0, 0] - np.eye(len(covariance))).max() < 0.02


@pytest.mark.parametrize("independent", [1, 3, 7])
def test_as_many_virtual_coils_are_kept_as_the_data_need(independent):
    random, scan = np.random.default_rng(0), simulate(torso().onboard, 1, noise=0)
    sources, noise = (random.standard_normal((count, *scan.data.shape[1:], 2)) @ [1, 1j] for count in (independent, 12))
    mixing = np.linalg.qr(random.standard_normal((12, independent)))[0]
    assert len(virtual_coils(replace(scan, data=np.tensordot(mixing, sources, 1) + 0.2 * noise))) == independent


def test_combined_coils_keep_the_tissues_phase():
    image = torso().prior
    fat = np.exp(2j * (image.array > 500))
    found = reconstruct(simulate(replace(image, array=image.array * fat), 200, coils=8), keep_phase=True).array
    rest = found * fat.conj() * (image.array > 100)
    steps = rest[..., 1:] * rest[..., :-1].conj()
    assert abs(steps.sum()) > 0.98 * abs(steps).sum()  # what is left is smooth


@pytest.mark.parametrize(
    "delay", [[[0, 0], [0, 0]], [[1.5, 0], [0, 1.5]], [[-0.6, 0.2], [0.2, 1.1]], [[-2.7, 0], [0, -2]]]
)
def test_delays_are_found_from_where_spokes_cross(delay):
    grid, cycles = Grid.around((1, 31, 31), (5, 2, 2)), trajectories.star(9, 62)
    image = (
        (2 + smooth(grid.shape))[0]
        * np.outer(*[np.hanning(31) ** 0.3] * 2)
        * np.exp(0.4j * smooth(grid.shape, 1, 5)[0])
    )
    true = cycles[..., 1:] + (cycles[:, 1:2, 1:] - cycles[:, :1, 1:]) @ delay
    scan = Scan(
        exact_dft(image, true.reshape(-1, 2)).reshape(1, 9, 62).astype("c8"), (cycles / grid.spacing).astype("f4"), grid
    )
    assert find_delay(to_hybrid_space(scan)) == pytest.approx(np.array(delay), abs=0.03)


def test_a_koosh_ball_gets_one_delay():
    grid = Grid.around((9, 25, 25), (5, 2, 2))
    scan = simulate(Volume(2 + smooth(grid.shape), grid), 4, trajectory="kooshball", noise=0)
    late = replace(scan, data=np.roll(scan.data, -1, -1))
    assert find_delay(to_hybrid_space(late)) == pytest.approx(np.eye(3), abs=0.03)
