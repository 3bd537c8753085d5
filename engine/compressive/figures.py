"""Figures of sparse recovery and of the wideband scan."""

import numpy as np

from ...detectors.support import checks
from ..figures.panels import Line, Panel, Table, against, estimates

_FREQUENCY = "Frequency over the sample rate"
_BAND = (-0.5, 0.5)
_METHODS = {"nyquist": "Nyquist rate", "compressed": "Compressed"}


def recovery(table: Table, kind: str, name: str) -> Panel:
    """A column against the number of measurements. "time" needs a column of `seconds`."""
    if checks.choice("kind", kind, [*estimates(table), "time"]) == "time":
        times = {"measurements": table["measurements"], "time": 1e3 * table["seconds"]}
        panel = against(times, "measurements", "time", name, y_range=(0, None))
        return panel.replace(y_label="Time per recovery (ms)")
    scale = "log" if kind in ("error", "mse") else "linear"
    return against(table, "measurements", kind, name, y_scale=scale, y_range=(0, None))


def spikes(truth: np.ndarray, recovered: np.ndarray) -> Panel:
    is_complex = np.iscomplexobj(truth)
    truth, recovered = (np.abs(x) if is_complex else x for x in (truth, recovered))
    true, found = np.flatnonzero(truth), np.flatnonzero(recovered)
    stems = np.outer(truth[true], [0, 1, np.nan]).ravel()
    lines = [
        Line("", np.repeat(true, 3), stems, detail="True", form="trace"),
        Line("", found, recovered[found], detail="Recovered", form="points"),
    ]
    label = "Magnitude" if is_complex else "Value"
    return Panel("Bin", label, lines, x_range=(-1, len(truth)), is_wide=True)


def example_table(example: tuple[np.ndarray, np.ndarray]) -> Table:
    """A scan's block as powers over the noise, in order of frequency."""
    whole, recovered = (np.abs(np.fft.fftshift(x)).astype(float) ** 2 for x in example)
    frequency = np.fft.fftshift(np.fft.fftfreq(len(whole)))
    return {"frequency": frequency, "nyquist": whole, "compressed": recovered}


def block_spectrum(example: Table) -> Panel:
    lines = []
    for (name, detail), form in zip(_METHODS.items(), ("trace", "points"), strict=True):
        decibels = 10 * np.log10(np.where(example[name] > 0, example[name], np.nan))
        lines.append(Line("", example["frequency"], decibels, detail=detail, form=form))
    label = "One block over\nthe noise (dB)"
    return Panel(_FREQUENCY, label, lines, x_range=_BAND, y_range=(-10, None), is_wide=True)


def alarms(table: Table) -> Panel:
    """The outline of a bar over each channel."""
    edges = np.column_stack([table["low"], table["low"], table["high"], table["high"]]).ravel()
    lines = []
    for name, detail in _METHODS.items():
        outline = edges, np.outer(table[name], [0, 1, 1, 0]).ravel()
        centres, errors = (table["low"] + table["high"]) / 2, table[f"{name}_se"]
        lines.append(Line("", centres, table[name], errors, detail=detail, through=outline))
    label = "Share of blocks\nwith an alarm"
    return Panel(_FREQUENCY, label, lines, x_range=_BAND, y_range=(0, None), is_wide=True)
