"""Figures of frames and of adaptive schedules."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ...detectors.schedule import NEVER
from ...detectors.support import checks
from ..display.names import axis_label
from ..figures.panels import Guide, Line, Panel, Table, against, rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LONGEST_TIMELINE = 5000
_SCHEDULE_LABELS = {
    "threshold": "Log odds to stop sending",
    "resume_threshold": "Log odds to resume",
}

Point = Mapping[str, Any]
"""The values of one row by name."""


def frames(
    table: Table, kind: str | None, name: str, best: Point | None = None, floor: float | None = None
) -> Panel:
    """The least GC at each timing or at each value of one column, or the most throughput."""
    columns = ("t_se", "t_tr", "threshold", "resume_threshold")
    if kind is None:
        kind = "surface" if np.ptp(table["t_se"]) or np.ptp(table["t_tr"]) else "threshold"
    if checks.choice("kind", kind, ("surface", *columns, "throughput")) == "throughput":
        return _frontier(table, name, best)
    if kind == "surface":
        timings = _least_by(table, "t_se", "t_tr")
        counts = {x: len(np.unique(timings[x])) for x in columns[:2]}
        if len(timings["gc"]) > max(counts.values()):
            return _map(timings, best, floor)
        kind = max(counts, key=lambda x: counts[x])
    return _least_cost(table, kind, name, best, floor).replace(x_scale="auto", shows_minimum=True)


def schedule(
    table: Table, kind: str, name: str, best: Point | None = None, floor: float | None = None
) -> Panel:
    """The least GC at each value of one threshold, or the most throughput."""
    if checks.choice("kind", kind, (*_SCHEDULE_LABELS, "throughput")) == "throughput":
        return _frontier(table, name, best)
    # A threshold that is never reached has no place on the axis.
    table = rows(table, np.abs(table[kind]) < NEVER)
    best = best if best and abs(best[kind]) < NEVER else None
    return _least_cost(table, kind, name, best, floor).replace(x_label=_SCHEDULE_LABELS[kind])


def floor_line(gc: float) -> Panel:
    """Across whatever the axes show."""
    return Panel("", axis_label("gc"), guides=floor_guides(gc))


def floor_guides(floor: float | None) -> list[Guide]:
    return [] if floor is None else [Guide("y", floor, "Floor of any radio")]


def _least_cost(table: Table, x: str, name: str, best: Point | None, floor: float | None) -> Panel:
    panel = against(_least_by(table, x), x, "gc", name, guides=floor_guides(floor))
    return panel.with_lines(best=best and (best[x], best["gc"]))


def _least_by(table: Table, *keys: str) -> Table:
    """The point of least cost for each value of the keys, in their order."""
    order, values = table["gc"].argsort(), np.column_stack([table[key] for key in keys])
    return rows(table, order[np.unique(values[order], True, axis=0)[1]])


def _frontier(table: Table, name: str, best: Point | None) -> Panel:
    """The upper concave hull. A radio that alternates between two points reaches any in between."""
    x, y = table["interfering"], table["throughput"]
    order, hull = np.lexsort((-y, x)), []
    for n in order[np.unique(np.fmax.accumulate(y[order]), True)[1]]:
        while len(hull) > 1:
            a, b = hull[-2:]
            if (y[b] - y[a]) * (x[n] - x[a]) > (y[n] - y[a]) * (x[b] - x[a]):
                break
            hull.pop()
        hull.append(n)
    panel = against(rows(table, hull), "interfering", "throughput", name)
    return panel.with_lines(best=best and (best["interfering"], best["throughput"]))


def _map(timings: Table, best: Point | None, floor: float | None) -> Panel:
    (sensing, row), (sending, column) = (
        np.unique(timings[x], return_inverse=True) for x in ("t_se", "t_tr")
    )
    costs = np.full((len(sensing), len(sending)), np.nan)
    costs[row, column] = timings["gc"]

    def paint(ax: "Axes", keywords: dict[str, Any]) -> None:
        from ..figures.style import colour_map

        if any(each.colorbar for each in ax.collections):
            # A second map would hide the first.
            ax.contour(sending, sensing, costs, 4, colors=[keywords.get("color", "white")]).clabel()
            return
        ax.grid(False)
        top, shades = np.nanquantile(costs, 0.8), colour_map("cividis")
        # As vectors, the cells would show seams in a PDF viewer.
        mesh = ax.pcolormesh(sending, sensing, costs, cmap=shades, vmax=top, rasterized=True)
        # On the scale itself, the floor would leave the map with few shades.
        label = axis_label("gc") + ("" if floor is None else f"; floor {floor:.4g}")
        ax.figure.colorbar(mesh, ax=ax, extend="max", label=label)

    point = best or rows(timings, timings["gc"].argmin())
    x, y = point["t_tr"], point["t_se"]
    star = Line("", np.array([x]), np.array([y]), best=(x, y), position=1)
    return Panel(axis_label("t_tr"), axis_label("t_se"), [star], paint=paint)


def timeline(busy: np.ndarray, sending: np.ndarray) -> Panel:
    """Four tracks, above any that the axes have already."""
    busy, sending = busy[:LONGEST_TIMELINE], sending[:LONGEST_TIMELINE]

    def paint(ax: "Axes", keywords: dict[str, Any]) -> None:
        from ..figures.style import colour

        tracks = {
            "Waste": (~busy & ~sending, colour(2)),
            "Interference": (busy & sending, colour(1)),
            "Transmitting": (sending, colour(0)),
            "Primary user": (busy, "0.45"),
        }
        names = [x.get_text() for x in ax.get_yticklabels()] if ax.collections else []
        for name, (flags, fill) in tracks.items():
            edges = np.flatnonzero(np.diff(flags, prepend=0, append=0)).reshape(-1, 2)
            spans = [(start, stop - start) for start, stop in edges.tolist()]
            own = {x: keywords[x] for x in ("color", "alpha", "zorder") if x in keywords}
            ax.broken_barh(spans, (len(names) - 0.35, 0.7), linewidth=0, **{"color": fill} | own)
            names.append(f"{keywords['label']}: {name}" if "label" in keywords else name)
        ax.set_yticks(range(len(names)), names)
        ax.grid(False)

    return Panel("Sample", "", x_range=(0, len(busy)), is_wide=True, paint=paint)


def energies(energy: np.ndarray) -> Panel:
    shown = energy[:LONGEST_TIMELINE]
    line = Line("", np.arange(len(shown)), shown, form="trace")
    return Panel("Sample", "Energy over the noise", [line], x_range=(0, len(shown)), is_wide=True)
