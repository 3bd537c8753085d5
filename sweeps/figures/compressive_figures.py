"""Figures of sparse recovery and of the wideband scan."""

import numpy as np
from matplotlib.figure import Figure

from ...engine.compressive.recovery import RecoveryErrors
from ...engine.compressive.wideband import Scan
from .style import BAND, COLOURS, add_legend, draw_ascending, line_style, panels

_PANELS = {
    "errors": {"error": "Recovery error", "mse": "Mean squared error"},
    "spikes_and_coherence": {
        "spike_errors": "Share of spikes missed",
        "coherence": "Mutual coherence",
    },
    "time": {"seconds_each": "Seconds per recovery"},
}


def against_measurements(results: dict[str, RecoveryErrors], title: str) -> dict[str, Figure]:
    figures = {}
    for name, labels in _PANELS.items():
        figures[name], row = panels(len(labels), f"{title}; 95% intervals")
        for axes, (field, y_label) in zip(row, labels.items(), strict=True):
            for position, (label, found) in enumerate(results.items()):
                y = np.array(getattr(found, field))
                y_se = getattr(found, f"{field}_se", 0 * y)
                draw_ascending(axes, found.measurements, y, y_se, line_style(position, label))
            axes.set(xlabel="Measurements M", ylabel=y_label)
            if name == "errors":
                axes.set_yscale("log")
            else:
                axes.set_ylim(bottom=0)
        add_legend(row[0])
    return figures


def spectrum(truth: np.ndarray, recovered: np.ndarray, title: str) -> Figure:
    figure, (axes,) = panels(1, title, stacked=True)
    is_complex = np.iscomplexobj(truth)
    truth, recovered = (np.abs(x) if is_complex else x for x in (truth, recovered))
    axes.vlines(range(len(truth)), 0, truth, color=COLOURS[0], linewidth=0.8, label="True")
    places = np.flatnonzero(recovered)
    axes.plot(places, recovered[places], ".", markersize=2.5, color=COLOURS[1], label="Recovered")
    axes.set(xlabel="Bin", ylabel="Size" if is_complex else "Value")
    add_legend(axes, outside=True)
    return figure


def occupancy(scan: Scan, title: str) -> Figure:
    figure, (top, bottom) = panels(2, title, stacked=True, sharex=True)
    frequencies = np.fft.fftshift(np.fft.fftfreq(len(scan.example[0])))
    whole, recovered = (10 * np.log10(np.abs(np.fft.fftshift(x)) ** 2 + 1e-9) for x in scan.example)
    top.plot(frequencies, whole, color=COLOURS[0], linewidth=0.5, label="All samples")
    top.plot(frequencies, recovered, ".", markersize=2.5, color=COLOURS[1], label="Recovered")
    top.set(ylabel="One block over\nnoise (dB)", ylim=(-10, whole.max() + 5))
    width = (scan.high - scan.low) * 0.4
    for position, (name, label) in enumerate(
        {"nyquist": "Nyquist rate", "compressed": "Compressed"}.items()
    ):
        centres = (scan.low + scan.high) / 2 + (position - 0.5) * width
        reach = BAND * getattr(scan, f"{name}_se")
        bottom.bar(
            centres,
            getattr(scan, name),
            width,
            yerr=reach,
            color=COLOURS[position],
            label=label,
            error_kw={"linewidth": 0.7},
        )
    bottom.set(
        xlabel="Frequency over the sample rate",
        ylabel="Share of blocks\nwith an alarm",
        xlim=(-0.5, 0.5),
    )
    bottom.set_ylim(bottom=0)
    for axes in (top, bottom):
        add_legend(axes, outside=True)
    return figure
