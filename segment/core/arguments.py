"""Validation of the arguments of the documented array functions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from segment.core.arrays import Array, FloatArray
from segment.core.config import MethodConfig
from segment.core.errors import InputError, make_unknown_name_error
from segment.core.ragged import RaggedArray

ConfigT = TypeVar("ConfigT", bound=MethodConfig)
_ACCEPTED_OPTION_TYPES: dict[type, Any] = {
    bool: (bool, np.bool_),
    int: Integral,
    float: Real,
    str: str,
}


def build_config(config_type: type[ConfigT], options: Mapping[str, Any]) -> ConfigT:
    """Build `config_type` from keyword `options`; raise `InputError` for a bad name, type or value."""
    option_types: dict[str, type] = {
        option.name: type(option.default) for option in fields(config_type)
    }
    for name, value in options.items():
        if name not in option_types:
            raise make_unknown_name_error("option", name, option_types)
        option_type = option_types[name]
        is_misplaced_bool = isinstance(value, bool) and option_type is not bool
        if is_misplaced_bool or not isinstance(value, _ACCEPTED_OPTION_TYPES[option_type]):
            raise InputError(f"{name} must be of type {option_type.__name__}, not {value!r}")
    return config_type(**{name: option_types[name](value) for name, value in options.items()})


def validate_array(values: ArrayLike, name: str, axis_names: tuple[str, ...]) -> FloatArray:
    """Return the argument `name` as a non-empty, finite float32 array with the axes `axis_names`."""
    array = convert_to_array(values, name)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must contain real numbers, not {array.dtype}")
    if array.ndim != len(axis_names):
        expected_shape = str(axis_names).replace("'", "")
        raise InputError(f"{name} must have shape {expected_shape}, not {array.shape}")
    if not array.size:
        raise InputError(f"{name} must not be empty")
    array = np.ascontiguousarray(array, np.float32)
    if not np.isfinite(array).all():
        raise InputError(f"{name} must not contain NaN or infinite values")
    return array


def validate_frames(frames: ArrayLike, name: str = "frames") -> FloatArray:
    """Return the argument `name` as a valid float32 array of shape (n_frames, n_dims)."""
    return validate_array(frames, name, ("n_frames", "n_dims"))


def validate_utterances(frames: Array | Sequence[Array]) -> RaggedArray:
    """Return the argument `frames`, one feature matrix or a list of them, as a ragged array."""
    if not isinstance(frames, Sequence):
        return RaggedArray.from_arrays([validate_frames(frames)])
    matrices = [validate_frames(values, f"frames[{index}]") for index, values in enumerate(frames)]
    if not matrices:
        raise InputError("frames must not be empty")
    for index, matrix in enumerate(matrices):
        if matrix.shape[1] != matrices[0].shape[1]:
            raise InputError(
                f"frames[{index}] has dimension {matrix.shape[1]}, "
                f"but frames[0] has dimension {matrices[0].shape[1]}"
            )
    return RaggedArray.from_arrays(matrices)


def validate_positive_number(value: float, name: str) -> float:
    """Return the argument `name` as a float, if it is a finite number above 0."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < value < math.inf:
        raise InputError(f"{name} must be a positive number, not {value!r}")
    return float(value)


def validate_frame_shift(frame_shift: float) -> float:
    """Return the argument `frame_shift` as a float, if it is plausible as a number of seconds."""
    if validate_positive_number(frame_shift, "frame_shift") >= 1:
        raise InputError(f"frame_shift must be below 1, not {frame_shift} (times are in seconds)")
    return float(frame_shift)


def validate_seed(seed: int) -> int:
    """Return the argument `seed` as an int, if it is a non-negative integer."""
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a non-negative integer, not {seed!r}")
    return int(seed)


def convert_to_array(values: ArrayLike, name: str) -> Array:
    """Return the argument `name` as one array."""
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must be one array, but its rows differ in length") from None
