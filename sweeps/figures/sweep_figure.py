"""The figure that compares a sweep's jobs."""

import numbers
from typing import Any

from matplotlib.figure import Figure

from ..runs.loading import Results
from .style import add_legend, draw_series, line_style, panels, plain, title_of

_MOST_LEGEND_ENTRIES = 12
_SPAN_FOR_LOG_AXIS = 50


def comparison(results: Results) -> Figure:
    """Each job's headline figure against one swept key, with a series for each value of the rest.

    Jobs whose tasks measure different things get a panel each.
    """
    values = {key: [job.swept[key] for job in results.jobs] for key in results.jobs[0].swept}

    def merit(key: str) -> tuple[bool, bool, int]:
        return _all_numbers(values[key]) and key != "seed", key != "detector", len(set(values[key]))

    x_key = max(values, key=merit, default="job")
    is_numeric = _all_numbers(values.get(x_key, [None]))
    groups: dict[str, dict[str, list[tuple[Any, float, float]]]] = {}
    for job in results.jobs:
        headline, x = job.summary["headline"], job.swept.get(x_key, "")
        rest = [f"{key} = {x}" for key, x in job.swept.items() if key not in (x_key, "detector")]
        for label, (value, error) in headline["values"].items():
            label = job.swept.get("detector", label) if len(headline["values"]) == 1 else label
            series = groups.setdefault(headline["label"], {})
            name = ", ".join([title_of(str(label)), *rest])
            series.setdefault(name, []).append((x if is_numeric else plain(str(x)), value, error))

    figure, row = panels(len(groups), "95% intervals")
    for axes, (y_label, series) in zip(row, groups.items(), strict=True):
        for position, (name, points) in enumerate(series.items()):
            x, y, error = zip(
                *(sorted(points, key=lambda point: point[0]) if is_numeric else points), strict=True
            )
            style = line_style(position, name) | ({} if is_numeric else {"linestyle": ""})
            draw_series(axes, x, y, error, style)
        if is_numeric and 0 < _SPAN_FOR_LOG_AXIS * min(values[x_key]) <= max(values[x_key]):
            axes.set_xscale("log")
        axes.set(xlabel=plain(x_key), ylabel=y_label)
        if len(series) <= _MOST_LEGEND_ENTRIES:
            add_legend(axes)
    return figure


def _all_numbers(values: list[Any]) -> bool:
    return all(isinstance(value, numbers.Real) and not isinstance(value, bool) for value in values)
