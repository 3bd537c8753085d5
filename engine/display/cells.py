"""The headings and cells that text, HTML and LaTeX tables share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .names import heading
from .text import PLUS_MINUS, with_error

Table = dict[str, np.ndarray]
MISSING = "-"
_DIGITS, _MOST_DIGITS = 6, 17
# Late in a long recording, six digits would not tell a burst's start from its stop.
_OWN_DIGITS = {"start_s": 9, "stop_s": 9}


class Cell(NamedTuple):
    text: str
    is_number: bool


def length(table: Table) -> int:
    return len(next(iter(table.values()), ()))


def without_errors(table: Table) -> list[str]:
    """The columns other than the standard errors. The sensing time `t_se` is not one of those."""
    return [name for name in table if not (name.endswith("_se") and name[:-3] in table)]


def headings_of(columns: Sequence[str], own: Mapping[str, str]) -> list[str]:
    """Columns that would share a heading keep their keys."""
    found = [own.get(name) or heading(name) for name in columns]
    return [x if found.count(x) == 1 else name for name, x in zip(columns, found, strict=True)]


def cells_of(table: Table, name: str, rows: np.ndarray) -> list[Cell]:
    """Some rows of one column, each with its standard error if it has one."""
    values = table[name][rows].tolist()
    errors = table[f"{name}_se"][rows].tolist() if f"{name}_se" in table else [0] * len(values)
    # Thresholds in dBm and frequencies on the air may differ only in their late digits.
    distinct = {x for x in values if isinstance(x, float) and math.isfinite(x)}
    choices = range(_OWN_DIGITS.get(name, _DIGITS), _MOST_DIGITS + 1)
    digits = next(n for n in choices if len({f"{x:.{n}g}" for x in distinct}) == len(distinct))
    return [_cell(value, error, digits) for value, error in zip(values, errors, strict=True)]


def _cell(value: Any, error: Any, digits: int) -> Cell:
    if value is None or value != value:
        return Cell(MISSING, True)
    if isinstance(value, bool):
        return Cell("yes" if value else "no", False)
    if not isinstance(value, int | float):
        return Cell(str(value), False)
    if error and error > 0:
        return Cell(with_error(value, error, PLUS_MINUS), True)
    if isinstance(value, int):
        return Cell(str(value), True)
    is_long_whole = 10**digits <= abs(value) < 1e12
    return Cell(f"{value:.0f}" if is_long_whole else f"{value:.{digits}g}", True)
