"""Figures of a recording."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ...hardware.scanning.intervals import BusyIntervals
from .style import COLOURS, panels, title_of

_MOST_SAMPLES = 2**21
_COLUMNS, _MOST_BANDS = 1500, 5000
_FEWEST_AVERAGED = 8


def intervals(found: BusyIntervals, detector: str) -> Figure:
    """Power and intervals from the start, and the occupancy of all if that is longer.

    Between them is a detector's statistic, or for the search the band that each interval occupies.
    """
    recording = found.recording
    offsets = np.cumsum([0, *(segment.length for segment in recording.segments)])
    shown = min(found.scanned, _MOST_SAMPLES)
    count = min(int(offsets.searchsorted(shown)), 16)
    shown = min(shown, offsets[count])
    power, floor, statistic = [], [], []
    for number in range(count):
        segment, length = (
            recording.segments[number],
            min(offsets[number + 1], shown) - offsets[number],
        )
        samples = recording.read(number, segment.first, segment.first + length)
        power.append(np.abs(samples - found.settings[number].noise.dc) ** 2)
        floor.append(found.floor(number, segment.first + np.arange(length)))
        if found.watcher is not None:
            statistic.append(found.statistic(number, length))
    shifts = (offsets[:-1] - [segment.first for segment in recording.segments])[found.segment]
    spans = np.column_stack([found.start, found.stop]) + shifts[:, None]

    title = f"{recording.path.name}, {title_of(detector)}; busy intervals are shaded"
    figure, rows = panels(2 + (shown < found.scanned), title, stacked=True)
    edges = np.arange(0, shown, max(-(-shown // _COLUMNS), _FEWEST_AVERAGED))
    mean = np.add.reduceat(np.concatenate(power), edges) / np.diff(edges, append=shown)
    _draw_power(rows[0], edges, mean, np.concatenate(floor)[edges])
    if found.watcher is None:
        _draw_bands(rows[1], found, spans[spans[:, 0] < shown][:_MOST_BANDS])
    else:
        _draw_statistic(rows[1], found, edges, np.concatenate(statistic), offsets[: count + 1])
    for axes in rows[:2]:
        axes.fill_between(
            edges,
            0,
            _busy_share(spans, edges, shown) > 0,
            step="post",
            color=COLOURS[4],
            alpha=0.3,
            linewidth=0,
            transform=axes.get_xaxis_transform(),
        )
        for boundary in offsets[1:count]:
            axes.axvline(boundary, color="0.3", linewidth=0.6, linestyle=":")
        axes.set_xlim(0, shown)
    label = "Sample" if len(recording.segments) == 1 else "Sample, with the segments end to end"
    rows[-1].set_xlabel(label)
    if len(rows) == 3:
        edges = np.arange(0, found.scanned, -(-found.scanned // 300))
        rows[2].stairs(
            _busy_share(spans, edges, found.scanned),
            np.append(edges, found.scanned),
            color=COLOURS[4],
            fill=True,
        )
        rows[2].set(ylabel="Busy share,\nwhole recording", xlim=(0, found.scanned), ylim=(0, 1))
    return figure


def _draw_power(axes: Axes, edges: np.ndarray, power: np.ndarray, floor: np.ndarray) -> None:
    decibels = [10 * np.log10(np.where(x > 0, x, np.nan)) for x in (power, floor)]
    axes.plot(edges, decibels[0], color=COLOURS[0], linewidth=0.5)
    axes.plot(edges, decibels[1], color=COLOURS[1], linewidth=0.8, linestyle="--")
    axes.set_ylabel("Power and noise\nfloor (dB)")


def _draw_bands(axes: Axes, found: BusyIntervals, spans: np.ndarray) -> None:
    rate, own = found.recording.rate, slice(len(spans))
    half = (rate or 1) / 2
    centre, width = found.centre[own] * 2 * half, found.bandwidth[own] * 2 * half
    x = spans[:, [0, 1, 1, 0]]
    y = centre[:, None] + width[:, None] * [-0.5, -0.5, 0.5, 0.5]
    boxes = PolyCollection(np.stack([x, y], -1), color=COLOURS[0], linewidth=0.3, zorder=2)  # pyright: ignore
    axes.add_collection(boxes)
    axes.set(ylim=(-half, half), ylabel=f"Occupied band\n({'Hz' if rate else 'cycles/sample'})")
    if rate:
        axes.yaxis.set_major_formatter(EngFormatter())


def _draw_statistic(
    axes: Axes, found: BusyIntervals, edges: np.ndarray, statistic: np.ndarray, offsets: np.ndarray
) -> None:
    levels = [setting.threshold for setting in found.settings[: len(offsets) - 1]]
    axes.plot(edges, np.fmax.reduceat(statistic, edges), color=COLOURS[0], linewidth=0.5)
    axes.stairs(levels, offsets, baseline=None, color=COLOURS[1], linewidth=0.8, linestyle="--")
    axes.set_ylabel("Statistic and\nthreshold")
    if found.watcher and found.watcher.scale == "linear":
        axes.set(yscale="log", ylim=(min(levels) ** 0.5 / 100, max(levels) * 10))
    elif (low := np.nanmin(np.append(statistic, levels))) < max(levels):
        axes.set_ylim(low, low + 1.5 * (max(levels) - low))


def _busy_share(spans: np.ndarray, edges: np.ndarray, end: int) -> np.ndarray:
    """Of the samples from each edge to the next."""
    busy = np.append(0, np.repeat(np.diff(spans).cumsum(), 2))
    bounds = np.append(edges, end)
    return np.diff(np.interp(bounds, np.append(0, spans), np.append(0, busy[:-1]))) / np.diff(
        bounds
    )
