"""Sensing matrices from chaotic maps, which a transmitter and a receiver can both rebuild.

A chaotic orbit doubles every rounding error, and floating-point functions round differently from
one library to the next. So orbits run on integers with 96 fractional bits.
"""

import array
import dataclasses
import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from ...detectors.support import checks
from .matrices import Matrix, coherence

_BITS, _KEPT_BITS = 96, 52
_ONE = 1 << _BITS
_DISCARDED, _SPACING = 1000, 15
_MOST_ENTRIES = 2**22
_MOST_COHERENT = 0.999


def _exact(default: Any) -> Any:
    """A parameter that stays a Python number, as float32 would change the orbit."""
    return dataclasses.field(default=default, metadata={"static": True})


def _fixed(value: float) -> int:
    """The number as it is written in decimal, rounded down."""
    return math.floor(Fraction(repr(value)) * _ONE)


class Chaotic(Matrix):
    """Every 15th value of an orbit from `start`, after 1000, fills the matrix column by column.

    `centred` removes the orbit's mean, which otherwise makes the columns alike.
    """

    r: float = _exact(0.0)
    start: float = _exact(0.3)
    centred: bool = False

    def map(self) -> Callable[[int], int]:
        raise NotImplementedError

    def orbit(self, count: int) -> np.ndarray:
        """The first entries, exactly."""
        known, step = _known_orbit(type(self), self.r, self.start), self.map()
        value, new = known[0][1], array.array("q")
        for index in range(len(known[0][0]), count):
            for _ in range(_SPACING if index else _DISCARDED):
                value = step(value)
            new.append(value >> (_BITS - _KEPT_BITS))
        known[0] = np.append(known[0][0], np.array(new) / 2**_KEPT_BITS), value
        return known[0][0][:count]

    def build(self, measurements: int, length: int) -> np.ndarray:
        if (count := measurements * length) > _MOST_ENTRIES:
            raise checks.InputError(
                f"A chaotic matrix may have {_MOST_ENTRIES:,} entries, and this one has {count:,}. "
                "Use a smaller one, or the Gaussian kind."
            )
        # A short look refuses a cycle before the whole orbit is paid for.
        for size in (min(count, 1000), count):
            entries = self.orbit(size)
            if (distinct := len(np.unique(entries.round(12)))) < 0.9 * size:
                raise self._degenerate(
                    f"its orbit is a cycle, with {distinct} different value(s) in {size:,}"
                )
        entries = self.orbit(count)
        columns = (entries - self.centred * math.fsum(entries) / count).reshape(length, -1)
        matrix = (columns / np.sqrt([[math.fsum(column**2)] for column in columns])).T
        if measurements >= 16 and (worst := float(coherence(matrix))) > _MOST_COHERENT:
            raise self._degenerate(f"two of its columns are alike, with a coherence of {worst:.4f}")
        return matrix

    def _degenerate(self, reason: str) -> checks.InputError:
        usual = type(self)()
        return checks.InputError(
            f"The {self.name} map at r = {self.r!r} from {self.start!r} cannot sense: {reason}. "
            f"Use chaotic parameters, such as r = {usual.r} and start = {usual.start}."
        )


@functools.lru_cache(4)
def _known_orbit(kind: type, r: float, start: float) -> list[tuple[np.ndarray, int]]:
    """A cell that holds the entries so far, and the state after the last of them."""
    return [(np.empty(0), _fixed(start))]


class Chebyshev(Chaotic):
    """v <- cos(r arccos v), for an r that is a multiple of 1/2, where this is algebraic."""

    r: float = _exact(3.5)

    def __post_init__(self) -> None:
        self.check(
            "r",
            lambda r: checks.whole_number("Twice r", 2 * checks.number("r", r, 2, 16), 4, 32) / 2,
        )
        self.check("start", lambda start: checks.number("start", start, -1, 1))

    def map(self) -> Callable[[int], int]:
        # Chebyshev polynomials of the first kind, or for a half-integer r, of the third.
        whole, has_half = divmod(round(2 * self.r), 2)
        earlier, series = np.array([1]), np.array([2, -1] if has_half else [1, 0])
        for _ in range(whole - 1):
            earlier, series = series, np.polysub(np.append(2 * series, 0), earlier)
        lead, second, *rest = (int(c) << (_BITS * (n > 0)) for n, c in enumerate(series))

        def step(value: int) -> int:
            total = lead * value + second
            for coefficient in rest:
                total = (total * value >> _BITS) + coefficient
            if has_half:
                total = math.isqrt((_ONE + value) << (_BITS - 1)) * total >> _BITS
            return total if -_ONE <= total <= _ONE else _ONE if total > 0 else -_ONE

        return step


class Logistic(Chaotic):
    """v <- r v (1 - v)."""

    r: float = _exact(3.9)
    start: float = _exact(0.5)

    def __post_init__(self) -> None:
        self.check("r", lambda r: checks.number("r", r, 0, 4))
        self.check("start", lambda start: checks.number("start", start, 0, 1))

    def map(self) -> Callable[[int], int]:
        r = _fixed(self.r)
        return lambda value: r * value * (_ONE - value) >> (2 * _BITS)


class Quadratic(Chaotic):
    """v <- r - v^2."""

    r: float = _exact(1.9)
    start: float = _exact(0.5)

    def __post_init__(self) -> None:
        self.check("r", lambda r: checks.number("r", r, 0, 2))
        self.check("start", lambda start: checks.number("start", start, -1, 1))

    def map(self) -> Callable[[int], int]:
        r = _fixed(self.r)
        return lambda value: r - (value * value >> _BITS)
