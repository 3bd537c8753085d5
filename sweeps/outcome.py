"""What a task hands back to be printed and saved."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.figure import Figure

from ..engine.result import Result

Row = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Outcome:
    text: str
    rows: list[Row]
    """The rows of results.csv."""
    answer: dict[str, Any]
    """The task's own keys of summary.json."""
    figures: dict[str, Figure]
    interrupted: bool = False


def result_rows(result: Result, **labels: Any) -> list[Row]:
    """One row per point of a result, after the labels and before the count of realizations."""
    table = result.to_table()
    points = zip(*(column.tolist() for column in table.values()), strict=True)
    count = {"realizations": result.realizations}
    return [labels | dict(zip(table, point, strict=True)) | count for point in points]


def with_error(value: float, error: float) -> str:
    """Such as "9.754 +- 0.011": the error to two digits, and the value to match."""
    if not (0 < error < math.inf):
        return f"{value:.6g}"
    if abs(value) < 1e-3 and error < 1e-3:
        return f"{value:.3g} +- {error:.2g}"
    decimals = max(0, 1 - math.floor(math.log10(error)))
    return f"{value:.{decimals}f} +- {error:.{decimals}f}"


def aligned(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A text table."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
