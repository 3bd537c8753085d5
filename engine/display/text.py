"""Numbers and tables as plain text."""

import math
import sys
from collections.abc import Iterable, Sequence

from ..montecarlo.runs import Stopped

PLUS_MINUS = "\N{PLUS-MINUS SIGN}"
_WHY_STOPPED: dict[Stopped, str] = {
    "precision": "stopped on reaching the precision",
    "realizations": "stopped at the limit on realizations",
    "cells": "stopped at the limit on cells, short of the precision",
    "interrupted": "stopped by Ctrl-C",
}


def with_error(value: float, error: float, sign: str = "+-") -> str:
    """Such as "9.754 +- 0.011": the error to two digits, and the value to match."""
    if not (error > 0 and math.isfinite(value)):
        return f"{value:.6g}"
    if error == math.inf:
        return f"{value:.6g} {sign} inf"
    if error < 1e-6 * abs(value):
        return f"{value:.7g}"
    size = max(abs(value), error)
    power = 0 if 1e-3 <= size < 1e7 else _exponent(size)
    decimals = 1 + power - _exponent(error)
    # Moving the exponent as text holds where a power of ten would overflow or underflow.
    scaled = (_scaled(x, -power) for x in (value, error))
    pair = f" {sign} ".join(f"{round(x, decimals):z.{max(decimals, 0)}f}" for x in scaled)
    return f"({pair})e{power:+03d}" if power else pair


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def how_it_ran(realizations: int, stopped: Stopped | None) -> str:
    """Such as "9,700 realizations, stopped on reaching the precision"."""
    effort = counted(realizations, "realization") if realizations else "exact"
    if stopped is None or (not realizations and stopped in ("precision", "realizations")):
        return effort
    return f"{effort}, {_WHY_STOPPED[stopped]}"


def aligned(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A text table."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def printable(text: str, sign: str = PLUS_MINUS) -> str:
    """The text, with a stand-in for each character that standard output cannot encode."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    text = text.replace(PLUS_MINUS, sign if sign.encode(encoding, "ignore") else "+-")
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _exponent(number: float) -> int:
    """That of the number once it is rounded to two digits."""
    return int(f"{number:.1e}".partition("e")[2])


def _scaled(number: float, power: int) -> float:
    digits, _, exponent = f"{number:.17e}".partition("e")
    return float(f"{digits}e{int(exponent) + power}")
