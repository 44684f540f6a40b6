"""Stage one: teach KS-RegNet."""

import torch
from torch import Tensor, nn

from ..motion import penalties
from ..motion.regnet import PASSES, refine
from ..networks.ksregnet import KSRegNet
from ..physics.forward_model import ForwardModel
from ..physics.resampling import Separable
from ..physics.warping import Warp, centred_points, sample
from .batches import Example
from .distributed import average_gradients


def _centres(masks: Tensor, forward: ForwardModel) -> Tensor:
    """(structures, 3) mm from the middle of the grid."""
    points = centred_points(forward.grid, forward.warp.device)
    return masks.flatten(1) @ points.flatten(1).T / (masks.flatten(1).sum(1, keepdim=True) + 1e-2)


def regnet_loss(example: Example, displacement: Tensor, supervised: bool) -> dict[str, Tensor]:
    """Weighted terms. Unsupervised, as in the paper, they use k-space alone."""
    forward, subject = example
    warped, spacing = forward.warped(displacement), forward.lattice.spacing
    terms = {
        "kspace": (1.5 if supervised else 30) * forward.misfit(forward.encoding(warped)).mean(),
        "smoothness": (0.5 if supervised else 1) * penalties.smoothness(displacement, spacing),
        "folding": 30 * penalties.folding(displacement, spacing),
    }
    if not supervised:
        return terms
    terms["image"] = 1.5 * (warped - subject.onboard).abs().mean()
    # Air shows no motion, and contoured structures matter most.
    importance = (8 * subject.onboard).clamp(0.2, 1)
    if subject.prior_masks is not None and subject.onboard_masks is not None:
        at = Warp(forward.grid, forward.grid, forward.warp.device).coordinates(forward.warp.upsample(displacement))
        moved = sample(subject.prior_masks, at, "zeros")  # fading past the last slice teaches that structures leave it
        overlap = 2 * (moved * subject.onboard_masks).sum((1, 2, 3)) + 1
        terms["contours"] = 1.5 * (
            1 - (overlap / ((moved.square() + subject.onboard_masks.square()).sum((1, 2, 3)) + 1)).mean()
        )
        offsets = _centres(moved, forward) - _centres(subject.onboard_masks, forward)
        present = (subject.onboard_masks.sum((1, 2, 3)) > 10) & (subject.prior_masks.sum((1, 2, 3)) > 10)
        terms["centres"] = 0.015 * ((offsets.square().sum(1) + 0.25).sqrt() * present).mean()
        importance = importance + 5 * subject.onboard_masks.sum(0)
    if subject.displacement is not None:
        shrink = Separable.between(forward.grid, forward.lattice, forward.warp.device)
        error, weights = (
            ((displacement - shrink(subject.displacement)).square().sum(0) + 0.01).sqrt(),
            shrink(importance),
        )
        terms["field"] = 0.15 * (error * weights).sum() / weights.sum()
    return terms


class RegNetTrainer:
    """Muon on the hidden convolutions, which learn far faster with it, and Adam on the rest."""

    def __init__(self, network: KSRegNet, supervised: bool) -> None:
        self.network, self._supervised = network, supervised
        self._hidden = [weight for weight in network.parameters() if weight.ndim > 1 and len(weight) > 3]
        self._matrices = [nn.Parameter(_as_matrix(weight.data)) for weight in self._hidden]  # same storage
        others = [weight for weight in network.parameters() if weight.ndim == 1 or len(weight) <= 3]
        self.optimisers = [
            torch.optim.Muon(self._matrices, weight_decay=0.05, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam(others, betas=(0.9, 0.98)),
        ]

    def step(self, batch: list[Example], rate: float) -> dict[str, float]:
        """Learn from each pass over the batch in turn; return the last pass's mean terms."""
        displacement = None
        for _ in range(PASSES):
            displacement = refine(self.network, [example.forward for example in batch], displacement)
            terms = [regnet_loss(*pair, self._supervised) for pair in zip(batch, displacement, strict=True)]
            self.network.zero_grad()
            (torch.stack([value for each in terms for value in each.values()]).sum() / len(batch)).backward()
            average_gradients(self.network)
            nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            for matrix, weight in zip(self._matrices, self._hidden, strict=True):
                matrix.grad = _as_matrix(weight.grad)  # type: ignore[arg-type]
            for optimiser, share in zip(self.optimisers, (1, 0.5), strict=True):
                optimiser.param_groups[0]["lr"] = rate * share
                optimiser.step()
        return {name: sum(each[name].item() for each in terms if name in each) / len(batch) for name in terms[0]}


def _as_matrix(weight: Tensor) -> Tensor:
    return weight.movedim(1, -1).view(len(weight), -1)
