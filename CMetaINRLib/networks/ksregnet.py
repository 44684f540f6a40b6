"""KS-RegNet: a U-Net from the six input channels to a displacement."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

VOXEL_MM = 2.8  # the in-plane spacing of the inputs; training varies it by about 15%
STRIDE = (1, 2, 2)  # input voxels per output vector
SHIFTS = [  # in output voxels
    *[(step, 0, 0) for step in (-3, -2, -1, 1, 2, 3)],
    *[shift for step in (-2, -1, 1, 2) for shift in ((0, step, 0), (0, 0, step))],
]


class _Conv(nn.Conv3d):
    def forward(self, features: Tensor) -> Tensor:
        # In torch 2.13, the bfloat16 weight gradient on the CPU is garbage for exactly two slices.
        if features.shape[2] == 2 and self.weight.requires_grad and torch.is_autocast_enabled("cpu"):
            with torch.autocast("cpu", enabled=False):
                return self(features.float()).to(torch.bfloat16)
        # For one thin volume torch picks a plain convolution that is ten times slower than oneDNN's.
        if len(features) == 1 and features.is_cpu and torch.backends.mkldnn.is_available():
            kind = torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
            padding = [size // 2 for size in self.kernel_size] if isinstance(self.padding, str) else self.padding
            bias = None if self.bias is None else self.bias.to(kind)
            return torch.mkldnn_convolution(
                features.to(kind), self.weight.to(kind), bias, padding, self.stride, self.dilation, 1
            )
        return super().forward(features)


def reduced_precision(device: torch.device) -> torch.autocast:
    """bfloat16, where KS-RegNet runs faster in it. It was trained in it, and loses nothing."""
    if device.type == "cuda":
        fast = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        fast = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, fast, cache_enabled=False)  # a CUDA graph cannot use the cache


class _Residual(nn.Module):
    def __init__(self, width: int, through_slices: bool = True) -> None:
        super().__init__()
        self.conv = _Conv(width, width, (3 if through_slices else 1, 3, 3), padding="same")

    def forward(self, features: Tensor) -> Tensor:
        return features + self.conv(functional.silu(features))


def _evidence(inputs: Tensor, anisotropy: Tensor) -> Tensor:
    """Re-express the six channels, so that the network need not learn to subtract and multiply them."""
    difference = torch.tanh(2 * (inputs[:, 4:] - inputs[:, 2:4])) / 2
    inputs = inputs.clamp(-1.8, 1.8)  # a few very bright voxels must not swamp the rest
    prior = inputs[:, :1]
    padded = functional.pad(prior, (1,) * 6, "replicate")
    edges = torch.cat(
        [
            padded[..., 2:, 1:-1, 1:-1] - padded[..., :-2, 1:-1, 1:-1],
            padded[..., 1:-1, 2:, 1:-1] - padded[..., 1:-1, :-2, 1:-1],
            padded[..., 1:-1, 1:-1, 2:] - padded[..., 1:-1, 1:-1, :-2],
        ],
        1,
    )
    faint = torch.tanh(25 * difference[:, :1])
    pull = faint * edges * torch.rsqrt(edges.square().sum(1, keepdim=True) + 0.02)
    channels = [2 * prior - 0.7, inputs[:, 1:4], 10 * difference, faint, 2 * pull, 2 * edges[:, :1]]
    return torch.cat([*channels, anisotropy.expand_as(prior)], 1)


def _matches(inputs: Tensor, levels: int) -> list[Tensor]:
    """For each level, how much better the gridded prior fits the gridded data after each of `SHIFTS`.

    Both carry the same streaks, and streaks move with the anatomy, so they can be compared directly.
    """
    prior, onboard = functional.avg_pool3d(inputs[:, 2::2].clamp(-3, 3), STRIDE).chunk(2, 1)
    padded = functional.pad(prior, (3,) * 6, "replicate")
    shifted = [
        padded[:, :, *(slice(3 + step, 3 + step + size) for step, size in zip(shift, prior.shape[2:], strict=True))]
        for shift in ((0, 0, 0), *SHIFTS)
    ]
    costs, matches = (torch.cat(shifted, 1) - onboard).square(), []
    for level in range(levels):
        if level:
            costs = (
                functional.pad(costs, (1,) * 6, "replicate") if level > 1 else functional.pad(costs, (1, 1, 1, 1, 0, 0))
            )
            costs = functional.avg_pool3d(costs, 3 if level > 1 else (1, 3, 3), 2 if level > 1 else STRIDE)
        matches.append(2 * (costs[:, :1] - costs[:, 1:]) / (costs[:, :1] + costs[:, 1:] + 3e-4))
    return matches


class KSRegNet(nn.Module):
    """Fully convolutional, so it takes any matrix whose rows and columns are even.

    It can be applied again to a prior that it has already warped; it is then told the displacement so far.
    """

    def __init__(self, widths: tuple[int, ...] = (32, 64, 96, 128)) -> None:
        super().__init__()
        self.contours: nn.Module | None = None
        self.stem = _Conv(12, widths[0], (1, 4, 4), STRIDE, (0, 1, 1))
        self.memory = _Conv(3, widths[0], (1, 3, 3), padding="same", bias=False)
        self.down = nn.ModuleList([nn.Sequential(_Residual(widths[0]), _Residual(widths[0], False))])
        self.match = nn.ModuleList(_Conv(len(SHIFTS), width, 1, bias=False) for width in widths)
        self.reduce, self.lift, self.up = nn.ModuleList([nn.Identity()]), nn.ModuleList(), nn.ModuleList()
        for depth, (fine, coarse) in enumerate(pairwise(widths)):
            # Slices start out thicker than pixels, so the first reduction leaves them alone.
            self.reduce.append(nn.Sequential(nn.SiLU(), _Conv(fine, coarse, 3, 2 if depth else STRIDE, 1)))
            self.down.append(nn.Sequential(_Residual(coarse), _Residual(coarse, depth > 0)))
            self.lift.append(_Conv(coarse, fine, 1))
            self.up.append(nn.Sequential(_Residual(fine), _Residual(fine, False)))
        self.heads = nn.ModuleList(_Conv(width, 3, (1, 3, 3), padding="same", bias=False) for width in widths)
        for weight in self.heads.parameters():
            nn.init.zeros_(weight)
        self.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    def add_contour_input(self) -> None:
        """Let the network take the prior's contour channels. Until it is trained, that changes nothing."""
        if self.contours is None:
            layer = _Conv(2, self.stem.out_channels, (1, 4, 4), STRIDE, (0, 1, 1), bias=False)
            nn.init.zeros_(layer.weight)
            self.contours = layer.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    def forward(self, inputs: Tensor, spacing: Tensor, so_far: Tensor, contours: Tensor | None = None) -> Tensor:
        """The whole displacement, (batch, 3, slices, rows / 2, columns / 2) mm along the grid's axes.

        Args:
            inputs: (batch, 6, slices, rows, columns), made from the prior warped by `so_far`.
            spacing: (batch, 3) mm.
            so_far: like the result; zero on the first pass.
            contours: (batch, 2, slices, rows, columns) contour channels, warped alike; zero is the same as none.
        """
        *skips, features = self._encode(inputs, spacing, so_far, contours)
        # Every level adds to the field, so that broad motion comes out smooth.
        update = self.heads[-1](functional.silu(features)).float()
        for depth, skip in reversed(list(enumerate(skips))):
            features = self.up[depth](skip + functional.interpolate(self.lift[depth](features), skip.shape[2:]))
            update = functional.interpolate(update.contiguous(), skip.shape[2:], mode="trilinear")
            update = update + self.heads[depth](functional.silu(features)).float() * (1 if depth else 0.5)
        return so_far + update.contiguous() * spacing[..., None, None, None]

    def embed(self, inputs: Tensor, spacing: Tensor) -> Tensor:
        """(batch, vectors, width) embeddings from the bottom of the encoder."""
        return self._encode(inputs, spacing, None, None)[-1].flatten(2).transpose(1, 2)

    def _encode(self, inputs: Tensor, spacing: Tensor, so_far: Tensor | None, contours: Tensor | None) -> list[Tensor]:
        voxel = spacing[..., None, None, None]
        evidence = _evidence(inputs, torch.log(voxel[:, :1] / voxel[:, 1:2]) - 0.8)
        features = self.stem(evidence.contiguous(memory_format=torch.channels_last_3d))
        if so_far is not None:
            features = features + self.memory((so_far / voxel).contiguous(memory_format=torch.channels_last_3d))
        if contours is not None and self.contours is not None:
            features = features + self.contours((3 * contours).contiguous(memory_format=torch.channels_last_3d))
        with torch.autocast(inputs.device.type, enabled=False):
            matches = _matches(inputs, len(self.down))
        levels = []
        for reduce, down, match, found in zip(self.reduce, self.down, self.match, matches, strict=True):
            features = down(reduce(features) + match(found.contiguous(memory_format=torch.channels_last_3d)))
            levels.append(features)
        return levels
