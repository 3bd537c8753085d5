"""The noise power in each frequency bin, from a spectrogram that also holds signals.

A user who comes and goes is told from noise by time: a bin's noise is its level while it is quiet.
One who never leaves is told by shape: a steep rise on both sides is a signal, unless it lies around
the centre, where it is the receiver's passband or DC spur.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy

from ...detectors.support import checks
from .spectra import BINS_PER_LOOK, MAIN_LOBE

SHAPES = ("auto", "white")
_QUIET_QUANTILE, _QUIET_DEVIATIONS, _QUIET_BINS, _QUIET_ROUNDS = 0.05, 2.5, 9, 8
_LONG_CELL = 8
_WANTED_ERROR = 0.015
_EDGE_DB, _EDGE_WIDTH, _LAYER_DB = 1.5, 1 / 64, 0.5
_OFF_CENTRE, _SPUR_WIDTH, _OTHER_USERS = 0.08, 1 / 32, 0.03
_USUAL_PASSBAND = 0.7
_DEEPEST = 1e-5
"""Further under the passband, a bin holds what the window leaks and not noise of its own."""
_DB = 10 / math.log(10)


class Floor(NamedTuple):
    power: np.ndarray
    """Of each bin, in the DFT's order."""
    error: float
    """The relative standard error of one bin's power."""
    passband: float | None = None
    """The width of a steady rise around the centre that was taken for noise, as a share of the
    rate, if it is narrower than receivers' passbands usually are."""

    @property
    def is_measured(self) -> np.ndarray:
        """False for the bins that lie too deep in a stopband."""
        return self.power > _least(self.power)

    def snr_db(self, mean_power: np.ndarray, looks: int) -> float:
        """Of the whole band, given each bin's mean over `looks` frames. -inf if none stands out."""
        excess = mean_power - self.power
        ratio = scipy.ndimage.uniform_filter1d(excess / self.power, _QUIET_BINS, mode="wrap")
        spread = math.hypot(math.sqrt(BINS_PER_LOOK / _QUIET_BINS / looks), self.error)
        signal = excess[ratio > 5 * spread].sum()
        return _DB * math.log(signal / self.power.sum()) if signal > 0 else -math.inf

    def notes(self) -> list[str]:
        if self.passband is None:
            return []
        return [
            f"The middle {self.passband:.0%} of the band is always louder than the rest, and was "
            "taken for the receiver's filtered noise. If it is a signal, set floor=white."
        ]


def floor_of_noise(cells: np.ndarray, frames: int) -> Floor:
    """From noise alone. Each row of `cells` is the mean of `frames` periodograms."""
    power, error = _smoothed(cells.mean(0, dtype=float), len(cells) * frames)
    return Floor(_bounded(power), error)


def floor_under_signals(cells: np.ndarray, frames: int, shape: str = "auto") -> Floor:
    """Each row of `cells` is the mean of `frames` periodograms that follow each other.

    With `shape="white"` the floor is flat, at the level of the quietest part of the band.
    """
    checks.choice("floor", shape, SHAPES)
    level, looks = _quiet_level(cells, frames)
    # Only longer cells show a weak user, whose power would otherwise raise the floor.
    if (count := len(cells) // _LONG_CELL) >= _LONG_CELL:
        longer = cells[: count * _LONG_CELL].reshape(count, _LONG_CELL, -1).mean(1)
        lower, fewer = _quiet_level(longer, frames * _LONG_CELL)
        fall = scipy.ndimage.uniform_filter1d(np.log(level / lower), _QUIET_BINS, mode="wrap")
        is_lower = fall > 2 / np.sqrt(fewer)
        level, looks = np.where(is_lower, lower, level), np.where(is_lower, fewer, looks)
    quiet, error = _smoothed(level, looks)
    levels, passband = np.fft.fftshift(_DB * np.log(quiet)), None
    edge = _EDGE_DB + 4 * _DB * error
    if shape == "white":
        levels[:] = np.median(levels[levels < np.quantile(levels, _QUIET_QUANTILE) + edge])
    else:
        levels, passband = _without_steady_signals(levels, edge)
    power = np.fft.ifftshift(np.exp(levels / _DB))
    spur = np.arange(1 - MAIN_LOBE, MAIN_LOBE)
    beside = quiet[[MAIN_LOBE + 1, -MAIN_LOBE - 1]].max()
    is_spur = quiet[spur] > beside * (1 + 4 * error)
    power[spur] = np.where(is_spur, np.maximum(power[spur], quiet[spur]), power[spur])
    return Floor(_bounded(power), error, passband)


def _bounded(power: np.ndarray) -> np.ndarray:
    return np.maximum(power, _least(power))


def _least(power: np.ndarray) -> float:
    return _DEEPEST * power[MAIN_LOBE : 1 - MAIN_LOBE].max()


def _quiet_level(cells: np.ndarray, frames: int) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's mean over the cells in which it and its neighbours are quiet, and their frames."""
    looks = frames * _QUIET_BINS / BINS_PER_LOOK
    limit = 1 + _QUIET_DEVIATIONS / math.sqrt(looks)
    kept_mean = scipy.special.gammainc(looks + 1, looks * limit) / scipy.special.gammainc(
        looks, looks * limit
    )
    tiny = 1e-14 * float(cells.mean(dtype=float))

    def nearby(level: np.ndarray) -> np.ndarray:
        ratios = cells / (level + tiny).astype(cells.dtype)
        return scipy.ndimage.uniform_filter1d(ratios, _QUIET_BINS, mode="wrap")

    ratios = nearby(cells.mean(0))
    is_quiet = ratios <= np.quantile(ratios, _QUIET_QUANTILE, axis=0) * limit
    level = cells.mean(0, dtype=float)
    for _ in range(_QUIET_ROUNDS):
        count = is_quiet.sum(0)
        total = np.sum(cells, 0, float, where=is_quiet)
        level = np.where(count > 0, total / count.clip(1) / kept_mean, level)
        is_quiet = nearby(level) < limit
    return level + tiny, frames * is_quiet.sum(0).clip(1)


def _smoothed(level: np.ndarray, looks: np.ndarray | int) -> tuple[np.ndarray, float]:
    """A running median keeps edges. Bins that clearly differ from it keep their own level."""
    typical = float(np.median(looks))
    # A median has π/2 times the variance of a mean.
    bins_per_look = BINS_PER_LOOK * math.pi / 2
    wanted = bins_per_look / (typical * _WANTED_ERROR**2)
    width = int(min(wanted, max(len(level) / 16, 5))) // 2 * 2 + 1
    median = scipy.ndimage.median_filter(level, width, mode="wrap")
    if width > 1:
        median *= typical / scipy.special.gammaincinv(typical, 0.5)
    differs = np.log(level / median) > 4 / np.sqrt(looks)
    error = 1 / math.sqrt(typical * max(width / bins_per_look, 1))
    return np.where(differs, level, median), error


def _without_steady_signals(levels: np.ndarray, edge: float) -> tuple[np.ndarray, float | None]:
    """Lower each rise that falls by `edge` dB on both sides to its higher foot, from the top down.

    `levels` are in dB and in order of frequency. The second value is `Floor.passband`.
    """
    bins, floor, passband = len(levels), levels.copy(), None
    reach = max(round(_EDGE_WIDTH * bins), MAIN_LOBE + 1)

    def foot(start: int, stop: int, reach: int) -> float:
        sides = np.arange(start - reach, start), np.arange(stop, stop + reach)
        return max(floor[side % bins].min() for side in sides)

    for height in np.arange(levels.max(), levels.min(), -_LAYER_DB):
        for start, stop in _circular_runs(floor >= height):
            if height - foot(start, stop, reach) < edge:
                continue
            around = np.arange(start - reach, stop + reach) % bins
            width = stop - start
            if abs((start + stop - 1) / 2 - bins // 2) <= _OFF_CENTRE * width + 1:
                if width <= max(_SPUR_WIDTH * bins, 2 * MAIN_LOBE):
                    continue
                # A filter would have removed any user outside its passband.
                if np.count_nonzero(np.delete(levels, around) >= height) < _OTHER_USERS * bins:
                    passband = passband or width / bins
                    continue
            floor[around] = np.minimum(floor[around], foot(start, stop, 2 * reach))
    return floor, passband if passband and passband < _USUAL_PASSBAND else None


def _circular_runs(flags: np.ndarray) -> list[tuple[int, int]]:
    """The start and stop of each run. One that wraps around stops beyond the end."""
    shift = int(flags.argmin())
    edges = np.flatnonzero(np.diff(np.roll(flags, -shift), prepend=False, append=False))
    starts = (edges[::2] + shift) % len(flags)
    return list(zip(starts.tolist(), (starts + edges[1::2] - edges[::2]).tolist(), strict=True))
