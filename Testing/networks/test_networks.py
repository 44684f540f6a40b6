"""The three networks and their file."""

import json

import pytest
import torch
from safetensors.torch import save_file

from CMetaINRLib import InputError
from CMetaINRLib.catalogue import named_models
from CMetaINRLib.networks import siren
from CMetaINRLib.networks.model import Model, load_model, read_model, save_model
from CMetaINRLib.networks.modulator import VIEW

CPU = torch.device("cpu")


@pytest.mark.parametrize("shape", [(1, 12, 20), (2, 36, 28), (7, 44, 52)])
def test_regnet_takes_any_matrix(shape):
    inputs, lattice = torch.rand(1, 6, *shape), (1, 3, shape[0], shape[1] // 2, shape[2] // 2)
    field = load_model("general", CPU).regnet(inputs, torch.tensor([[6, 2.8, 2.8]]), torch.zeros(lattice))
    assert field.shape == lattice
    assert 0 < field.abs().mean() < 50


def test_reduced_precision_gives_the_right_gradient_on_two_slices():
    network, inputs, gradients = read_model(named_models()["general"]).regnet, torch.rand(2, 6, 7, 56, 56), []
    for reduced in (False, True):
        with torch.autocast("cpu", torch.bfloat16, reduced):
            loss = network.embed(inputs, torch.tensor([[6, 2.8, 2.8]] * 2)).float().square().mean()
        gradients.append(torch.autograd.grad(loss, network.down[-1][0].conv.weight)[0])
    assert (gradients[0] - gradients[1]).norm() < 0.1 * gradients[0].norm()


def test_template_follows_the_papers_formula():
    template, generator = siren.Siren(4), torch.Generator().manual_seed(0)
    weights, modulation, point = (
        0.1 * torch.randn(shape, generator=generator) for shape in (template.weights.shape, (3, 2, 4), 3)
    )
    first, *hidden, last = (
        part.view(rows, -1) for part, rows in zip(weights.split([16, 20, 20, 20, 15]), [4] * 4 + [3], strict=True)
    )
    features = torch.sin(siren.HIDDEN_FREQUENCY * siren.FIRST_FREQUENCY * (first[:, :3] @ point + first[:, 3]))
    for layer, (gamma, beta) in zip(hidden, modulation, strict=True):
        features = torch.sin(gamma * siren.HIDDEN_FREQUENCY * (layer[:, :4] @ features + layer[:, 4]) + beta)
    wanted = siren.OUTPUT_MM * (last[:, :4] @ features + last[:, 4])
    torch.testing.assert_close(template(weights, point[:, None], modulation)[:, 0], wanted)


@pytest.mark.parametrize("name", named_models())
def test_shipped_models_are_small_trained_and_say_where_they_came_from(name):
    model, extent = load_model(name, CPU), torch.tensor([90.0, 300, 300])
    assert named_models()[name].stat().st_size < 15e6
    assert model.card["command"].startswith("cmetainr train")
    assert model.card["command"] in named_models()[name].with_suffix(".md").read_text().replace("\\\n    ", "")
    assert (model.template.weights - Model().template.weights).abs().max() > 1e-3
    first, second = (model.modulator(torch.rand(6, *VIEW) * scale, extent) for scale in (0.1, 1))
    assert (first - second).abs().max() > 1e-3


def test_a_saved_model_comes_back(tmp_path):
    model = Model({"licence": "none"})
    save_model(model, tmp_path / "é m.safetensors")
    again = read_model(tmp_path / "é m.safetensors")
    assert again.card == model.card
    torch.testing.assert_close(again.state_dict(), model.state_dict(), rtol=1e-3, atol=1e-6)


def test_other_files_are_refused_and_never_unpickled(tmp_path):
    torch.save(Model().state_dict(), tmp_path / "pickle")
    save_file({"x": torch.ones(1)}, tmp_path / "foreign")
    save_file({}, tmp_path / "newer", {"cmetainr": json.dumps({"format_version": 99})})
    for name, message in (
        ("pickle", "not a cmetainr"),
        ("foreign", "not a cmetainr"),
        ("newer", "Upgrade"),
        ("absent", "no model"),
    ):
        with pytest.raises(InputError, match=message):
            load_model(tmp_path / name, CPU)
