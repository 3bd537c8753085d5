"""Checks on the values that users pass, and the error that every layer raises for a bad one."""

import difflib
import math
import numbers
import reprlib
import typing
from collections.abc import Collection
from typing import Any

import numpy as np

SNR_LIMITS_DB = (-60.0, 60.0)
SMALLEST_P = 1e-9


class InputError(ValueError):
    """A value, file or detector that quicksense cannot use. The message says what to change."""


def number(name: str, value: Any, low: float, high: float, hint: str = "") -> float:
    """Return `value` as a float if it is a real number from `low` to `high`."""
    scalar = _plain(value)
    if not (_is_real(scalar) and low <= scalar <= high):
        raise InputError(
            f"{name} must be a number from {low:.10g} to {high:.10g}{hint}, "
            f"but it is {reprlib.repr(scalar)}."
        )
    return float(scalar)


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    """Return `value` as an int if it is a whole number from `low` to `high`, such as 1e6."""
    scalar = _plain(value)
    if not (_is_real(scalar) and low <= scalar <= high and scalar == math.floor(scalar)):
        raise InputError(
            f"{name} must be a whole number from {low:,} to {high:,}, "
            f"but it is {reprlib.repr(scalar)}."
        )
    return int(scalar)


def number_list(name: str, values: Any, low: float, high: float, most: int) -> np.ndarray:
    """Return one number or a flat sequence of up to `most` numbers as a float64 vector."""
    if hasattr(values, "shape"):
        values = np.atleast_1d(values)
        # Such as a column of a result with one SNR.
        values = values[0] if values.ndim == 2 and len(values) == 1 else values
    elif isinstance(values, str | dict) or not isinstance(values, Collection):
        values = [values]
    if not 1 <= len(values) <= most:
        raise InputError(f"{name} must hold 1 to {most:,} numbers, but it holds {len(values):,}.")
    return np.array([number(f"{name}[{i}]", value, low, high) for i, value in enumerate(values)])


def choice(name: str, value: Any, options: Collection[str]) -> str:
    """Return `value` if it is one of `options`."""
    if not isinstance(value, str) or value not in options:
        nearest = difflib.get_close_matches(str(value).lower(), options, n=1)
        guess = f" Did you mean {nearest[0]}?" if nearest else ""
        raise InputError(
            f"{name} must be one of {', '.join(options)}, but it is {reprlib.repr(value)}.{guess}"
        )
    return value


def instance(name: str, value: Any, kind: Any, example: str) -> None:
    """Check that `value` is a `kind`."""
    if not isinstance(value, kind):
        wanted = " or ".join(each.__name__ for each in typing.get_args(kind) or [kind])
        raise InputError(
            f"{name} must be an instance of {wanted}, such as {example}, "
            f"but it is {reprlib.repr(value)}."
        )


def snr_db(value: Any, name: str = "snr_db") -> float:
    """Return a signal-to-noise ratio in dB."""
    return number(name, value, *SNR_LIMITS_DB, hint=" (dB)")


def change_probability(value: Any, name: str = "p") -> float:
    """Return a probability of change per sample."""
    return number(name, value, SMALLEST_P, 0.999, hint=" (a probability per sample)")


def probability(name: str, value: Any) -> float:
    """Return a probability that is neither 0 nor 1."""
    return number(name, value, 1e-15, 1 - 1e-15, hint=" (a probability)")


def _plain(value: Any) -> Any:
    return value.item() if getattr(value, "shape", None) == () else value


def _is_real(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
