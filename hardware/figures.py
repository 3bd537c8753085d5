"""Figures of a recording, of its noise and of the traffic in it."""

from typing import TYPE_CHECKING

import numpy as np

from ..engine.figures.panels import Line, Panel, Table

if TYPE_CHECKING:
    from .recording import Recording

_COLUMNS, _MOST_AVERAGED = 1500, 1024
_POINTS = 60
_MEAN_STAYS = 5


def power(recording: "Recording") -> Panel:
    """About the DC, of a few samples at each of many places, so a long file takes little time."""
    step, offset = max(-(-recording.samples // _COLUMNS), 8), 0
    places, means = [], []
    for number, segment in enumerate(recording.segments):
        for start in range(-offset % step, segment.length, step):
            stop = min(start + min(step, _MOST_AVERAGED), segment.length)
            samples = recording.read(number, segment.first + start, segment.first + stop)
            places.append(offset + start)
            means.append(np.var(samples))
        offset += segment.length
    line = Line("", np.array(places), decibels(np.array(means)), form="trace")
    label = sample_label(len(recording.segments))
    return Panel(label, "Power (dB)", [line], x_range=(0, offset), is_wide=True)


def tail(energy: np.ndarray) -> Panel:
    """How often the noise's energy exceeds each level, beside the same for Gaussian noise."""
    energy = np.sort(energy / energy.mean())
    above = np.unique(np.geomspace(1, len(energy), _POINTS).round().astype(int))[::-1]
    share = above / len(energy)
    lines = [
        Line("", energy[-above], share, detail="Recorded", form="trace"),
        Line("", -np.log(share), share, detail="Gaussian", form="trace"),
    ]
    return Panel("Energy over the mean", "Share of samples above it", lines, y_scale="log")


def stays(table: Table) -> Panel:
    """The chance that an idle or a busy spell outlasts each time, in the fitted model."""
    lines = []
    for name, detail in {"p": "Idle", "p_off": "Busy"}.items():
        p, error = table[name][0], table[f"{name}_se"][0]
        times = np.geomspace(0.01 / p, _MEAN_STAYS / p, _POINTS)
        chance = (1 - p) ** times
        lines.append(Line("", times, chance, chance * times * error / (1 - p), detail=detail))
    label = "Chance of lasting longer"
    return Panel("Duration (samples)", label, lines, x_scale="log", y_range=(0, 1.02))


def tunings(table: Table) -> Panel:
    """The centre frequency of each unbroken run of samples."""
    divisor, unit = frequency_unit(np.abs(table["frequency"]).max(initial=0))
    x = np.column_stack([table["start"], table["stop"], np.nan * table["stop"]]).ravel()
    line = Line("", x, table["frequency"].repeat(3) / divisor, form="trace")
    return Panel("Sample", f"Frequency ({unit})", [line], is_wide=True)


def decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.where(power > 0, power, np.nan))


def sample_label(segments: int) -> str:
    return "Sample" if segments == 1 else "Sample, with the segments end to end"


def frequency_unit(largest: float) -> tuple[int, str]:
    """How many hertz there are in a unit that suits this frequency, and its name."""
    thousands = int(np.count_nonzero(largest >= np.array([1e3, 1e6, 1e10])))
    return 1000**thousands, ("Hz", "kHz", "MHz", "GHz")[thousands]
