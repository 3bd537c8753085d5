"""The spectrogram of a recording with its busy sub-bands, and figures of its bins."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...detectors.support import checks
from ...detectors.support.checks import InputError
from ...engine.figures.panels import Line, Panel, Table
from ..figures import decibels, frequency_unit
from ..scanning.figures import outlines

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .results import BusyBands, Tuning

_MOST_OUTLINES = 5000


def picture(found: "BusyBands", tuning: "Tuning") -> Table:
    """What `spectrogram` draws, in a form that is small enough to store."""
    rate, first = found.recording.rate, tuning.segments[0]
    step = found.frequencies[1] - found.frequencies[0]
    own = np.flatnonzero(np.isin(found.segment, list(tuning.shown)))
    own = own[np.argsort(-(found.stop - found.start)[own])[:_MOST_OUTLINES]]
    band = found.frequencies[[0, -1]] + [-step / 2, step / 2]
    edges = np.array([found.low[own], found.high[own]])
    levels = 10 * np.log10(tuning.spectrogram.T / np.median(tuning.noise_power) + 1e-9)
    has_several = len(found.recording.segments) > 1
    return {
        "levels": levels.astype(np.float16),
        "span": np.divide(tuning.span, rate or 1),
        "band": found.hertz(band, first) if rate else band,
        "times": np.array([found.start[own], found.stop[own]]) / (rate or 1),
        "edges": found.hertz(edges, first) if rate else edges,
        "has_rate": np.array(bool(rate)),
        "heading": np.array(f"Channel {found.recording.segments[first].channel}" * has_several),
    }


def spectrogram(picture: Table) -> Panel:
    divisor, label = _frequency_axis(picture["band"], bool(picture["has_rate"]))
    span, band = tuple(picture["span"]), tuple(picture["band"] / divisor)

    def paint(ax: "Axes", _: dict[str, Any]) -> None:
        from ...engine.figures.style import colour_map

        if ax.images:
            return
        levels = picture["levels"].astype(np.float32)
        image = ax.imshow(
            levels,
            colour_map("Greys"),
            vmin=-3,
            vmax=max(float(np.nanquantile(levels, 0.9999)), 10),
            origin="lower",
            aspect="auto",
            extent=(span[0], span[1], band[0], band[1]),
        )
        ax.grid(False)
        ax.ticklabel_format(axis="y", useOffset=False)
        ax.figure.colorbar(image, ax=ax, pad=0.01, label="Power over the\nmedian noise (dB)")

    return Panel(
        "Time (s)" if picture["has_rate"] else "Sample",
        label,
        [outlines(*picture["times"], *picture["edges"] / divisor)],
        x_range=(span[0], span[1]),
        y_range=(band[0], band[1]),
        heading=str(picture["heading"]),
        is_wide=True,
        height=1.6,
        paint=paint,
    )


def bands(found: "BusyBands", tuning: "Tuning", kind: str) -> Panel:
    """The spectrogram, or the busy share or the noise of each bin."""
    if checks.choice("kind", kind, ("spectrogram", "occupancy", "noise")) == "spectrogram":
        if not tuning.column_frames.any():
            raise InputError("Only the first few tunings keep a spectrogram. Scan this one alone.")
        return spectrogram(picture(found, tuning))
    has_rate = bool(found.recording.rate)
    x = found.hertz(found.frequencies, tuning.segments[0]) if has_rate else found.frequencies
    divisor, label = _frequency_axis(x, has_rate)
    y, y_label = tuning.occupancy, "Share of the time busy"
    if kind == "noise":
        y, y_label = decibels(tuning.noise_power), "Noise power (dB)"
    return Panel(label, y_label, [Line("", x / divisor, y, form="trace")], is_wide=True)


def _frequency_axis(values: np.ndarray, has_rate: bool) -> tuple[int, str]:
    divisor, unit = frequency_unit(np.abs(values).max())
    return divisor, f"Frequency ({unit})" if has_rate else "Frequency over the rate"
