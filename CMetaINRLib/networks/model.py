"""A trained model, and its safetensors file."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from ..catalogue import model_path
from ..errors import InputError
from ..io.guard import Guard
from ..io.staging import staged_file
from .ksregnet import KSRegNet
from .modulator import Modulator
from .siren import Siren

FORMAT_VERSION = 1


class Model(nn.Module):
    """The three networks, and a card of JSON values that says where they came from."""

    def __init__(self, card: dict[str, Any] | None = None) -> None:
        super().__init__()
        self.card = card or {}
        self.regnet, self.template = KSRegNet(), Siren()
        self.modulator = Modulator(self.template.width)


def save_model(model: Model, path: Path) -> None:
    """KS-RegNet is stored in half precision, which halves the file and moves no field by 0.01 mm."""
    tensors = {
        name: value.to("cpu", torch.float16 if name.startswith("regnet.") else None).contiguous()
        for name, value in model.state_dict().items()
    }
    with staged_file(Guard(path.parent), path.name) as scratch:
        header = {"format_version": FORMAT_VERSION, "card": model.card}
        scratch.write_bytes(save(tensors, {"cmetainr": json.dumps(header)}))


def read_model(path: Path) -> Model:
    """A fresh copy of the model in a file."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["cmetainr"])
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(f"The model {path} was made by a newer cmetainr. Upgrade to use it.")
            with torch.random.fork_rng(devices=[]):  # building it must not disturb the caller's random numbers
                model = Model(header["card"])
                if "regnet.contours.weight" in file.keys():  # noqa: SIM118, it is not a dict
                    model.regnet.add_contour_input()
            model.load_state_dict(file.get_tensors())
    except (SafetensorError, KeyError, RuntimeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is not a cmetainr model. Give a file written by `cmetainr train`.") from error
    return model


def load_model(name: str | Path, device: torch.device) -> Model:
    """A frozen model by name or path. It is shared between calls until its file changes."""
    path = model_path(name)
    return _frozen(path, path.stat().st_mtime_ns, device)


@lru_cache(maxsize=2)
def _frozen(path: Path, modified: int, device: torch.device) -> Model:
    return read_model(path).requires_grad_(False).to(device)
