"""Refusing a caller's wrong argument by name, before it can fail somewhere deep."""

import inspect
import numbers
import os
from collections.abc import Callable
from functools import wraps
from types import UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin

from .errors import InputError, flag

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")
# What serves as well as the annotated type. The keys are names, since the help text must not wait for numpy.
_STAND_INS: dict[str, Any] = {
    "int": numbers.Integral,
    "float": numbers.Real,
    "bool": object,
    "Path": os.PathLike,
    "tuple": list,
    "ndarray": list | tuple,
}


def require(name: str, value: object, annotation: Any) -> None:
    """Raise `InputError` unless `value` has the annotated type. What a container holds is not looked at."""
    choices = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    kinds = [get_origin(each) or each for each in choices]
    if not any(isinstance(value, (kind, _STAND_INS.get(kind.__name__, kind))) for kind in kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds).replace("NoneType", "None")
        raise InputError(f"`{name}` cannot be of type {type(value).__name__}. Give {wanted}.")


def require_within(name: str, value: float, least: float, most: float) -> None:
    """Raise `InputError` unless a number lies in a closed range, which NaN never does."""
    if not least <= value <= most:
        raise InputError(f"{flag(name)} cannot be {value:g}. Give a number from {least:g} to {most:g}.")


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
