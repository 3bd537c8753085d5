"""What a figure shows, as plain data. Each evaluation's `figures.py` makes these from its table."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from ..display.names import axis_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BAND = 1.96
"""Bands and bars reach this many standard errors either way, which is a 95% interval."""
_LEAST_SHARE_OF_AXIS = 0.2
_SPAN_FOR_LOG_AXIS, _SPAN_OF_A_PAIR = 8, 50

Table = Mapping[str, np.ndarray]
Scale = Literal["linear", "log", "auto"]
"""A log scale gives way if the values span less than a decade. "auto" follows their spacing."""


@dataclasses.dataclass(frozen=True)
class Line:
    name: str
    """Of the result, which a user's label replaces."""
    x: np.ndarray
    """Numbers, or the names of categories."""
    y: np.ndarray
    y_se: np.ndarray | None = None
    x_se: np.ndarray | None = None
    detail: str = ""
    """What tells it from the other lines of its result."""
    form: Literal["curve", "points", "trace"] = "curve"
    """A curve of few points has markers and bars. A trace is thin, and has neither."""
    through: tuple[np.ndarray, np.ndarray] | None = None
    """A line to draw in place of the one that joins the points, such as theory."""
    best: tuple[Any, Any] | None = None
    """The x and y of a star."""
    wall: float | None = None
    """An x that the line cannot pass."""
    position: int | None = None
    """Its place in the cycle of styles, if that is not the order in which a figure draws it."""


class Guide(NamedTuple):
    """A grey line across a panel, at a value of x or y."""

    axis: Literal["x", "y"]
    value: float
    label: str = ""


@dataclasses.dataclass(frozen=True)
class Panel:
    """The content of one Axes."""

    x_label: str
    y_label: str
    lines: Sequence[Line] = ()
    guides: Sequence[Guide] = ()
    x_scale: Scale = "linear"
    y_scale: Scale = "linear"
    x_range: tuple[float | None, float | None] = (None, None)
    y_range: tuple[float | None, float | None] = (None, None)
    shows_minimum: bool = False
    """Whether to leave out the values that are far above the least."""
    heading: str = ""
    rate: float | None = None
    """Samples per second, which give each axis that counts samples a second scale."""
    is_wide: bool = False
    """Wide panels are stacked, and the others stand side by side."""
    height: float = 1
    """Of a wide panel, over the usual."""
    shares_y: bool = False
    """Whether it has the first panel's y axis, even under another label."""
    paint: Callable[["Axes", dict[str, Any]], None] | None = None
    """Draws what is not a line, under the lines. It is given the user's keywords."""

    def replace(self, **changes: Any) -> "Panel":
        return dataclasses.replace(self, **changes)

    def with_lines(self, **changes: Any) -> "Panel":
        return self.replace(lines=[dataclasses.replace(line, **changes) for line in self.lines])

    def plot(
        self,
        ax: "Axes | None",
        label: str | None,
        keywords: dict[str, Any],
        rate: float | None = None,
    ) -> "Axes":
        """What every result's `plot` does."""
        from .sheets import plot

        return plot([self.replace(rate=rate)], ax, label, keywords)


def against(table: Table, x: str, y: str, name: str, detail: str = "", **options: Any) -> Panel:
    """One column with its error against another."""
    order = np.arange(len(table[x])) if is_text(table[x]) else table[x].argsort(kind="stable")
    error = table[f"{y}_se"][order] if f"{y}_se" in table else None
    line = Line(name, table[x][order], table[y][order], error, detail=detail)
    return Panel(axis_label(x), axis_label(y), [line], **options)


def overlay(panels: Iterable[Panel]) -> Panel:
    """The lines of several panels on the axes of the first."""
    first, *_ = panels = list(panels)
    changes: dict[str, Any] = {
        scale: "log"
        for scale in ("x_scale", "y_scale")
        if any(getattr(panel, scale) == "log" for panel in panels)
    }
    return first.replace(
        lines=[line for panel in panels for line in panel.lines],
        guides=list(dict.fromkeys(guide for panel in panels for guide in panel.guides)),
        **changes,
    )


def by_units(panels: Iterable[Panel]) -> list[Panel]:
    """Overlay the panels whose x values fit one axis, as thresholds in dBm and in watts do not."""
    groups: list[list[Panel]] = []
    panels, positions = list(panels), itertools.count()
    for panel in panels:
        if len(panels) > 1:
            # A detector keeps the style that it has in the figures that need no splitting.
            lines = [dataclasses.replace(x, position=next(positions)) for x in panel.lines]
            panel = panel.replace(lines=lines)
        if (group := next((x for x in groups if _fit_one_axis([*x, panel])), None)) is None:
            groups.append(group := [])
        group.append(panel)
    return [overlay(group) for group in groups]


def _fit_one_axis(panels: list[Panel]) -> bool:
    values = [finite(line.x) for panel in panels for line in panel.lines if len(finite(line.x))]
    kinds = {is_geometric(x) for x in values if np.ptp(x)}
    if not kinds:
        return True
    if kinds == {True}:
        if any(x.min() <= 0 for x in values):
            return False
        values = [np.log(x) for x in values]
    whole = np.ptp(np.concatenate(values))
    return all(np.ptp(x) >= _LEAST_SHARE_OF_AXIS * whole for x in values if np.ptp(x))


def is_geometric(values: np.ndarray) -> bool:
    """Whether they span a wide range, and are spread more evenly on a log axis."""
    values = np.unique(finite(values))
    span = _SPAN_FOR_LOG_AXIS if len(values) > 2 else _SPAN_OF_A_PAIR
    if len(values) < 2 or not 0 < span * values[0] <= values[-1]:
        return False
    even = np.linspace(0, 1, len(values))
    log, linear = (np.abs((x - x[0]) / np.ptp(x) - even).mean() for x in (np.log(values), values))
    return bool(log <= linear)


def finite(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]


def is_text(values: np.ndarray) -> bool:
    return values.dtype.kind in "UO"


def rows(table: Table, index: Any) -> Table:
    return {name: column[index] for name, column in table.items()}


def split(table: Table, column: str) -> dict[Any, Table]:
    """The rows for each value of a column, in the order in which the values first come."""
    return {x: rows(table, table[column] == x) for x in dict.fromkeys(table[column].tolist())}


def spread(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` indices, evenly spaced from the first to the last."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))


def estimates(table: Table) -> list[str]:
    """The columns that have an error, without their copies in seconds."""
    return [name for name in table if f"{name}_se" in table and not name.endswith("_s")]
