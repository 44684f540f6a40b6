"""Penalties on a displacement, (3, slices, rows, columns) mm."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..measures.jacobian import determinant, displacement_gradient

LEAST_JACOBIAN = 0.25


def discrepancy(displacement: Tensor, reference: Tensor) -> Tensor:
    """Step A's loss: the mean absolute difference from KS-RegNet's field, in mm.

    It is rounded off within a millimetre, or the still surroundings would drown the gradient of what moves.
    """
    return functional.smooth_l1_loss(displacement, reference, beta=1.0)


def smoothness(displacement: Tensor, spacing: np.ndarray) -> Tensor:
    """Return the mean squared gradient, summed over axes and averaged over components."""
    terms = [
        displacement.diff(dim=axis + 1).square().mean() / float(step) ** 2
        for axis, step in enumerate(spacing)
        if displacement.shape[axis + 1] > 1
    ]
    return torch.stack(terms).sum()


def folding(displacement: Tensor, spacing: np.ndarray) -> Tensor:
    """How far the Jacobian falls below `LEAST_JACOBIAN`, on average."""
    return functional.relu(LEAST_JACOBIAN - determinant(displacement_gradient(displacement, spacing))).mean()


def dissimilarity(embedding: Tensor, target: Tensor) -> Tensor:
    """1 - the mean cosine between two sets of (..., width) embeddings."""
    return 1 - functional.cosine_similarity(embedding, target, dim=-1).mean()


def bending(displacement: Tensor, spacing: np.ndarray) -> Tensor:
    """Return the mean squared second derivative along each axis, per mm^2."""
    terms = [
        displacement.diff(2, axis + 1).square().mean() / float(step) ** 4
        for axis, step in enumerate(spacing)
        if displacement.shape[axis + 1] > 2
    ]
    return torch.stack(terms).sum()
