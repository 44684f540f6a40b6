"""One step B iteration at 256 x 256 x 32 with 13 spokes, beside the same step from stock parts."""

import timeit

import numpy as np
import torch
import torchkbnufft
from torch import nn
from torch.nn import functional

from CMetaINRLib import Grid, simulate
from CMetaINRLib.fitting.adaptation import step_b_loss
from CMetaINRLib.motion import penalties
from CMetaINRLib.motion.template import Inr, condition
from CMetaINRLib.networks.model import load_model
from CMetaINRLib.phantoms.phantom import Phantom
from CMetaINRLib.physics.warping import Warp, sample
from CMetaINRLib.pipelines.presets import PAPER, START

from .fits import fitted
from .measuring import print_header, print_row

CPU = torch.device("cpu")


def stock_step(prior, scan, regnet, with_embedding):
    """Full resolution, a 3D `KbNufft` with its defaults, a 256-wide SIREN on every fourth voxel, and torch's Adam."""
    shape, image = prior.grid.shape, torch.from_numpy(prior.array / prior.array.max())[None, None]
    omega = torch.from_numpy(2 * np.pi * scan.trajectory * scan.grid.spacing).float().view(-1, 3).T.contiguous()
    forward, adjoint = torchkbnufft.KbNufft(shape), torchkbnufft.KbNufftAdjoint(shape)
    measured, weights = (
        torch.from_numpy(scan.data).view(1, 1, -1) / prior.array.max(),
        omega[1:].norm(dim=0) / image.numel(),
    )
    layers = nn.ModuleList(nn.Linear(*sizes) for sizes in ((3, 256), *[(256, 256)] * 3, (256, 3)))
    identity, points = (
        functional.affine_grid(torch.eye(3, 4)[None], (1, 1, *size), False) for size in (shape, (16, 64, 64))
    )
    optimiser, spacing = torch.optim.Adam(layers.parameters(), 1e-5), torch.tensor(prior.grid.spacing)[None].float()
    fixed = torch.cat([image + 0j, adjoint(forward(image + 0j, omega) * weights, omega)], 1)

    def embed(samples):
        images = torch.cat([fixed, adjoint(samples * weights, omega)], 1)
        return regnet.embed(torch.view_as_real(images).movedim(-1, 2).flatten(1, 2), spacing)

    target = embed(measured)

    def step():
        features = points
        for layer in layers[:-1]:
            features = torch.sin(layer(features))
        field = functional.interpolate(0.01 * layers[-1](features).movedim(-1, 1), shape, mode="trilinear")
        predicted = forward(
            functional.grid_sample(image, identity + field.movedim(1, -1), align_corners=False) + 0j, omega
        )
        loss = (predicted - measured).abs().square().mean() + 0.5 * penalties.smoothness(field[0], prior.grid.spacing)
        if with_embedding:
            loss = loss + 0.5 * penalties.dissimilarity(embed(predicted), target)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    return step


def our_step(forward, model, with_embedding):
    inr = Inr(
        model.template,
        condition(model.modulator, forward.resting_inputs, forward.grid),
        forward.lattice,
        PAPER.point_spacing,
    )
    loss, weights = (
        step_b_loss(forward, model.regnet if with_embedding else None),
        model.template.weights.clone().requires_grad_(),
    )
    return lambda: torch.autograd.grad(loss(inr(weights)), weights)


def floor(forward):
    """The two FFTs and one pass of the warp, at our working resolution."""
    slices, *sides = forward.grid.shape
    spectra, at = (
        torch.zeros(slices, *(side * 5 // 4 for side in sides), dtype=torch.complex64),
        Warp(forward.grid, forward.grid).at_rest,
    )
    return lambda: (torch.fft.ifft2(torch.fft.fft2(spectra)), sample(at[:1], at))


def milliseconds(step) -> float:
    return 1000 * min(timeit.repeat(step, number=1, repeat=3))


def main() -> None:
    phantom, model = Phantom(Grid.around((32, 256, 256), (6, 1.25, 1.25))), load_model("general", CPU)
    scan = simulate(phantom.moved()[0], 13)
    forward = fitted(START, model, phantom.prior, scan, holds_out=False).signal.at()
    print_header(["Step B", "Stock (ms)", "Ours (ms)", "Times as fast", "Floor (ms)"])
    for name, embedding in (("All three losses", True), ("Without the embedding loss", False)):
        stock, ours = (
            milliseconds(stock_step(phantom.prior, scan, model.regnet, embedding)),
            milliseconds(our_step(forward, model, embedding)),
        )
        print_row(name, round(stock), round(ours), stock / ours, milliseconds(floor(forward)))


if __name__ == "__main__":
    main()
