"""Figures of block detectors. Lines are theory wherever simulated points have one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...engine.blocks.roc import Roc
from .style import BAND, add_legend, draw_ascending, line_style, panels, title_of

_PFA_LABEL, _PD_LABEL = "False-alarm probability Pfa", "Detection probability Pd"
_SYMBOLS = {"pfa": "Pfa", "pd": "Pd", "threshold": "threshold"}
_MOST_LINES = 4
_LEAST_SHOWN = 1e-12


class _Series(NamedTuple):
    label: str
    x: np.ndarray
    y: np.ndarray
    y_se: np.ndarray
    theory: np.ndarray


def roc_figures(results: dict[str, Roc], title: str) -> dict[str, Figure]:
    """Against Pfa for many rates or one SNR, and against the SNR if there are several."""
    figures, title = {}, f"{title}; 95% intervals"
    has_snrs = any(len(roc.pd) > 1 for roc in results.values())
    if not has_snrs or any(roc.pd.shape[1] > _MOST_LINES for roc in results.values()):
        curves = list(_series(results, "pd", along_snr=False))
        missed = [x._replace(y=1 - x.y, theory=1 - x.theory) for x in curves]
        is_wide = _is_wide([x.x for x in curves])
        figures["roc"] = _figure(
            curves, title, _PFA_LABEL, _PD_LABEL, "log" if is_wide else "linear"
        )
        figures["complementary_roc"] = _figure(
            missed, title, _PFA_LABEL, "Miss probability 1 - Pd", "log", "log"
        )
    if has_snrs:
        labels = {"pd": _PD_LABEL, "pe": "Error probability", "pfa": _PFA_LABEL}
        for name, label in labels.items():
            if any(x.given != name for x in results.values()):
                series = list(_series(results, name, True))
                scale = "log" if name == "pfa" and _is_wide([x.y for x in series]) else "linear"
                figures[f"{name}_against_snr"] = _figure(
                    series, title, "SNR (dB)", label, y_scale=scale
                )
    return figures


def _is_wide(rates: list[np.ndarray]) -> bool:
    return min(each.min() for each in rates) < 1e-3


def _series(results: dict[str, Roc], name: str, along_snr: bool) -> Iterator[_Series]:
    for label, roc in results.items():
        given, symbol = getattr(roc, roc.given)[0], _SYMBOLS[roc.given]
        x = roc.snr_db[:, None] if along_snr else roc.pfa
        theory = roc.pd_theory if name == "pd" else np.nan
        values = getattr(roc, name), getattr(roc, f"{name}_se")
        tables = np.array(np.broadcast_arrays(x, *values, theory))
        tables = tables.swapaxes(1, 2) if along_snr else tables
        count = tables.shape[1]
        for line in np.unique(np.linspace(0, count - 1, _MOST_LINES).round().astype(int)):
            which = f"{symbol} {given[line]:g}" if along_snr else f"{roc.snr_db[line]:g} dB"
            is_named = count > 1 or (along_snr and roc.given != "threshold")
            yield _Series(f"{title_of(label)}, {which}" if is_named else label, *tables[:, line])


def _figure(
    series: list[_Series],
    title: str,
    x_label: str,
    y_label: str,
    x_scale: str = "linear",
    y_scale: str = "linear",
) -> Figure:
    figure, (axes,) = panels(1, title)
    for position, each in enumerate(series):
        _draw(axes, each, line_style(position, each.label))
    axes.set(xlabel=x_label, ylabel=y_label)
    if x_scale == "log" and any((each.x > 0).any() for each in series):
        axes.set_xscale("log")
    shown = np.concatenate([each.y[each.y > _LEAST_SHOWN] for each in series])
    if y_scale == "log" and len(shown):
        axes.set(yscale="log", ylim=(shown.min() / 2, 1.2))
    add_legend(axes)
    return figure


def _draw(axes: Axes, series: _Series, style: dict) -> None:
    if np.isnan(series.theory).any() or not series.y_se.any():
        draw_ascending(axes, series.x, series.y, series.y_se, style)
        return
    order = series.x.argsort()
    axes.plot(series.x[order], series.theory[order], **style)
    axes.errorbar(
        series.x,
        series.y,
        BAND * series.y_se,
        fmt="o",
        markersize=2.5,
        capsize=2,
        color=style["color"],
        linewidth=0.8,
    )
