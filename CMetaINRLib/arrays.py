"""Refusing a caller's array of the wrong shape or type."""

from collections.abc import Sequence

import numpy as np

from .errors import InputError

_NUMBERS = {"bui": "whole numbers", "buif": "real numbers", "buifc": "numbers", "c": "complex numbers"}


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
