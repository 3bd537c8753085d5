"""The spectrogram of a recording, with its busy sub-bands."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from ...hardware.spectrum.results import BusyBands, Tuning
from .style import COLOURS, panels

_MOST_OUTLINES = 5000
_UNITS = ("Hz", "kHz", "MHz", "GHz")


def spectrogram(found: BusyBands) -> Figure:
    """A panel for each of the first channels and centre frequencies."""
    tunings = [tuning for tuning in found.tunings if tuning.column_frames.any()]
    title = f"{found.recording.path.name}; busy sub-bands are outlined"
    figure, rows = panels(len(tunings), title, stacked=True)
    figure.set_figheight(1.6 + 1.7 * len(tunings))
    for axes, tuning in zip(rows, tunings, strict=True):
        _draw(axes, found, tuning)
    rows[-1].set_xlabel("Time (s)" if found.recording.rate else "Sample")
    return figure


def _draw(axes: Axes, found: BusyBands, tuning: Tuning) -> None:
    rate, first = found.recording.rate, tuning.segments[0]
    step = found.frequencies[1] - found.frequencies[0]
    band = found.frequencies[[0, -1]] + [-step / 2, step / 2]
    thousands = np.count_nonzero(abs(found.hertz(band, first)).max() >= [1e3, 1e6, 1e10])

    def height(shares: np.ndarray) -> np.ndarray:
        return found.hertz(shares, first) / 1000**thousands if rate else shares

    levels = 10 * np.log10(tuning.spectrogram.T / np.median(tuning.noise_power) + 1e-9)
    image = axes.imshow(
        levels,
        "Greys",
        vmin=-3,
        vmax=max(np.nanquantile(levels, 0.9999), 10),
        origin="lower",
        aspect="auto",
        extent=(*np.divide(tuning.span, rate or 1), *height(band)),  # pyright: ignore[reportArgumentType]
    )
    own = np.flatnonzero(np.isin(found.segment, list(tuning.shown)))
    own = own[np.argsort(-(found.stop - found.start)[own])[:_MOST_OUTLINES]]
    left, right = found.start[own] / (rate or 1), found.stop[own] / (rate or 1)
    low, high = height(found.low[own]), height(found.high[own])
    corners = np.transpose([[left, low], [right, low], [right, high], [left, high]], (2, 0, 1))
    outlines = PolyCollection(
        list(corners), facecolors="none", edgecolors=COLOURS[1], linewidths=0.6
    )
    axes.add_collection(outlines, autolim=False)
    axes.grid(False)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.set_ylabel(f"Frequency ({_UNITS[thousands]})" if rate else "Frequency over the rate")
    if len(found.recording.segments) > 1:
        axes.set_title(f"Channel {found.recording.segments[first].channel}", fontsize=8)
    bar = axes.figure.colorbar(image, pad=0.01)
    bar.set_label("Power over the\nmedian noise (dB)", fontsize=8)
    bar.ax.tick_params(labelsize=7)
