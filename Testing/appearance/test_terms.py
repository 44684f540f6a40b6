"""The linear algebra of the appearance, against dense references."""

import numpy as np
import pytest
import torch
from scipy import linalg

from CMetaINRLib.appearance.contrast import KNOTS, tissue_classes
from CMetaINRLib.appearance.terms import INDEPENDENT_SHARE, Term, fit_terms
from CMetaINRLib.physics import trajectories
from CMetaINRLib.physics.encoding import Encoding, Sampling
from CMetaINRLib.physics.forward_model import ForwardModel, LatticeWarp
from CMetaINRLib.physics.whitening import Colour, Whitening
from Testing.support import exact_dft, oblique_grid, relative_error, smooth

GRID = oblique_grid((5, 13, 11))


def noise(*shape, seed=0, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))


def test_weighted_classes_are_a_piecewise_linear_curve():
    magnitude, curve = 1.3 * noise(500).abs(), noise(len(KNOTS), seed=1)
    np.testing.assert_allclose(
        curve @ tissue_classes(magnitude),
        np.interp(magnitude, KNOTS, curve) * magnitude.clamp(min=1).numpy(),
        atol=1e-5,
    )


@pytest.mark.parametrize("knot_mm", [np.inf, 9, (12, 4, 6), 0.1])
def test_a_term_has_its_adjoint_and_its_energies(knot_mm):
    term = Term(noise(3, *GRID.shape), GRID, knot_mm, 0.7)
    coefficients, parts = noise(*term.shape, seed=1), noise(2, *GRID.shape, seed=2)
    assert (term(coefficients) * parts).sum() == pytest.approx(
        float((coefficients * term.adjoint(parts)).sum()), abs=1e-3
    )
    one = torch.zeros(term.shape)
    one[1, 2, -1, 0, -1] = 1
    assert term.energies(parts[0] ** 2)[1, 2, -1, 0, -1] == pytest.approx(
        float((term(one) * parts[0]).square().sum()), 1e-4
    )


def test_whitening_inverts_the_covariance_between_slices():
    whitening = Whitening.of(Colour(reach_mm=20, slope=0), torch.ones(1), np.zeros((1, 2)), slice_mm=5)
    inverse = whitening.adjoint(whitening(torch.eye(7)[None]))[0].numpy()
    covariance = linalg.toeplitz(np.exp(-5 * np.arange(7) / 20))
    np.testing.assert_allclose(inverse @ covariance, (1 - np.exp(-0.5)) * np.eye(7), atol=1e-5)


def test_the_fit_is_ridge_regression():
    cycles, cpu = trajectories.star(4, 20)[..., 1:].reshape(-1, 2) * 0.8, torch.device("cpu")
    encoding = Encoding(Sampling(GRID.shape[1:], GRID.spacing[1:], cycles / GRID.spacing[1:]))
    measured, phase = (
        noise(1, 5, len(cycles), dtype=torch.complex64),
        torch.exp(1j * torch.from_numpy(smooth(GRID.shape))),
    )
    model = ForwardModel(LatticeWarp(GRID, GRID, GRID, cpu), phase, encoding, measured)
    term, variance = Term(noise(2, *GRID.shape), GRID, 12, 0.05), torch.linspace(0.5, 2, 5)
    (found,) = fit_terms([term], phase, model, measured, variance, 60)

    units = torch.eye(term.shape.numel())[: term.shape.numel() // 2].unflatten(1, term.shape)
    images = [(term(unit)[0] * phase).numpy() for unit in units]
    design = np.transpose([np.ravel([exact_dft(plane, cycles) for plane in image]) for image in images])
    weights = (INDEPENDENT_SHARE * len(cycles) * model.weights / variance[:, None]).flatten().numpy()
    normal = design.conj().T * weights @ design + np.eye(len(units))
    wanted = np.linalg.solve(normal, design.conj().T * weights @ measured.flatten().numpy())
    assert relative_error(torch.complex(*found).flatten(), wanted) < 0.02
