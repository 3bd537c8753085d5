"""Figures of delay against the mean time to false alarm."""

import numpy as np
from matplotlib.figure import Figure

from ...optim.thresholds.operating import OperatingCurves
from .style import BAND, add_legend, line_style, panels

_ARL_LABEL = "Mean time to false alarm, ARL (samples)"
_MEANS = {
    "steady_state": "Steady-state delay (samples)",
    "worst_case": "Worst-case delay (samples)",
}


def operating_figures(curves: OperatingCurves, title: str) -> dict[str, Figure]:
    """Those of the mean delays, of the quantiles and of Pd that have any point to show."""
    quantiles = {
        name: f"Delay, {name.removeprefix('delay_').replace('_', '.')}% quantile (samples)"
        for name in curves.quantiles
        if not name.endswith("_se")
    }
    chance = {"pd": f"Chance of detection by {curves.deadline} samples"} if curves.deadline else {}
    figures = {}
    for stem, labels in {"delay": _MEANS, "quantiles": quantiles, "pd": chance}.items():
        if shown := {k: x for k, x in labels.items() if np.isfinite(getattr(curves, k)).any()}:
            figures[f"{stem}_against_mtfa"] = _against_mtfa(curves, shown, title)
    return figures


def _against_mtfa(curves: OperatingCurves, labels: dict[str, str], title: str) -> Figure:
    figure, row = panels(len(labels), title, sharey=True)
    for axes, (name, label) in zip(row, labels.items(), strict=True):
        values, errors = getattr(curves, name), np.nan_to_num(getattr(curves, f"{name}_se"))
        for place, detector in enumerate(curves.detectors.tolist()):
            bars = BAND * errors[place], BAND * curves.mtfa_se[place]
            style = line_style(place, detector) | {"marker": "o", "markersize": 2.5}
            axes.errorbar(curves.mtfa[place], values[place], *bars, elinewidth=0.7, **style)
        axes.set(xscale="log", xlabel=_ARL_LABEL, ylabel=label)
    drawn = np.array([getattr(curves, name) for name in labels])
    if "pd" not in labels and np.nanmax(drawn) > 50 * np.nanmin(drawn):
        row[0].set_yscale("log")
    else:
        row[0].set_ylim(0, 1.02 if "pd" in labels else None)
    add_legend(row[0])
    return figure
