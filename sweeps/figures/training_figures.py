"""The figure of gradient tuning."""

from collections import Counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...optim.thresholds.optimum import Optimum
from .curve_figures import mark
from .style import add_legend, draw_series, line_style, panels, plain

_MOST_PARAMETER_PANELS = 4
_WIDE_RANGE = 10

Courses = dict[str, dict[str, tuple[int, list[float]]]]
"""For each field's numbers, the position of their detector and their values at every step."""


def convergence(optima: dict[str, Optimum], title: str) -> Figure:
    """The course of the penalty, the threshold and each tuned field, and where they ended."""
    fields = _courses(optima)
    figure, (top, middle, *others) = panels(2 + len(fields), title, stacked=True, sharex=True)
    is_constrained = any(each.constraint for each in optima.values())
    for position, (label, optimum) in enumerate(optima.items()):
        if not optimum.history:
            continue
        style = line_style(position, label)
        step, threshold, _, value, error, _ = zip(*optimum.history, strict=True)
        draw_series(top, step, value, error, style)
        end = optimum.curve.conditional_delay[optimum.index] if is_constrained else optimum.gp
        mark(top, len(step), end, style["color"])
        middle.plot(step, threshold, **style)
        mark(middle, len(step), optimum.threshold, style["color"])
    top.set_ylabel("Smoothed delay\n(samples)" if is_constrained else "Smoothed GP (bits)")
    middle.set_ylabel("Threshold")
    add_legend(top, outside=True)
    for axes, (field, numbers) in zip(others, fields.items(), strict=True):
        drawn: Counter[int] = Counter()
        for label, (position, values) in numbers.items():
            style = line_style(position + drawn[position], label)
            if len(optima) > 1:
                # Colours then stand for detectors, and dashes for the numbers of each.
                style["color"] = line_style(position, label)["color"]
            axes.plot(values, **style)
            drawn[position] += 1
        axes.set_ylabel(plain(field).replace(" (", "\n("))
        if len(numbers) > 1:
            axes.legend(fontsize=6, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    for axes in (middle, *others):
        _use_logarithms_if_wide(axes)
    bottom = [middle, *others][-1]
    bottom.set_xlabel("Step (dot: unsmoothed, on fresh samples)")
    bottom.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _courses(optima: dict[str, Optimum]) -> Courses:
    fields: Courses = {}
    for position, (label, optimum) in enumerate(optima.items()):
        for name in optimum.parameters:
            series = f"{label} {name}" if len(optima) > 1 else name
            values = [step.parameters[name] for step in optimum.history]
            fields.setdefault(name.partition("[")[0], {})[series] = position, values
    if len(fields) > _MOST_PARAMETER_PANELS:
        return {"Parameters": {name: x for each in fields.values() for name, x in each.items()}}
    return fields


def _use_logarithms_if_wide(axes: Axes) -> None:
    values = np.concatenate([np.asarray(line.get_ydata(), float) for line in axes.lines])
    if 0 < _WIDE_RANGE * values.min() < values.max():
        axes.set_yscale("log")
