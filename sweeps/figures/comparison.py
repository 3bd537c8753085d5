"""The figures that compare several jobs."""

import dataclasses
import itertools
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from ...engine.blocks.figures import first_point_label
from ...engine.display.names import axis_label, quantity
from ...engine.figures.panels import Line, Panel, by_units
from ...engine.figures.titles import title_of
from ..runs.grids import is_number, task_of
from ..runs.loading import Job
from .catalogue import sheets_of
from .stored import Sheet, Stored

_MOST_CURVES = 10
_MOST_LONE_POINTS = 6
_SPAN_FOR_LOG_AXIS = 200
_CONDITION = ",\nat "
"""What follows it in a headline's label says where the figure of merit was taken."""


class _Point(NamedTuple):
    job: Job
    name: str
    value: float | None
    error: float | None


def comparison(jobs: Sequence[Job]) -> Sheet:
    """The curves of a few ROC jobs, or else each job's figure of merit against a swept key."""
    return _roc_curves(jobs) or Sheet(_merits(_with_short_paths(jobs)), _shared_title(jobs))


def together(jobs: Sequence[Job], sheets: Sequence[Sheet]) -> Sheet:
    """One figure of each job, overlaid. Their lines are named for what was swept."""
    alike: dict[tuple[str, str, str], list[Panel]] = {}
    for job, sheet in zip(_with_short_paths(jobs), sheets, strict=True):
        setting = _setting(job, [key for key in job.swept if key != "detector"])
        for panel in sheet.panels:
            if panel.paint is not None:
                heading = ", ".join(filter(None, [panel.heading, _setting(job, list(job.swept))]))
                panel = panel.replace(heading=heading)
            lines = [
                dataclasses.replace(x, detail=", ".join(filter(None, [x.detail, setting])))
                for x in (panel.lines if panel.paint is None else ())
            ]
            key = panel.x_label, panel.y_label, panel.heading
            alike.setdefault(key, []).append(panel.replace(lines=lines or panel.lines))
    panels = [panel for group in alike.values() for panel in by_units(group)]
    # A floor or a true value belongs to one job, and a grey line would not say which.
    if len({tuple(panel.guides) for group in alike.values() for panel in group} - {()}) > 1:
        panels = [panel.replace(guides=()) for panel in panels]
    if len({panel.rate for group in alike.values() for panel in group}) > 1:
        panels = [panel.replace(rate=None) for panel in panels]
    return Sheet(panels, _shared_title(jobs))


def _roc_curves(jobs: Sequence[Job]) -> Sheet | None:
    if len(jobs) > _MOST_CURVES or not all(map(_is_roc, jobs)):
        return None
    sheets = [next(iter(sheets_of(Stored(job)).values())) for job in jobs]
    found = together(jobs, [sheet for sheet in sheets if sheet])
    lines = [line for panel in found.panels for line in panel.lines]
    return found if len(lines) <= _MOST_CURVES and all(len(x.x) > 2 for x in lines) else None


def _is_roc(job: Job) -> bool:
    return task_of(job) == "roc" and job.summary["config"].get("solve") is None


def _merits(jobs: Sequence[Job]) -> list[Panel]:
    """Jobs whose tasks measure different things get a panel each."""
    points: dict[str, list[_Point]] = {}
    conditions: dict[str, set[str]] = {}
    for job in jobs:
        headline = job.summary["headline"]
        label = first_point_label(Stored(job).table()) if _is_roc(job) else headline["label"]
        measured = label.partition(_CONDITION)[0]
        conditions.setdefault(measured, set()).add(label)
        for name, (value, error) in headline["values"].items():
            name = job.swept.get("detector", name) if len(headline["values"]) == 1 else name
            points.setdefault(measured, []).append(_Point(job, str(name), value, error))
    return [
        panel.replace(y_label=min(conditions[label]) if len(conditions[label]) == 1 else label)
        for label, own in points.items()
        for panel in _against_keys(own)
    ]


def _against_keys(points: list[_Point]) -> list[Panel]:
    values = {key: [each.job.swept[key] for each in points] for key in points[0].job.swept}
    numeric = [key for key in values if key != "seed" and all(map(is_number, values[key]))]

    def merit(key: str) -> tuple[bool, bool, bool, int]:
        # The jobs that would have made a key vary may have failed.
        count = len(set(values[key]))
        return count > 1, key in numeric, key != "detector", count

    x_key = max(values, key=merit, default="detector")
    rest = [key for key in values if key not in (x_key, "detector") and merit(key)[0]]
    series = {(each.name, _setting(each.job, rest)) for each in points}
    if numeric and len(series) == len(points) > _MOST_LONE_POINTS:
        # The jobs of a search differ in every key at once, so no line joins any two.
        return [_panel(points, key, []).with_lines(form="points") for key in numeric]
    return [_panel(points, x_key, rest)]


def _panel(points: list[_Point], x_key: str, rest: list[str]) -> Panel:
    places = [each.name if x_key == "detector" else each.job.swept[x_key] for each in points]
    is_numeric = x_key != "seed" and all(map(is_number, places))
    x = np.array(places if is_numeric else [_text(x_key, place) for place in places])
    y, error = np.array([(each.value, each.error) for each in points], float).T
    series: dict[tuple[str, str], list[int]] = {}
    for n in x.argsort(kind="stable") if is_numeric else range(len(x)):
        name = "" if x_key == "detector" else points[n].name
        series.setdefault((name, _setting(points[n].job, rest)), []).append(n)
    lines = [
        Line(name, x[own], y[own], error[own], detail=detail)
        for (name, detail), own in sorted(series.items(), key=lambda each: min(each[1]))
    ]
    label = "" if x_key == "detector" else axis_label(x_key)
    scale = (
        "auto" if np.nanmax([*y, 0]) > _SPAN_FOR_LOG_AXIS * np.nanmin([*y, np.inf]) else "linear"
    )
    return Panel(label, "", lines, x_scale="auto", y_scale=scale)


def _setting(job: Job, keys: Sequence[str]) -> str:
    """Such as "SNR = -5 dB, p = 0.01"."""
    phrases = []
    for key in keys:
        named, value = quantity(key), job.swept[key]
        unit = f" {named.unit}" if named.unit and is_number(value) else ""
        phrases.append(f"{named.short or named.name} = {_text(key, value)}{unit}")
    return ", ".join(phrases)


def _text(key: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.8g}"
    text = "null" if value is None else str(value)
    return text if key.endswith("path") else title_of(text)


def _with_short_paths(jobs: Sequence[Job]) -> list[Job]:
    """Each swept path without the folders that it does not need to differ from the others."""
    paths = {
        x for job in jobs for key, x in job.swept.items() if key.endswith("path") and x is not None
    }
    parts = {path: PurePath(str(path)).parts for path in paths}
    distinct = set(parts.values())
    kept = next(n for n in itertools.count(1) if len({x[-n:] for x in distinct}) == len(distinct))
    short = {path: PurePath(*each[-kept:]).as_posix() for path, each in parts.items()}
    return [
        dataclasses.replace(job, swept={key: short.get(x, x) for key, x in job.swept.items()})
        for job in jobs
    ]


def _shared_title(jobs: Sequence[Job]) -> str:
    # What follows a semicolon explains one job's own figure.
    titles = (re.sub("; .*", "", Stored(job).title) for job in jobs)
    first, *others = (re.split(", |\n", title) for title in titles)
    return ", ".join(phrase for phrase in first if all(phrase in each for each in others))
