"""The figure of gradient tuning."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ...engine.display.names import axis_label
from ...engine.figures.panels import Line, Panel, Table, rows
from ...engine.sequential.figures import cost_label

if TYPE_CHECKING:
    from ..thresholds.optimum import Optimum

_PARAMETER = "detector."


def convergence(optimum: "Optimum") -> dict[str, Panel]:
    """The `courses` of an optimum, which has none unless it was found by gradients."""
    if not (steps := [step.row() for step in optimum.history]):
        return {}
    table = {name: np.array([step[name] for step in steps]) for name in steps[0]}
    objective, label = "gp", cost_label(optimum.curve.measure)
    if optimum.constraint is not None:
        objective, label = "conditional_delay", axis_label("conditional_delay")
    return courses(table, optimum.curve.detector, rows(optimum.to_table(), 0), objective, label)


def courses(
    steps: Table, name: str, ended: Mapping[str, Any], objective: str, label: str
) -> dict[str, Panel]:
    """The objective, the threshold and each tuned field against the step.

    The column `objective` of `ended` is unsmoothed and from fresh samples. It has this `label`.
    """
    step, last = steps["step"], steps["step"].max() + 1

    def panel(label: str, lines: list[Line]) -> Panel:
        reach = (-0.02 * last, 1.02 * last)
        label = label.replace(" (", "\n(")
        return Panel("Step", label, lines, y_scale="auto", x_range=reach, is_wide=True)

    smoothed = Line(
        name, step, steps["smoothed_gp"], steps["smoothed_gp_se"], best=(last, ended[objective])
    )
    threshold = Line(name, step, steps["threshold"], best=(last, ended["threshold"]))
    fields: dict[str, list[Line]] = {}
    for column, values in steps.items():
        if column.startswith(_PARAMETER) and np.isfinite(values).any():
            field, bracket, index = column.removeprefix(_PARAMETER).partition("[")
            line = Line(name, step, values, detail=field + bracket + index if bracket else "")
            fields.setdefault(field, []).append(line)
    return {
        "convergence": panel(label, [smoothed]),
        "threshold": panel(axis_label("threshold"), [threshold]),
    } | {
        field: panel(axis_label(_PARAMETER + field).removeprefix(_PARAMETER), lines)
        for field, lines in fields.items()
    }
