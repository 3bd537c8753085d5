"""Figures of false-alarm times, of unknown SNR and of a misjudged p."""

from matplotlib.figure import Figure

from ..engine import FalseAlarmTimes, SnrError
from ..optim import MisjudgedP, UnknownSnr
from .figures import add_legend, draw_series, line_style, panels, plain, title_of
from .outcome import GP_LABEL, MTFA_LABEL


def false_alarm_times(results: dict[str, FalseAlarmTimes], is_linear: bool) -> Figure:
    figure, (axes,) = panels(1, "Noise alone; 95% intervals")
    for position, (label, times) in enumerate(results.items()):
        order = times.thresholds.argsort()
        draw_series(
            axes,
            times.thresholds[order],
            times.mtfa[order],
            times.mtfa_se[order],
            line_style(position, label),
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
        order = result.snr_db.argsort()
        for position, (rule, gp, error) in enumerate(
            zip(result.rules, result.gp, result.gp_se, strict=True)
        ):
            draw_series(
                axes, result.snr_db[order], gp[order], error[order], line_style(position, rule)
            )
        axes.set(xlabel="True SNR (dB)", yscale="log")
        axes.set_title(plain(title_of(label)), fontsize=8)
    row[0].set_ylabel(GP_LABEL)
    add_legend(row[0])
    return figure


def estimate_errors(errors: dict[tuple[float, str], SnrError], title: str) -> Figure:
    """A panel per true SNR, with a line per estimate."""
    snrs = list(dict.fromkeys(snr_db for snr_db, _ in errors))
    figure, row = panels(len(snrs), title)
    for (snr_db, estimate), error in errors.items():
        axes = row[snrs.index(snr_db)]
        draw_series(
            axes, error.times, error.mse, error.mse_se, line_style(len(axes.lines) + 2, estimate)
        )
        axes.set(xlabel="Sample", yscale="log")
        axes.set_title(f"SNR {snr_db:g} dB", fontsize=8)
    row[0].set_ylabel("Mean squared error of the linear SNR")
    add_legend(row[-1])
    return figure


def penalty_against_assumed_p(results: dict[str, MisjudgedP], true_p: float, title: str) -> Figure:
    figure, (axes,) = panels(1, title)
    for position, (label, result) in enumerate(results.items()):
        order = result.assumed_p.argsort()
        draw_series(
            axes,
            result.assumed_p[order],
            result.gp[order],
            result.gp_se[order],
            line_style(position, label),
        )
    axes.axvline(true_p, color="0.4", linewidth=0.6, label="True p")
    axes.set(xlabel="Assumed p", ylabel=GP_LABEL, xscale="log")
    add_legend(axes)
    return figure
