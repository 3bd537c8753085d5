"""Figures of delay curves, of Wald's test and of estimates of the SNR."""

import numpy as np

from ...detectors.support import checks
from ..display.names import axis_label, measure_headings
from ..figures.panels import Guide, Line, Panel, Table, against, estimates, rows

_DECADES_OF_DFA, _LEAST_ERRORS = 6, 3


def curve(
    table: Table, kind: str, name: str, measure: str | None = None, best: int | None = None
) -> Panel:
    """A column against the threshold, or DD against DFA. The row `best` is marked."""
    if checks.choice("kind", kind, [*estimates(table), "dd_against_dfa"]) == "dd_against_dfa":
        return _delay_against_false_alarms(table, name, best)
    panel = against(table, "threshold", kind, name, x_scale="auto", shows_minimum=kind == "gp")
    if best is not None:
        panel = panel.with_lines(best=(table["threshold"][best], table[kind][best]))
    if kind in ("dfa", "pfa"):
        return panel.replace(y_scale="log")
    return panel.replace(y_label=cost_label(measure)) if kind == "gp" else panel


def cost_label(measure: str | None) -> str:
    return measure_headings(measure).get("gp", axis_label("gp"))


def above(panel: Panel, floor: float | None) -> Panel:
    """With the least penalty of any rule, if that is known."""
    return (
        panel if floor is None else panel.replace(guides=[Guide("y", floor, "Least of any rule")])
    )


def _delay_against_false_alarms(table: Table, name: str, best: int | None) -> Panel:
    """A DFA that is within a few errors of 0 has no place on a log axis, so it is left out."""
    dfa, order = table["dfa"], table["threshold"].argsort()
    is_shown = (dfa > _LEAST_ERRORS * table["dfa_se"]) & (dfa > dfa.max() / 10**_DECADES_OF_DFA)
    is_log = is_shown.sum() > 1 and (best is None or is_shown[best])
    shown = rows(table, order[is_shown[order]] if is_log else order)
    marked = None if best is None else (dfa[best], table["dd"][best])
    line = Line(name, shown["dfa"], shown["dd"], shown["dd_se"], shown["dfa_se"], best=marked)
    panel = Panel(axis_label("dfa"), axis_label("dd"), [line], x_range=(0, None), y_range=(0, None))
    return panel.replace(x_scale="log") if is_log else panel


def ranking(table: Table, kind: str, ranked_by: str, measure: str | None = None) -> Panel:
    """A point for each detector. Their differences are in "excess" or "behind"."""
    panel = against(table, "detector", checks.choice("kind", kind, estimates(table)), "").replace(
        x_label=""
    )
    is_gap = kind in ("excess", "behind")
    column = ranked_by if is_gap else kind
    label = cost_label(measure) if column == "gp" else axis_label(column)
    return panel.replace(y_label=f"{label},\nbehind the best" if is_gap else label)


def sprt(table: Table, kind: str) -> Panel:
    is_count = checks.choice("kind", kind, ("samples", "errors")) == "samples"
    columns = ("samples_h0", "samples_h1") if is_count else ("pfa", "pmd")
    y, error = (np.array([table[x + end][0] for x in columns]) for end in ("", "_se"))
    line = Line("", np.array(["Noise alone", "Signal"]), y, error)
    label = "Mean time to a decision (samples)" if is_count else "Error probability"
    return Panel("", label, [line], y_scale="auto", y_range=(0, None))


def snr_error(table: Table, name: str) -> Panel:
    panel = against(table, "time", "mse", name, y_scale="log")
    return panel.replace(x_label="Sample", y_label="Mean squared error of the linear SNR")
