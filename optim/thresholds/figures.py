"""Figures of operating curves, of a threshold's target, of unknown SNR and of a misjudged p."""

from ...detectors.support import checks
from ...engine.display.names import axis_label
from ...engine.figures.panels import (
    Line,
    Panel,
    Table,
    against,
    estimates,
    overlay,
    split,
)
from ...engine.figures.titles import title_of


def operating(table: Table, kind: str, deadline: int | None) -> Panel:
    """A column against the mean time to false alarm, with a line for each detector."""
    checks.choice("kind", kind, [x for x in ("threshold", *estimates(table)) if x != "mtfa"])
    lines = [
        Line(name, part["mtfa"], part[kind], part.get(f"{kind}_se"), part["mtfa_se"])
        for name, part in split(table, "detector").items()
    ]
    panel = Panel(axis_label("mtfa"), axis_label(kind), lines, x_scale="log", shares_y=True)
    if kind == "pd":
        return panel.replace(
            y_label=f"Chance of detection by {deadline} samples", y_range=(0, 1.02)
        )
    return panel.replace(y_scale="auto", y_range=(None if kind == "threshold" else 0, None))


def target(table: Table) -> Panel:
    """One point, which more results on the same axes make into a curve."""
    line = Line("", table["threshold"], table["target"], table["target_se"], table["threshold_se"])
    label = axis_label(str(table["measure"][0]))
    return Panel(axis_label("threshold"), label, [line], x_scale="auto", y_scale="log")


def points(table: Table, x: str, kind: str, name: str = "") -> Panel:
    """A column of a study against its SNR or p, with a line for each rule if it has any."""
    checks.choice("kind", kind, ["threshold", *estimates(table)])
    rules = split(table, "rule") if "rule" in table else {"": table}
    panel = overlay(against(part, x, kind, name, title_of(rule)) for rule, part in rules.items())
    return panel.replace(
        x_label="True SNR (dB)" if "rule" in table else panel.x_label,
        x_scale="log" if x == "assumed_p" else "linear",
        y_scale="auto" if kind == "threshold" else "linear",
    )
