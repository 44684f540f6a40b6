"""Choosing where to compute."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

from ..errors import InputError, flag

FULL_GPU = r"CUDA error: out of memory|CU[A-Z_]+_ALLOC_FAILED"  # from the libraries that allocate for themselves


def choose_device(name: str) -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`. A GPU is tried first, since torch can report one that it cannot use."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if name != "auto" and not name.startswith("cuda"):
        raise InputError(f"There is no device {name}. Choose auto, cpu, cuda or cuda:N.")
    try:
        device = torch.device("cuda" if name == "auto" else name)
        torch.ones(2, device=device).sum().item()
    except (RuntimeError, AssertionError) as error:  # a build without CUDA asserts
        cause = str(error).splitlines()[0]
        raise InputError(
            f"The GPU cannot be used ({cause}). Install a matching torch, or use {flag('device')} cpu."
        ) from error
    return device


@cache
def _numpys_threads() -> ThreadpoolController:
    """Those of the BLAS inside numpy's and SciPy's wheels, which torch never shares."""
    return ThreadpoolController().select(prefix="libscipy_openblas")


@contextmanager
def computing() -> Iterator[None]:
    """Leave the cores to torch, since numpy's idle threads would spin on them, and turn a full GPU into advice."""
    try:
        with _numpys_threads().limit(limits=1):
            yield
    except RuntimeError as error:
        if not isinstance(error, torch.OutOfMemoryError) and not re.search(FULL_GPU, str(error)):
            raise
        raise InputError(
            f"The GPU is out of memory. Close other programs that use it, or use {flag('device')} cpu."
        ) from error
