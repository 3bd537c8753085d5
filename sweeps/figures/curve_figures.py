"""Figures of delay curves."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...optim.thresholds.optimum import Optimum
from ..runs.outcome import cost_label
from .style import BAND, add_legend, draw_ascending, draw_series, line_style, panels

_SCALE_LABELS = {
    "log": "Threshold on the log statistic",
    "linear": "Threshold on the linear statistic",
}


def delay_against_false_alarms(optima: dict[str, Optimum], title: str) -> Figure:
    """DD against DFA, with each detector's best threshold marked."""
    figure, (axes,) = panels(1, title)
    for position, (label, optimum) in enumerate(optima.items()):
        curve, style = optimum.curve, line_style(position, label)
        order = curve.thresholds.argsort()
        dfa, dfa_reach, dd = curve.dfa[order], BAND * curve.dfa_se[order], curve.dd[order]
        draw_series(axes, dfa, dd, curve.dd_se[order], style)
        axes.fill_betweenx(
            dd,
            np.maximum(dfa - dfa_reach, 0),
            dfa + dfa_reach,
            color=style["color"],
            alpha=0.25,
            linewidth=0,
        )
        mark(axes, curve.dfa[optimum.index], curve.dd[optimum.index], style["color"])
    axes.set_xlabel("False-alarm duration DFA (samples)")
    axes.set_ylabel("Detection delay DD (samples)")
    axes.set_ylim(bottom=0)
    durations = np.concatenate([optimum.curve.dfa for optimum in optima.values()])
    if durations.min() > 0:
        axes.set_xscale("log")
        axes.set_xlim(max(durations.min(), durations.max() / 1e6) / 1.5, durations.max() * 1.5)
    add_legend(axes)
    return figure


def penalty_against_threshold(
    optima: dict[str, Optimum], title: str, floor: float | None
) -> Figure:
    """GP against the threshold, in one panel per scale, above the least of any rule."""
    scales = [
        scale for scale in _SCALE_LABELS if any(o.detector.scale == scale for o in optima.values())
    ]
    figure, row = panels(len(scales), title, sharey=True)
    for position, (label, optimum) in enumerate(optima.items()):
        curve, style = optimum.curve, line_style(position, label)
        axes = row[scales.index(optimum.detector.scale)]
        draw_ascending(axes, curve.thresholds, curve.gp, curve.gp_se, style)
        mark(axes, optimum.threshold, optimum.gp, style["color"])
    for axes, scale in zip(row, scales, strict=True):
        if floor is not None:
            axes.axhline(floor, color="0.4", linewidth=0.6, label="Least of any rule", zorder=1)
        axes.set_xscale("log" if scale == "linear" else "linear")
        axes.set_xlabel(_SCALE_LABELS[scale])
        add_legend(axes)
    row[0].set_ylabel(cost_label(optima))
    return figure


def mark(axes: Axes, x: float, y: float, colour: str) -> None:
    axes.plot(
        x,
        y,
        "o",
        markersize=4,
        color=colour,
        markeredgecolor="white",
        markeredgewidth=0.5,
        zorder=3,
    )
