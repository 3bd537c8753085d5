"""Figures of a recording's busy intervals, drawn from a picture that is small enough to store."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...detectors.support import checks
from ...engine.figures.panels import Line, Panel, Table, against
from ..figures import decibels, frequency_unit, sample_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .intervals import BusyIntervals

_MOST_SAMPLES, _MOST_SEGMENTS = 2**21, 16
_COLUMNS, _SHARES, _MOST_BANDS = 1500, 300, 5000
_FEWEST_AVERAGED = 8


def picture(found: "BusyIntervals") -> Table:
    """Power and intervals from the start, and the busy share of the whole recording.

    It has a detector's statistic too, or for the search the band that each interval occupies.
    """
    recording = found.recording
    offsets = np.cumsum([0, *(segment.length for segment in recording.segments)])
    shown = min(found.scanned, _MOST_SAMPLES)
    count = min(int(offsets.searchsorted(shown)), _MOST_SEGMENTS)
    shown = min(shown, offsets[count])
    power, floor, statistic = [], [], []
    for number, segment in enumerate(recording.segments[:count]):
        length = min(offsets[number + 1], shown) - offsets[number]
        samples = recording.read(number, segment.first, segment.first + length)
        power.append(np.abs(samples - found.settings[number].noise.dc) ** 2)
        floor.append(found.floor(number, segment.first + np.arange(length)))
        if found.watcher is not None:
            statistic.append(found.statistic(number, length))
    shifts = (offsets[:-1] - [segment.first for segment in recording.segments])[found.segment]
    spans = np.column_stack([found.start, found.stop]) + shifts[:, None]
    edges = np.append(np.arange(0, shown, max(-(-shown // _COLUMNS), _FEWEST_AVERAGED)), shown)
    whole = np.append(np.arange(0, found.scanned, -(-found.scanned // _SHARES)), found.scanned)
    columns = {
        "edges": edges,
        "power": np.add.reduceat(np.concatenate(power), edges[:-1]) / np.diff(edges),
        "floor": np.concatenate(floor)[edges[:-1]],
        "busy": _busy_share(spans, edges) > 0,
        "boundaries": offsets[1:count],
        "whole_edges": whole,
        "whole_share": _busy_share(spans, whole),
    }
    if found.watcher is None:
        own = np.flatnonzero(spans[:, 0] < shown)[:_MOST_BANDS]
        bands = found.centre[own, None] + np.outer(found.bandwidth[own], [-0.5, 0.5])
        return columns | {
            "spans": spans[own],
            "bands": bands,
            "rate": np.array(recording.rate or 0),
        }
    levels = np.array([setting.threshold for setting in found.settings[:count]])
    return columns | {
        "statistic": np.fmax.reduceat(np.concatenate(statistic), edges[:-1]),
        "threshold": levels[offsets.searchsorted(edges[:-1], "right") - 1],
        "is_linear": np.array(found.watcher.scale == "linear"),
    }


def intervals(picture: Table) -> dict[str, Panel]:
    """The panels that the picture allows, by kind."""
    x, edges = picture["edges"][:-1], picture["edges"]
    label = sample_label(len(picture["boundaries"]) + 1)

    def shade(ax: "Axes", _: dict[str, Any]) -> None:
        from ...engine.figures.style import colour

        look = {"step": "post", "color": colour(4), "alpha": 0.3, "linewidth": 0}
        heights = np.append(picture["busy"], False)
        ax.fill_between(edges, 0, heights, transform=ax.get_xaxis_transform(), **look)
        for boundary in picture["boundaries"]:
            ax.axvline(boundary, color="0.45", linewidth=0.6, linestyle=":")

    def panel(y_label: str, lines: list[Line], **options: Any) -> Panel:
        options = {"x_range": (0, edges[-1]), "paint": shade} | options
        return Panel(label, y_label, lines, is_wide=True, **options)

    def traces(values: dict[str, np.ndarray]) -> list[Line]:
        """What was measured, and the level that it is set against."""
        (name, y), (other, level) = values.items()
        measured = Line("", x, y, detail=name, form="trace", position=0)
        return [measured, Line("", x, level, detail=other, position=1)]

    power, floor = decibels(picture["power"]), decibels(picture["floor"])
    panels = {"power": panel("Power (dB)", traces({"Received": power, "Noise floor": floor}))}
    if "bands" in picture:
        rate = float(picture["rate"])
        divisor, unit = frequency_unit(rate / 2)
        width = rate / divisor if rate else 1
        boxes = outlines(*picture["spans"].T, *picture["bands"].T * width)
        y_label = f"Occupied band\n({unit if rate else 'cycles/sample'})"
        panels["bands"] = panel(y_label, [boxes], y_range=(-width / 2, width / 2))
    else:
        statistic, levels = picture["statistic"], picture["threshold"]
        low, high, scale = np.nanmin(np.append(statistic, levels)), levels.max(), "linear"
        reach = (low, low + 1.5 * (high - low)) if low < high else (None, None)
        if picture["is_linear"]:
            statistic, scale = statistic.clip(levels.min() ** 0.5 / 100, high * 10), "log"
        lines = traces({"Statistic": statistic, "Threshold": levels})
        panels["statistic"] = panel("Statistic", lines, y_scale=scale, y_range=reach)
    whole = picture["whole_edges"]
    steps = Line("", whole.repeat(2)[1:-1], picture["whole_share"].repeat(2), form="trace")
    options = {"x_range": (0, whole[-1]), "y_range": (0, 1.02), "paint": None}
    return panels | {"occupancy": panel("Busy share,\nwhole recording", [steps], **options)}


def score(table: Table, kind: str) -> Panel:
    panel = against(
        table, "onset", checks.choice("kind", kind, ("delay", "coverage")), "", y_range=(0, None)
    )
    return panel.with_lines(form="points")


def outlines(left: np.ndarray, right: np.ndarray, low: np.ndarray, high: np.ndarray) -> Line:
    """Rectangles as one line with gaps."""
    gap = np.full(len(left), np.nan)
    x, y = [left, right, right, left, left, gap], [low, low, high, high, low, gap]
    return Line("", np.transpose(x).ravel(), np.transpose(y).ravel(), form="trace", position=1)


def _busy_share(spans: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Of the samples from each edge to the next."""
    busy = np.append(0, np.repeat(np.diff(spans).cumsum(), 2))
    return np.diff(np.interp(edges, np.append(0, spans), np.append(0, busy[:-1]))) / np.diff(edges)
