"""Figures of frames, adaptive schedules and the trade-off between sensing and throughput."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...detectors.schedule import NEVER
from ...engine.frames.costs import FramePoints
from ...engine.frames.floor import CostFloor
from ...engine.frames.measurement import Costs
from ...engine.frames.timeline import Timeline
from ...optim.frames.adaptive import AdaptiveOptimum
from ...optim.frames.joint import JointOptimum
from ...optim.frames.sensing_times import SensingTimes
from ...optim.frames.tradeoff import SensingTradeoff
from ..runs.outcome import GC_LABEL
from ..tasks.joint_reports import THROUGHPUT_LABEL
from .style import BAND, COLOURS, add_legend, draw_series, line_style, panels, title_of

_SENSING_LABEL = "Sensing time Tse (samples)"
_SENDING_LABEL = "Transmission time Ttr (samples)"
_LONGEST_TIMELINE = 5000
_MOST_SNR_LINES = 5
_STAR: dict[str, Any] = {
    "marker": "*",
    "markersize": 9,
    "color": COLOURS[1],
    "markeredgecolor": "white",
    "linestyle": "none",
    "zorder": 5,
}

Points = TypeVar("Points", bound=Costs)


def surface(
    points: FramePoints, best: JointOptimum, floor: CostFloor | None, label: str, title: str
) -> Figure:
    """The least GC at each timing: a map, or a line if only one time is free."""
    figure, (axes,) = panels(1, f"{title_of(label)} at each timing's best threshold\n{title}")
    points = _least_by(points, points.t_se, points.t_tr)
    (sensing, row), (sending, column) = (
        np.unique(times, return_inverse=True) for times in (points.t_se, points.t_tr)
    )
    if len(points.gc) == max(len(sensing), len(sending)):
        by_sensing = len(sensing) >= len(sending)
        x = points.t_se if by_sensing else points.t_tr
        draw_series(axes, x, points.gc, points.gc_se, line_style(0, label))
        axes.plot(best.t_se if by_sensing else best.t_tr, best.gc, **_STAR)
        _draw_floor(axes, floor)
        add_legend(axes)
        axes.set(xlabel=_SENSING_LABEL if by_sensing else _SENDING_LABEL, ylabel=GC_LABEL)
        return figure
    costs = np.full((len(sensing), len(sending)), np.nan)
    costs[row, column] = points.gc
    mesh = axes.pcolormesh(sending, sensing, costs, vmax=np.nanquantile(costs, 0.8), cmap="cividis")
    bar = figure.colorbar(mesh, extend="max")
    # On the scale itself, the floor would leave the map with few shades.
    bar.set_label(GC_LABEL + ("" if floor is None else f"; floor {floor.gc:.4g}"), fontsize=8)
    bar.ax.tick_params(labelsize=7)
    axes.plot(best.t_tr, best.t_se, **_STAR)
    axes.set(xlabel=_SENDING_LABEL, ylabel=_SENSING_LABEL)
    return figure


def least_by_threshold(
    surfaces: dict[str, FramePoints],
    with_two: dict[str, JointOptimum],
    floor: CostFloor | None,
    title: str,
) -> Figure:
    figure, (axes,) = panels(1, f"Each threshold at its best timing\n{title}; 95% bands")
    for position, (label, points) in enumerate(surfaces.items()):
        least = _least_by(points, points.threshold)
        draw_series(axes, least.threshold, least.gc, least.gc_se, line_style(position, label))
        if (best := with_two.get(label)) is not None:
            style = line_style(position, f"{title_of(label)}, two thresholds")
            style |= {"marker": "D", "markersize": 3.5, "linestyle": "none", "capsize": 2}
            axes.errorbar(best.threshold, best.gc, BAND * best.gc_se, **style)
    _draw_floor(axes, floor)
    levels = np.concatenate([points.threshold for points in surfaces.values()])
    is_wide = 0 < 50 * levels.min() < levels.max()
    axes.set(xlabel="Threshold", ylabel=GC_LABEL, xscale="log" if is_wide else "linear")
    add_legend(axes)
    return figure


def schedule_thresholds(best: AdaptiveOptimum, title: str) -> Figure:
    """GC against each of a schedule's thresholds, at the best value of the other."""
    assert best.surface is not None
    heading = f"Adaptive schedule, each threshold at the other's best\n{title}; 95% bars"
    figure, row = panels(2, heading, sharey=True)
    names = {"threshold": "Log odds to stop sending", "resume_threshold": "Log odds to resume"}
    for axes, (name, label) in zip(row, names.items(), strict=True):
        least = _least_by(best.surface, getattr(best.surface, name))
        # A threshold that is never reached has no place on the axis.
        least = least.take(np.flatnonzero(np.abs(getattr(least, name)) < NEVER))
        draw_series(axes, getattr(least, name), least.gc, least.gc_se, line_style(0, "Adaptive"))
        if abs(level := getattr(best, name)) < NEVER:
            axes.plot(level, best.gc, label="The schedule", **_STAR)
        _draw_floor(axes, best.floor)
        axes.set(xlabel=label)
    row[0].set(ylabel=GC_LABEL)
    add_legend(row[0])
    return figure


def frontier(surfaces: Mapping[str, Costs], best: Costs, limit: float, title: str) -> Figure:
    """The points near the optimum that no other beats in both throughput and interference."""
    figure, (axes,) = panels(1, f"Throughput against interference\n{title}; 95% bands")
    for position, (label, points) in enumerate(surfaces.items()):
        points = points.take(np.lexsort((-points.throughput, points.interfering)))
        points = points.take(np.unique(np.fmax.accumulate(points.throughput), True)[1])
        style = line_style(position, label)
        draw_series(axes, points.interfering, points.throughput, points.throughput_se, style)
    axes.axvline(limit, color="0.35", linestyle=":", linewidth=1, label="Limit")
    axes.plot(best.interfering[0], best.throughput[0], label="Optimum", **_STAR)
    axes.set(xlabel="Interfering (share of the time)", ylabel=THROUGHPUT_LABEL)
    axes.locator_params(axis="x", nbins=5)
    add_legend(axes)
    return figure


def tradeoff(results: Mapping[str, SensingTradeoff], label: str, title: str) -> Figure:
    is_simulated = any(found.realizations for found in results.values())
    figure, (throughput, pfa) = panels(2, f"{title}; 95% bands" if is_simulated else title)
    for position, (name, found) in enumerate(results.items()):
        style = line_style(position, name)
        draw_series(throughput, found.t_se, found.throughput, found.throughput_se, style)
        draw_series(pfa, found.t_se, found.pfa, found.pfa_se, style)
        for axes, values in ((throughput, found.throughput), (pfa, found.pfa)):
            star = _STAR | {"color": style["color"]}
            axes.plot(found.t_se[found.best], values[found.best], **star)
    throughput.set(xlabel=_SENSING_LABEL, ylabel=label, xscale="log")
    pfa.set(xlabel=_SENSING_LABEL, ylabel="False-alarm probability Pfa", xscale="log")
    add_legend(throughput)
    return figure


def timeline(run: Timeline, label: str, title: str) -> Figure:
    figure, (axes,) = panels(
        1, f"{title_of(label)}, one realization at the optimum; {title}", stacked=True
    )
    tracks = {
        "Waste": (run.waste, COLOURS[4]),
        "Interference": (run.interference, COLOURS[1]),
        "Transmitting": (run.sending, COLOURS[0]),
        "Primary user": (run.busy, "0.35"),
    }
    for height, (flags, colour) in enumerate(tracks.values()):
        edges = np.flatnonzero(np.diff(flags[:_LONGEST_TIMELINE], prepend=0, append=0))
        spans = [(start, stop - start) for start, stop in edges.reshape(-1, 2).tolist()]
        axes.broken_barh(spans, (height - 0.35, 0.7), color=colour, linewidth=0)
    axes.set_yticks(range(len(tracks)), tracks)
    axes.set(xlabel="Sample", xlim=(0, min(len(run.busy), _LONGEST_TIMELINE)))
    axes.grid(False)
    return figure


def sensing_times(times: SensingTimes, label: str) -> Figure:
    title = f"{title_of(label)}; shaded: within {times.tolerance:g} bits of the best at every SNR"
    figure, (axes,) = panels(1, title)
    rows = np.unique(np.linspace(0, len(times.snr_db) - 1, _MOST_SNR_LINES).round().astype(int))
    for position, row in enumerate(rows):
        style = line_style(position, f"{times.snr_db[row]:g} dB")
        draw_series(axes, times.t_se, times.gc[row], times.gc_se[row], style)
    for t_se in times.robust:
        axes.axvspan(t_se - 0.5, t_se + 0.5, color="0.85", linewidth=0, zorder=0)
    axes.set(xlabel=_SENSING_LABEL, ylabel=GC_LABEL)
    add_legend(axes)
    return figure


def _draw_floor(axes: Axes, floor: CostFloor | None) -> None:
    if floor is not None:
        axes.axhline(floor.gc, color="0.35", linestyle=":", linewidth=1, label="Floor of any radio")


def _least_by(points: Points, *keys: np.ndarray) -> Points:
    """The point of least cost for each value of the keys, in their order."""
    order = points.gc.argsort()
    return points.take(order[np.unique(np.column_stack(keys)[order], True, axis=0)[1]])
