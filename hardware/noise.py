"""A recording's noise: where it is, its DC and power, and how far it is from ideal."""

import dataclasses
import functools
import math
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

from ..detectors.support.checks import InputError
from ..engine.display.listing import Layout
from ..engine.display.tabular import Tabular, fields_as_row
from ..engine.display.text import counted
from . import figures
from .formats.arrays import MOST_CHANNELS
from .recording import MOST_SAMPLES, Recording, Stretch, thinned, whole_segments
from .scanning.search.survey import survey

if TYPE_CHECKING:
    from matplotlib.axes import Axes


FEWEST_SAMPLES = 100
_ERROR_BLOCK = 32
_COLOUR_LAGS = 8
_GLANCE = 2**19
"""Samples that are enough to describe noise, though not to resample it."""


@dataclasses.dataclass(frozen=True, eq=False)
class Noise(Tabular):
    """The noise of one channel at one frequency."""

    stretches: list[Stretch]
    is_given: bool
    dc: complex
    power: float
    """About the DC, in the file's own units."""
    samples: np.ndarray = dataclasses.field(repr=False)
    """The stretches end to end, with the DC removed and at unit power."""
    step: float
    """The smallest difference between two stored values, in standard deviations of I or Q."""
    clipped: float
    """The share of the values, in and outside the stretches, that lie on the converter's rails."""

    is_unsigned: bool
    """Whether the type puts 0 in the middle of its range, which is no DC offset of the radio's."""
    share: float = 1.0
    """How much of the power of `samples` is noise. The rest is a signal that never stops."""

    def normalised(self, samples: np.ndarray) -> np.ndarray:
        return ((samples - self.dc) * self.power**-0.5).astype(np.complex64)

    def normalised_pairs(self, pairs: np.ndarray) -> np.ndarray:
        """The same for stored I and Q. It works in float32 where that holds them exactly."""
        real = np.result_type(pairs.dtype, np.float32)
        samples = np.array(pairs, real, order="C").view(np.result_type(real, 1j))[..., 0]
        samples -= self.dc
        samples.view(real)[...] *= self.power**-0.5
        return samples.astype(np.complex64, copy=False)

    @functools.cached_property
    def memory(self) -> int:
        """About how many samples in a row share their power: a power of two, 1 for white noise."""
        x, lag = self.samples[: 2**16], 1
        while lag < len(x) / 2**8 and abs(np.vdot(x[:-lag], x[lag:])) > 0.4 * np.vdot(x, x).real:
            lag *= 2
        return lag

    @functools.cached_property
    def power_error(self) -> float:
        """The relative standard error of `power`. It allows for colour, but not for impulses."""
        size = max(_ERROR_BLOCK, 8 * self.memory)
        blocks = len(self.samples) // size
        means = (np.abs(self.samples[: blocks * size]) ** 2).reshape(blocks, -1).mean(1)
        low, high = np.quantile(means, [0.16, 0.84])
        spread = (high - low) / (high + low) if high else 1
        return math.sqrt(max(spread**2 / blocks, 1 / len(self.samples)))

    @functools.cached_property
    def impulsiveness(self) -> float:
        """The variance of the power over its squared mean, which is 1 for Gaussian noise."""
        return float(np.var(np.abs(self.samples) ** 2, dtype=np.float64))

    @functools.cached_property
    def colour(self) -> float:
        """The largest correlation between samples that are 1 to 8 apart, which is 0 if white."""
        x = self.samples
        return float(
            max(abs(np.vdot(x[:-lag], x[lag:])) for lag in range(1, _COLOUR_LAGS + 1))
        ) / len(x)

    def departures(self) -> list[str]:
        """A sentence for each way in which the noise is clearly not white and Gaussian."""
        chance, dc_power = 1 / math.sqrt(len(self.samples)), abs(self.dc) ** 2 / self.power
        found = {
            f"The noise is impulsive: its power has {self.impulsiveness:.3g} times the variance.": (
                self.impulsiveness > 1.3 + 8 * chance
            ),
            f"The noise is coloured: nearby samples correlate by {self.colour:.2f}.": (
                self.colour > 0.1 + 3 * chance
            ),
            f"A DC offset of {dc_power:.3g} times the noise's power was removed.": dc_power > 1
            and not self.is_unsigned,
        }
        return [sentence for sentence, holds in found.items() if holds] + self.gain_faults()

    def gain_faults(self) -> list[str]:
        """Those of the departures that another gain would cure."""
        found = {
            f"The noise is under one quantisation step, at {1 / self.step:.2f}. Raise the gain.": (
                self.step > 1
            ),
            f"{self.clipped:.2%} of the values are clipped. Lower the gain.": self.clipped > 1e-4,
        }
        return [sentence for sentence, holds in found.items() if holds]

    def to_table(self) -> dict[str, np.ndarray]:
        power = {
            "power": np.array([self.power]),
            "power_se": np.array([self.power * self.power_error]),
        }
        return power | fields_as_row(self, "impulsiveness", "colour", "clipped")

    def plot(self, ax: "Axes | None" = None, *, label: str | None = None, **line: Any) -> "Axes":
        """Draw how often the energy exceeds each level, beside the same for Gaussian noise."""
        return figures.tail(np.abs(self.samples) ** 2).plot(ax, label, line)

    def _layout(self) -> Layout:
        return Layout(facts=f"from {counted(len(self.samples), 'sample')}", notes=self.departures())


def estimate_noise(recording: Recording, noise: Any = None) -> list[Noise]:
    """Each segment's noise, from the stretches in `noise` or else from the quietest parts.

    Segments of one channel and frequency share theirs. Rows with no stretch of their own use those
    given for other rows.
    """

    @functools.cache
    def measured(stretches: tuple[Stretch, ...], is_given: bool) -> Noise:
        return measure_noise(recording, list(stretches), is_given, MOST_SAMPLES)

    found: dict[int, Noise] = {}
    for numbers, own in sharing_noise(recording, noise):
        quiet = own or survey(recording, whole_segments(recording, numbers), []).quiet_stretches()
        found |= dict.fromkeys(numbers, measured(tuple(quiet), bool(own)))
    return [found[number] for number in range(len(recording.segments))]


def sharing_noise(recording: Recording, noise: Any) -> list[tuple[list[int], list[Stretch]]]:
    """Each set of segments that have one noise, and the stretches of it that were given."""
    given = [] if noise is None else recording.stretches("noise", noise)
    are_repeats = recording.has_rows and len(recording.segments) > MOST_CHANNELS
    groups: dict[object, list[int]] = defaultdict(list)
    for number, segment in enumerate(recording.segments):
        groups[None if are_repeats else (segment.channel, segment.frequency)].append(number)
    others = given if recording.has_rows else []
    return [
        (numbers, [x for x in given if x.segment in members] or others)
        for numbers, members in ((each, set(each)) for each in groups.values())
    ]


def measure_noise(
    recording: Recording, stretches: list[Stretch], is_given: bool, most: int = _GLANCE
) -> Noise:
    pieces = thinned(stretches, most)
    samples = np.concatenate([np.empty(0), *(recording.read(*x) for x in pieces)])
    if len(samples) < FEWEST_SAMPLES or (samples == samples[0]).all():
        what = "The noise stretch has" if is_given else f"The quiet parts of {recording.path} have"
        raise InputError(
            f"{what} {len(samples)} samples{', all the same' * (len(samples) >= FEWEST_SAMPLES)}. "
            f"Set noise to [start, stop] of {FEWEST_SAMPLES} or more, ideally thousands, that hold "
            "the receiver's noise alone."
        )
    dc = complex(samples.mean())
    power = float(np.mean(np.abs(samples - dc) ** 2))
    levels = np.unique(samples[: 2**14].view(float))
    everything = thinned(whole_segments(recording, sorted({x.segment for x in stretches})), _GLANCE)
    return Noise(
        stretches,
        is_given,
        dc,
        power,
        ((samples - dc) / math.sqrt(power)).astype(np.complex64),
        float(np.diff(levels).min() / math.sqrt(power / 2)),
        _clipped_share(recording, everything, math.sqrt(power)),
        recording.segments[0].view().dtype.kind == "u",
    )


def _clipped_share(recording: Recording, stretches: list[Stretch], noise_size: float) -> float:
    """Files do not say where the rails are, but clipped values pile up at the extremes."""
    values = np.concatenate([recording.segments[n].pairs(*span).ravel() for n, *span in stretches])
    low, high = values.min(), values.max()
    piled = np.count_nonzero(values == low) + np.count_nonzero(values == high)
    rails = np.iinfo(values.dtype) if values.dtype.kind in "iu" else None
    is_on_rail = rails is not None and (low == rails.min or high == rails.max)
    is_loud = float(high) - float(low) > 10 * noise_size
    return piled / len(values) if is_on_rail or (is_loud and piled > 50) else 0.0
