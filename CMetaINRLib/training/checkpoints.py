"""The state of an unfinished training run, as safetensors."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from ..errors import InputError
from ..io.staging import replaced_file
from ..networks.model import Model


def save_checkpoint(
    path: Path, model: Model, optimisers: Sequence[torch.optim.Optimizer], state: dict[str, Any]
) -> None:
    """`state` holds JSON values."""
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for number, optimiser in enumerate(optimisers):
        for index, entries in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": value for name, value in entries.items()}
    with replaced_file(path) as scratch:
        stored = {name: value.cpu().contiguous() for name, value in tensors.items()}
        scratch.write_bytes(save(stored, {"state": json.dumps(state)}))


def load_checkpoint(path: Path, model: Model, optimisers: Sequence[torch.optim.Optimizer]) -> dict[str, Any]:
    """Restore the model and optimisers in place, and return the state."""
    try:
        with safe_open(path, "pt") as file:
            state, tensors = json.loads(file.metadata()["state"]), file.get_tensors()
        model.load_state_dict({name[6:]: value for name, value in tensors.items() if name.startswith("model/")})
    except (SafetensorError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is not a checkpoint of this version. Move it away to start afresh.") from error
    for number, optimiser in enumerate(optimisers):
        saved = optimiser.state_dict()
        for name, value in tensors.items():
            owner, *rest = name.split("/")
            if owner == str(number):
                saved["state"].setdefault(int(rest[0]), {})[rest[1]] = value
        optimiser.load_state_dict(saved)
    return state
