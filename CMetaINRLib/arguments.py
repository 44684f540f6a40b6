"""Refusing a caller's wrong argument by name, before it can fail somewhere deep."""

import inspect
import numbers
import os
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from types import UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin

import numpy as np

from .errors import InputError

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")
# What serves as well as the annotated type.
_STAND_INS: dict[object, Any] = {
    int: numbers.Integral,
    float: numbers.Real,
    bool: bool | np.bool_,
    Path: os.PathLike,
    tuple: tuple | list,
    np.ndarray: np.ndarray | list | tuple,
}
_NUMBERS = {"bui": "whole numbers", "buif": "real numbers", "buifc": "numbers", "c": "complex numbers"}


def require(name: str, value: object, annotation: Any) -> None:
    """Raise `InputError` unless `value` has the annotated type. What a container holds is not looked at."""
    choices = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    kinds = [get_origin(each) or each for each in choices]
    if not any(isinstance(value, _STAND_INS.get(kind, kind)) for kind in kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds).replace("NoneType", "None")
        raise InputError(f"`{name}` cannot be of type {type(value).__name__}. Give {wanted}.")


def checks_arguments(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Make a function `require` of each argument what its signature says."""
    signature = inspect.signature(function)

    @wraps(function)
    def checked(*arguments: Parameters.args, **options: Parameters.kwargs) -> Returned:
        for name, value in signature.bind(*arguments, **options).arguments.items():
            if (annotation := signature.parameters[name].annotation) is not signature.empty:
                require(name, value, annotation)
        return function(*arguments, **options)

    return checked


def checked_array(name: str, values: object, shape: Sequence[int | str], kinds: str = "buif") -> np.ndarray:
    """Return `values` as an array in this machine's byte order, or raise `InputError`.

    Args:
        shape: each axis's size, or its name if any size above 0 will do.
        kinds: numpy's letters for the allowed types.
    """
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:  # ragged, or a tensor that numpy cannot take
        raise InputError(f"`{name}` is not an array. Give a numpy array of {_NUMBERS[kinds]}.") from error
    if array.dtype.kind not in kinds:
        raise InputError(f"`{name}` holds values of type {array.dtype}. Give an array of {_NUMBERS[kinds]}.")
    fits = (
        size > 0 if isinstance(wanted, str) else size == wanted for size, wanted in zip(array.shape, shape, strict=True)
    )
    if array.ndim != len(shape) or not all(fits):
        raise InputError(f"`{name}` has the shape {array.shape}. Give it the shape ({', '.join(map(str, shape))}).")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def checked_rigid(name: str, values: object) -> np.ndarray:
    """Return a (4, 4) matrix that only rotates and shifts, or raise `InputError`."""
    matrix = checked_array(name, values, (4, 4)).astype(float)
    rotation = matrix[:3, :3]
    turns = np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3) and np.linalg.det(rotation) > 0
    if not (turns and np.isfinite(matrix).all() and np.allclose(matrix[3], [0, 0, 0, 1])):
        raise InputError(f"{name} is not a rigid 3D transform. Give one that only rotates and shifts.")
    return matrix
