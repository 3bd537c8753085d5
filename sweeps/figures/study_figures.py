"""Figures of false-alarm times, of unknown SNR and of a misjudged p."""

import numpy as np
from matplotlib.figure import Figure

from ...engine import FalseAlarmTimes, SnrError
from ...optim import MisjudgedP, UnknownSnr
from ...optim.thresholds.studies import RULES
from ..runs.outcome import GP_LABEL, MTFA_LABEL
from .style import add_legend, draw_ascending, draw_series, line_style, panels, plain, title_of


def false_alarm_times(results: dict[str, FalseAlarmTimes], is_linear: bool) -> Figure:
    figure, (axes,) = panels(1, "Noise alone; 95% intervals")
    for position, (label, times) in enumerate(results.items()):
        draw_ascending(
            axes, times.thresholds, times.mtfa, times.mtfa_se, line_style(position, label)
        )
    axes.set(
        xlabel="Threshold", ylabel=MTFA_LABEL, xscale="log" if is_linear else "linear", yscale="log"
    )
    add_legend(axes)
    return figure


def penalty_against_snr(results: dict[str, UnknownSnr], title: str) -> Figure:
    """A panel per detector, with a line per rule for the threshold."""
    figure, row = panels(len(results), title, sharey=True)
    for axes, (label, result) in zip(row, results.items(), strict=True):
        for position, (rule, gp, error) in enumerate(
            zip(result.rules, result.gp, result.gp_se, strict=True)
        ):
            draw_ascending(axes, result.snr_db, gp, error, line_style(position, rule))
        axes.set_xlabel("True SNR (dB)")
        axes.set_title(plain(title_of(label)), fontsize=8)
    row[0].set_ylabel(GP_LABEL)
    row[0].set_ylim(bottom=0)
    add_legend(row[-1])
    return figure


def estimate_errors(errors: dict[tuple[float, str], SnrError], title: str) -> Figure:
    """A panel per true SNR, with a line per estimate."""
    snrs = list(dict.fromkeys(snr_db for snr_db, _ in errors))
    figure, row = panels(len(snrs), title)
    for (snr_db, estimate), error in errors.items():
        axes = row[snrs.index(snr_db)]
        draw_series(
            axes, error.times, error.mse, error.mse_se, line_style(RULES.index(estimate), estimate)
        )
        axes.set(xlabel="Sample", yscale="log")
        axes.set_title(f"SNR {snr_db:g} dB", fontsize=8)
    for axes in row:
        # A band that reaches 0 would stretch a log axis over empty decades.
        drawn = np.concatenate([np.asarray(line.get_ydata(), float) for line in axes.lines])
        axes.set_ylim(max(drawn.min() / 2, 1e-12), drawn.max() * 2)
    row[0].set_ylabel("Mean squared error of the linear SNR")
    handles, labels = row[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=4, fontsize=7, frameon=False)
    return figure


def penalty_against_assumed_p(results: dict[str, MisjudgedP], true_p: float, title: str) -> Figure:
    figure, (axes,) = panels(1, title)
    for position, (label, result) in enumerate(results.items()):
        draw_ascending(axes, result.assumed_p, result.gp, result.gp_se, line_style(position, label))
    axes.axvline(true_p, color="0.4", linewidth=0.6, label="True p")
    axes.set(xlabel="Assumed p", ylabel=GP_LABEL, xscale="log")
    add_legend(axes)
    return figure
