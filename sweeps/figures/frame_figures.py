"""Figures of the frame scheme."""

import numpy as np
from matplotlib.figure import Figure

from ...engine.frames.costs import FramePoints
from ...engine.frames.timeline import Timeline
from ...optim.frames.joint import JointOptimum
from ...optim.frames.sensing_times import SensingTimes
from ..runs.outcome import GC_LABEL
from .style import COLOURS, add_legend, draw_series, line_style, panels, title_of

_SENSING_LABEL = "Sensing time Tse (samples)"
_SENDING_LABEL = "Transmission time Ttr (samples)"
_LONGEST_TIMELINE = 5000
_MOST_SNR_LINES = 5


def surface(points: FramePoints, best: JointOptimum, label: str, title: str) -> Figure:
    """The least GC at each timing: a map, or a line if only one time is free."""
    figure, (axes,) = panels(1, f"{title_of(label)} at each timing's best threshold\n{title}")
    points = _least_by(points, points.t_se, points.t_tr)
    (sensing, row), (sending, column) = (
        np.unique(times, return_inverse=True) for times in (points.t_se, points.t_tr)
    )
    star = {"marker": "*", "markersize": 9, "color": COLOURS[1], "markeredgecolor": "white"}
    if len(points.gc) == max(len(sensing), len(sending)):
        by_sensing = len(sensing) >= len(sending)
        x = points.t_se if by_sensing else points.t_tr
        draw_series(axes, x, points.gc, points.gc_se, line_style(0, label))
        axes.plot(best.t_se if by_sensing else best.t_tr, best.gc, **star)
        axes.set(xlabel=_SENSING_LABEL if by_sensing else _SENDING_LABEL, ylabel=GC_LABEL)
        return figure
    costs = np.full((len(sensing), len(sending)), np.nan)
    costs[row, column] = points.gc
    mesh = axes.pcolormesh(sending, sensing, costs, vmax=np.nanquantile(costs, 0.8), cmap="cividis")
    bar = figure.colorbar(mesh, extend="max")
    bar.set_label(GC_LABEL, fontsize=8)
    bar.ax.tick_params(labelsize=7)
    axes.plot(best.t_tr, best.t_se, **star)
    axes.set(xlabel=_SENDING_LABEL, ylabel=_SENSING_LABEL)
    return figure


def least_by_threshold(surfaces: dict[str, FramePoints], title: str) -> Figure:
    figure, (axes,) = panels(1, f"Each threshold at its best timing\n{title}; 95% bands")
    for position, (label, points) in enumerate(surfaces.items()):
        least = _least_by(points, points.threshold)
        draw_series(axes, least.threshold, least.gc, least.gc_se, line_style(position, label))
    levels = np.concatenate([points.threshold for points in surfaces.values()])
    is_wide = 0 < 50 * levels.min() < levels.max()
    axes.set(xlabel="Threshold", ylabel=GC_LABEL, xscale="log" if is_wide else "linear")
    add_legend(axes)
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


def _least_by(points: FramePoints, *keys: np.ndarray) -> FramePoints:
    """The point of least cost for each value of the keys, in their order."""
    order = points.gc.argsort()
    return points.take(order[np.unique(np.column_stack(keys)[order], True, axis=0)[1]])
