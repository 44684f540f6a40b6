"""A patient's motion as a few learned fields plus a smooth drift, solved for in k-space."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..grid import Grid
from ..physics.resampling import Separable
from ..progress import Monitor
from .correction import DETAIL_PER_UNIT, Correction, fidelity, roughness
from .optimisers import Adam, lbfgs
from .problem import Problem
from .splines import Splines

RANK = 5
LEARNING_STEPS, LEARNING_RATE = 40, 0.5
DRIFT_TERMS = (3, 4, 4)  # cosines along slices, rows and columns
# Penalties, in units of the log misfit per mm^2.
DRIFT_CHANGE, DRIFT_SIZE, WEIGHT_CHANGE = 0.01, 0.0005, 0.0005


def learn_components(problems: Sequence[Problem], first_guesses: Tensor, monitor: Monitor) -> tuple[Tensor, Tensor]:
    """Fit all frames together with a few shared fields.

    Args:
        first_guesses: (frames, 3, *lattice) mm.

    Returns:
        (rank, 3, *lattice) components of 1 mm root mean square, and each frame's (frames, rank) weights.
    """
    lattice, device = problems[0].lattice, first_guesses.device
    corrections = [Correction(guess, lattice) for guess in first_guesses]
    components, weights = _principal(
        torch.stack([each.displacement(each.start(), each.broad)[0] for each in corrections])
    )
    splines, sizes = Splines(lattice, device), weights.square().mean(0).sqrt().clamp(min=1e-3)
    # Each component moves by as much per step, whatever its size, and a weight by a fraction of a millimetre.
    counts, units = [len(components), len(components) * splines.size, weights.numel()], (weights / sizes)
    broad = _principal_share(torch.stack([each.broad for each in corrections]), units)
    detail = components * sizes[:, None, None, None, None] - splines.to_lattice(broad)

    def fields(parameters: Tensor) -> tuple[Tensor, Tensor]:
        gains, shapes, nudges = parameters.split(counts)
        smooth = broad + splines(shapes.view(len(components), -1))
        changed = splines.to_lattice(smooth) + detail * (1 + DETAIL_PER_UNIT * gains[:, None, None, None, None])
        penalty = torch.stack([roughness(each, splines.knots) for each in smooth]).sum()
        return torch.tensordot(units + nudges.view(weights.shape) / (1 + sizes) * 0.3, changed, 1), penalty

    def loss(parameters: Tensor) -> Tensor:
        displacements, penalty = fields(parameters)
        misfits = map(Problem.misfit_of, problems, displacements)
        return torch.stack([*map(fidelity, misfits)]).mean() + penalty

    steps = Adam(loss, weights.new_zeros(sum(counts)), LEARNING_STEPS, LEARNING_RATE, damping=0.15)
    *_, parameters = monitor.over(steps, LEARNING_STEPS, "Learning this patient's motion")
    return _principal(fields(parameters)[0])


def _principal_share(fields: Tensor, units: Tensor) -> Tensor:
    """The least-squares components of (frames, ...) fields, for orthogonal (frames, rank) weights of unit size."""
    return torch.tensordot(units.T, fields, 1) / len(units)


def _principal(fields: Tensor) -> tuple[Tensor, Tensor]:
    flat = fields.flatten(1)
    directions = torch.linalg.eigh(flat.double() @ flat.double().T)[1].flip(1)[:, :RANK].float()
    components = directions.T @ flat
    sizes = components.square().mean(1).sqrt().clamp(min=1e-6)
    return (components / sizes[:, None]).unflatten(1, fields.shape[1:]), directions * sizes


class MotionModel:
    """A state is the components' weights, then the drift's, all in mm.

    The drift is what follows motion that calibration never showed, such as a shift of the whole patient.
    """

    def __init__(self, components: Tensor, lattice: Grid) -> None:
        self.components, device = components, components.device
        self._terms = (3, *np.minimum(DRIFT_TERMS, lattice.shape).tolist())
        cosines = [
            np.cos(np.pi * np.outer((np.arange(n) + 0.5) / n, np.arange(terms)))
            for n, terms in zip(lattice.shape, self._terms[1:], strict=True)
        ]
        self._drift = Separable(cosines, device)
        wiggles = torch.from_numpy(1 + np.indices(self._terms)[1:].sum(0) / 2).float().flatten().to(device)
        rank = len(components)
        self._change = torch.cat([wiggles.new_full((rank,), WEIGHT_CHANGE), DRIFT_CHANGE * wiggles])
        self._size = torch.cat([wiggles.new_zeros(rank), DRIFT_SIZE * wiggles])

    def state_of(self, weights: Tensor) -> Tensor:
        """The state with these (rank,) weights and no drift."""
        return torch.nn.functional.pad(weights, (0, len(self._size) - len(weights)))

    def __call__(self, state: Tensor) -> Tensor:
        """(3, *lattice) mm."""
        rank = len(self.components)
        return torch.tensordot(state[:rank], self.components, 1) + self._drift(state[rank:].view(self._terms))

    def misfit(self, problem: Problem, state: Tensor) -> Tensor:
        """(planes,) of a frame."""
        return problem.misfit_of(self(state))

    def precondition(self, problems: Sequence[Problem], states: Sequence[Tensor], usual: float) -> None:
        """Measure the loss's curvature on some frames. It hardly differs on others, which then need few steps.

        Args:
            usual: the misfit of a plane in a well-fitted frame, against which the penalties are weighed.
        """
        self._usual, curvature = max(usual, 1e-5), torch.diag(2 * (self._change + self._size)).double()
        for problem, state in zip(problems, states, strict=True):
            displacement, steps = self(state), torch.eye(3, device=state.device)[..., None, None, None] / 2
            slopes = torch.stack(
                [problem.warped(displacement + step) - problem.warped(displacement - step) for step in steps]
            )
            root = (2 * problem.weights * self._trust(self.misfit(problem, state))[:, None] / len(problems)).sqrt()
            changes = (
                (slopes * problem.upsample(self(unit))).sum(0) for unit in torch.eye(len(state), device=state.device)
            )
            columns = torch.stack([torch.view_as_real(problem.encoding(change) * root).flatten() for change in changes])
            curvature += (columns @ columns.T).double()
        self._whitening = torch.linalg.inv(torch.linalg.cholesky(curvature)).T.float()

    def _trust(self, misfit: Tensor) -> Tensor:
        """(planes,) weights that discount the planes which fit worst, such as the slab's ends."""
        return 1 / ((misfit / misfit.median().clamp(min=1e-12)).clamp(min=1) * self._usual * len(misfit))

    def solve(self, problem: Problem, start: Tensor, recent_misfit: Tensor, evaluations: int) -> Tensor:
        """The state that best explains a frame, near `start`. The planes are weighed by a `recent_misfit`."""
        trust = self._trust(recent_misfit)

        def loss(whitened: Tensor) -> Tensor:
            step = self._whitening @ whitened
            return (
                trust @ self.misfit(problem, start + step)
                + self._change @ step.square()
                + self._size @ (start + step).square()
            )

        *_, best = lbfgs(loss, torch.zeros_like(start), evaluations)
        return start + self._whitening @ best
