"""A recording's noise: where it is, its DC and power, and how far it is from ideal."""

import dataclasses
import functools
import math
from collections import defaultdict
from typing import Any

import numpy as np

from ..detectors.support.checks import InputError
from .formats.arrays import MOST_CHANNELS
from .recording import Recording, Stretch

FEWEST_SAMPLES = 100
MOST_SAMPLES = 2**22
"""More noise than this is thinned to evenly spread pieces, so memory stays flat."""
_PIECE = 2**14
_ERROR_BLOCK = 32
_COLOUR_LAGS = 8
_QUIET_BLOCKS = (256, 32)
_IGNORED_PEAKS = 1 / 16
_QUIET_DEVIATIONS = 3.5


@dataclasses.dataclass(frozen=True, eq=False)
class Noise:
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

    def normalised(self, samples: np.ndarray) -> np.ndarray:
        return ((samples - self.dc) * self.power**-0.5).astype(np.complex64)

    @functools.cached_property
    def power_error(self) -> float:
        """The relative standard error of `power`. It allows for colour, but not for impulses."""
        blocks = len(self.samples) // _ERROR_BLOCK
        means = (np.abs(self.samples[: blocks * _ERROR_BLOCK]) ** 2).reshape(blocks, -1).mean(1)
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
            f"It is impulsive: the power's variance is {self.impulsiveness:.3g} times the ideal.": (
                self.impulsiveness > 1.3 + 8 * chance
            ),
            f"It is coloured: nearby samples correlate by {self.colour:.2f}.": (
                self.colour > 0.1 + 3 * chance
            ),
            f"It is under one quantisation step, at {1 / self.step:.2f}. Raise the gain.": (
                self.step > 1
            ),
            f"{self.clipped:.2%} of the values are clipped. Lower the gain.": self.clipped > 1e-4,
            f"A DC offset of {dc_power:.3g} times its power was removed.": dc_power > 1
            and not self.is_unsigned,
        }
        return [sentence for sentence, holds in found.items() if holds]


def estimate_noise(recording: Recording, noise: Any = None) -> list[Noise]:
    """Each segment's noise, from the stretches in `noise` or else from the quietest parts.

    Segments of one channel and frequency share theirs. Rows with no stretch of their own use those
    given for other rows.
    """
    given = [] if noise is None else recording.stretches("noise", noise)
    are_repeats = recording.has_rows and len(recording.segments) > MOST_CHANNELS
    groups: dict[object, list[int]] = defaultdict(list)
    for number, segment in enumerate(recording.segments):
        groups[None if are_repeats else (segment.channel, segment.frequency)].append(number)

    @functools.cache
    def measured(stretches: tuple[Stretch, ...], is_given: bool) -> Noise:
        return _measure(recording, list(stretches), is_given)

    found: dict[int, Noise] = {}
    for numbers in groups.values():
        members = set(numbers)
        own = [x for x in given if x.segment in members] or (given if recording.has_rows else [])
        stretches = own or _quiet_stretches(recording, numbers)
        found |= dict.fromkeys(numbers, measured(tuple(stretches), bool(own)))
    return [found[number] for number in range(len(recording.segments))]


def thinned(stretches: list[Stretch]) -> list[Stretch]:
    """The stretches, or evenly spread pieces of them with about MOST_SAMPLES in all."""
    lengths = np.array([stop - start for _, start, stop in stretches])
    if lengths.sum() <= MOST_SAMPLES:
        return stretches
    pieces = -(-lengths // _PIECE)
    ends, count = pieces.cumsum(), max(pieces.sum() * MOST_SAMPLES // lengths.sum(), 1)
    chosen = np.unique(np.linspace(0, ends[-1] - 1, count).astype(int))
    kept = []
    for piece, owner in zip(chosen, ends.searchsorted(chosen, "right"), strict=True):
        segment, start, stop = stretches[owner]
        start += int(piece - ends[owner] + pieces[owner]) * _PIECE
        kept.append(Stretch(segment, start, min(start + _PIECE, stop)))
    return kept


def whole_segments(recording: Recording, numbers: Any) -> list[Stretch]:
    return [Stretch(n, recording.segments[n].first, recording.segments[n].stop) for n in numbers]


def _measure(recording: Recording, stretches: list[Stretch], is_given: bool) -> Noise:
    samples = np.concatenate([np.empty(0), *(recording.read(*x) for x in thinned(stretches))])
    if len(samples) < FEWEST_SAMPLES or (samples == samples[0]).all():
        what = "The noise stretch has" if is_given else f"The quiet parts of {recording.path} have"
        raise InputError(
            f"{what} {len(samples)} samples{', all the same' * (len(samples) >= FEWEST_SAMPLES)}. "
            f"Set noise to [start, stop] of {FEWEST_SAMPLES} or more, ideally thousands, that hold "
            "the receiver's noise alone."
        )
    dc = complex(samples.mean())
    power = float(np.mean(np.abs(samples - dc) ** 2))
    levels = np.unique(samples[:_PIECE].view(float))
    everything = thinned(whole_segments(recording, sorted({x.segment for x in stretches})))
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


def _quiet_stretches(recording: Recording, numbers: list[int]) -> list[Stretch]:
    """Runs of blocks at the lowest level of power that many blocks share.

    Long blocks tell a weak signal from noise. Short ones are used if they find a level that is far
    lower, as in the brief gaps of a busy channel.
    """
    pieces = thinned(whole_segments(recording, numbers))
    samples = [recording.read(*piece) for piece in pieces]
    long, short = (_quiet_blocks(pieces, samples, size) for size in _QUIET_BLOCKS)
    enough = sum(stop - start for _, start, stop in short[1]) >= FEWEST_SAMPLES
    return short[1] if not long[1] or (enough and short[0] < long[0] / 3) else long[1]


def _quiet_blocks(
    pieces: list[Stretch], samples: list[np.ndarray], size: int
) -> tuple[float, list[Stretch]]:
    levels = [_block_levels(x[: len(x) // size * size].reshape(-1, size)) for x in samples]
    ranked = np.sort(np.concatenate(levels))
    ranked = ranked[ranked > 0]
    if not len(ranked):
        return math.inf, []
    reach, floor = 1 + _QUIET_DEVIATIONS / math.sqrt(size), ranked[len(ranked) // 50]
    for _ in range(20):
        floor = ranked[ranked.searchsorted(floor * reach) // 2]
    stretches = []
    for (segment, first, _), level in zip(pieces, levels, strict=True):
        is_quiet = np.pad((level > 0) & (level < floor * reach), 1, constant_values=True)
        # A block beside a burst may hold its edge.
        is_inner = is_quiet[:-2] & is_quiet[1:-1] & is_quiet[2:]
        edges = np.flatnonzero(np.diff(is_inner, prepend=False, append=False)).reshape(-1, 2)
        stretches += [Stretch(segment, *span) for span in (first + edges * size).tolist()]
    return float(floor), stretches


def _block_levels(blocks: np.ndarray) -> np.ndarray:
    """Mean power without the largest samples, so that impulses count as noise and bursts do not."""
    if not len(blocks):
        return np.empty(0)
    centres = blocks.mean(1)
    # A carrier is as steady as DC within a block, but is not there in the quietest ones.
    quietest = np.abs(blocks - centres[:, None]).mean(1).argsort()[: -(-len(blocks) // 10)]
    dc = complex(np.median(centres[quietest].real), np.median(centres[quietest].imag))
    kept = round(blocks.shape[1] * (1 - _IGNORED_PEAKS))
    return np.partition(np.abs(blocks - dc) ** 2, kept)[:, :kept].mean(1) * (blocks.std(1) > 0)
