"""The token-aware modulator: from the six input channels to the template's (gamma, beta)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .siren import HIDDEN_LAYERS

PATCH = (2, 4, 4)
PATCHES = (4, 8, 8)
VIEW = (PATCH[0] * PATCHES[0], PATCH[1] * PATCHES[1], PATCH[2] * PATCHES[2])
POSITION_MM = 60.0


class _Attention(nn.Module):
    """`nn.MultiheadAttention` would import torch's symbolic algebra at its first call, which takes a while."""

    def __init__(self, width: int, heads: int = 4) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        self.query, self.key_value, self.out = (
            nn.Linear(width, width),
            nn.Linear(width, 2 * width),
            nn.Linear(width, width),
        )

    def forward(self, queries: Tensor, tokens: Tensor) -> Tensor:
        parts = (self.query(self.norm(queries)), *self.key_value(self.norm(tokens)).chunk(2, -1))
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(0, 1) for part in parts)
        return self.out(functional.scaled_dot_product_attention(query, key, value).transpose(0, 1).flatten(1))


def _perceptron(width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, outputs))


class Modulator(nn.Module):
    """A transformer encodes patches as tokens; one learned query per hidden layer attends to them."""

    def __init__(self, template_width: int, width: int = 64, depth: int = 2) -> None:
        super().__init__()
        self.patches, self.position = nn.Conv3d(6, width, PATCH, PATCH), nn.Linear(3, width)
        self.attentions = nn.ModuleList(_Attention(width) for _ in range(depth))
        self.perceptrons = nn.ModuleList(_perceptron(width, width) for _ in range(depth))
        self.queries, self.token_attention = nn.Parameter(torch.randn(HIDDEN_LAYERS, width)), _Attention(width)
        generators = [_perceptron(width, 2 * template_width) for _ in range(HIDDEN_LAYERS)]
        self.generators = nn.ModuleList(generators)
        for weight in (weight for generator in generators for weight in generator[-1].parameters()):
            nn.init.zeros_(weight)

    def forward(self, view: Tensor, extent: Tensor) -> Tensor:
        """(6, *VIEW) over (3,) mm, to (3 layers, gamma and beta, template width)."""
        places = torch.cartesian_prod(*[(torch.arange(n, device=view.device) + 0.5) / n - 0.5 for n in PATCHES])
        tokens = self.patches(view).flatten(1).T + torch.sin(self.position(places * extent / POSITION_MM))
        for attention, perceptron in zip(self.attentions, self.perceptrons, strict=True):
            tokens = tokens + attention(tokens, tokens)
            tokens = tokens + perceptron(tokens)
        pooled = self.token_attention(self.queries, tokens)
        changes = torch.stack([generator(token) for generator, token in zip(self.generators, pooled, strict=True)])
        return 0.3 * changes.unflatten(1, (2, -1)) + changes.new_tensor([1.0, 0.0])[:, None]
