"""Figures of the SNR or the number of samples that a pair of Pd and Pfa needs."""

import numpy as np
import scipy
from matplotlib.figure import Figure

from ...engine.blocks.requirement import Requirement
from .style import BAND, add_legend, draw_ascending, line_style, panels, title_of

_MOST_SEARCHES = 6
_THIN = {"linewidth": 0.7, "linestyle": ":"}


def requirement_figures(results: dict[str, Requirement], title: str) -> dict[str, Figure]:
    """The searches themselves if they are few, and the answers against the SNR or Pfa."""
    figures, first = {}, next(iter(results.values()))
    varying = [
        name
        for name in ("snr_db", "pfa", "pd")
        if name != first.solved and np.ptp(getattr(first, name))
    ]
    targets = [f"{x.title()} = {getattr(first, x)[0]:g}" for x in ("pd", "pfa") if x not in varying]
    title = ", ".join(filter(None, [*targets, title]))
    title += "; 95% intervals" if any(each.realizations for each in results.values()) else ""
    if varying:
        figures[f"required_{first.solved}"] = _answers(results, title, varying)
    if not varying or sum(len(each.pd) for each in results.values()) <= _MOST_SEARCHES:
        figures["search"] = _searches(results, title, varying)
    return figures


def _label(name: str, of: Requirement, point: int, varying: list[str]) -> str:
    forms = {"snr_db": "{:g} dB", "pfa": "Pfa {:g}", "pd": "Pd {:g}"}
    return ", ".join([title_of(name), *(forms[x].format(getattr(of, x)[point]) for x in varying)])


def _searches(results: dict[str, Requirement], title: str, varying: list[str]) -> Figure:
    first = next(iter(results.values()))
    figure, (axes,) = panels(1, title)
    points = [(name, each, n) for name, each in results.items() for n in range(len(each.pd))]
    for position, (name, each, n) in enumerate(points):
        label = _label(name, each, n, varying) + (", SNR wall" if np.isinf(each.samples[n]) else "")
        style, (x, pd, pd_se) = line_style(position, label), each.trials[n]
        axes.errorbar(x, pd, BAND * pd_se, fmt="o", ms=2, color=style["color"], linewidth=0.8)
        axes.plot(*_smooth(x, pd, each.solved == "samples"), **style)
        axes.axhline(each.pd[n], color="0.4", **_THIN)
        value, error = (getattr(each, x)[n] for x in (each.solved, f"{each.solved}_se"))
        if np.isfinite([value, error]).all():
            axes.axvline(value, color=style["color"], **_THIN)
            axes.errorbar(value, each.pd[n], xerr=BAND * error, fmt="D", ms=4, color=style["color"])
    axes.set(xlabel="SNR (dB)", ylabel="Detection probability Pd")
    if first.solved == "samples":
        axes.set(xlabel="Block length (samples)", xscale="log")
    add_legend(axes)
    return figure


def _smooth(x: np.ndarray, pd: np.ndarray, is_log: bool) -> tuple[np.ndarray, np.ndarray]:
    """A search leaves few points, unevenly spaced. This curve rises and falls only as they do."""
    if len(x) < 2:
        return x, pd
    places = np.log(x) if is_log else x
    fine = np.linspace(places[0], places[-1], 200)
    return np.exp(fine) if is_log else fine, scipy.interpolate.pchip_interpolate(places, pd, fine)


def _answers(results: dict[str, Requirement], title: str, varying: list[str]) -> Figure:
    figure, (axes,) = panels(1, title)
    (along, *others), solved, position = varying, next(iter(results.values())).solved, 0
    for name, each in results.items():
        keys = np.array([0 * each.pd, *(getattr(each, x) for x in others)]).T
        x, y, y_se = (getattr(each, x) for x in (along, solved, f"{solved}_se"))
        for key in np.unique(keys, axis=0):
            is_own = (keys == key).all(1)
            style = line_style(position, _label(name, each, is_own.argmax(), others))
            shown, position = is_own & np.isfinite(y), position + 1
            draw_ascending(axes, x[shown], y[shown], y_se[shown], style)
            if along == "snr_db" and np.isfinite(walls := each.wall_db[is_own]).any():
                wall = np.nanmax(walls)
                axes.axvline(wall, color=style["color"], label=f"SNR wall, {wall:.1f} dB", **_THIN)
    labels = {"snr_db": "SNR (dB)", "pfa": "False-alarm probability Pfa", "pd": "Target Pd"}
    axes.set(xlabel=labels[along], ylabel="Required SNR (dB)")
    if along == "pfa":
        axes.set_xscale("log")
    if along == "snr_db":
        snrs = [x for each in results.values() for x in (*each.snr_db, *each.wall_db)]
        axes.set_xlim(np.nanmin(snrs) - 0.5, np.nanmax(snrs) + 0.5)
    if solved == "samples":
        axes.set_ylabel("Required length (samples)")
        if any(np.isfinite(each.samples).any() for each in results.values()):
            axes.set_yscale("log")
    add_legend(axes)
    if along == "snr_db" and (legend := axes.get_legend()):
        # The answers fall with the SNR, and a wall stands to their left.
        legend.set_loc("upper right")
    return figure
