"""Windows whose power noise would seldom reach, sought from the shortest to the longest.

What a short window has found counts as noise for the longer ones, so a strong burst does not
spread, and a weak one beside it is still found.
"""

import math
from typing import NamedTuple

import numpy as np

from .arrays import CELLS_PER_FRAME, halved, widened
from .ratios import Law, Ratios

_LONGEST = 2**12
"""In cells."""
_SHORTEST_IN_BANDS = 2
"""In frames."""
_MARGIN = 0.12
"""The least excess in the whole band, 0.5 dB. No floor is known better: this is the SNR wall."""
_CELL_CAUTION = 1e-3
_IMPULSIVE_SKEW = 1.6
_FRAME_CAP = 1e-5
_TESTS_PER_SAMPLE, _BAND_TESTS_PER_SAMPLE = 0.1, 0.005
"""How many independent tests the overlapping windows are worth, as measured on white noise."""


class Hits(NamedTuple):
    window: np.ndarray
    """For each cell, the length of the shortest window that found it, or 0."""
    threshold: float
    """Minus the logarithm of the probability with which noise passes one test of the whole band."""


def margin(width: float | np.ndarray) -> np.ndarray:
    """The least excess in a sub-band. Narrow ones fade and ripple more."""
    return _MARGIN / np.sqrt(width)


def find_hits(ratios: Ratios, is_valid: np.ndarray, mtfa: float, is_restless: bool) -> Hits:
    """False alarms are shared equally between the whole band and the sub-bands."""
    has_bands = ratios.bands.shape[1] > 0
    rate = 1 / mtfa / (1 + has_bands)
    # Coloured noise has fewer independent windows, but only among those shorter than its memory.
    distinct = min(1.0, 1.5 * math.sqrt(ratios.samples_per_cell / 8))
    chance = rate / (_TESTS_PER_SAMPLE * distinct)
    if ratios.law(4).skew > _IMPULSIVE_SKEW:
        # What is left of impulses has a heavier tail than its first three moments tell.
        chance **= 1.12
    if is_restless:
        # Nor does noise that comes and goes follow the law of its calmer part.
        chance **= 1.5
    band_chance = rate / (_BAND_TESTS_PER_SAMPLE * max(ratios.independent_bands, 1))
    window = np.zeros(len(is_valid), np.uint16)

    def mark(is_hit: np.ndarray, part: int, length: int) -> np.ndarray:
        """Note the parts that were hit. Return those, and any beside that may hold an edge."""
        own = window[: len(is_hit) * part].reshape(-1, part)
        rows = np.flatnonzero(is_hit)
        own[rows] = np.where(own[rows] > 0, own[rows], length)
        return np.flatnonzero(widened(widened(widened(is_hit))))

    # Single cells are tested only to keep the short gaps between strong bursts.
    means = np.where(is_valid, ratios.whole, np.float32(1))
    means[mark(means > np.float32(ratios.law(1).exceeded(chance * _CELL_CAUTION)), 1, 1)] = 1
    means, bands, part = halved(means), ratios.bands[:0], 2
    while len(means) > 1 and part < _LONGEST:
        law = _with_floor_error(ratios.law(2 * part), 2 * part, ratios.noise_cells)
        is_over = _pair_sums(means) > np.float32(2 * max(law.exceeded(chance), 1 + _MARGIN))
        frames = part // CELLS_PER_FRAME
        if has_bands and 2 * frames == _SHORTEST_IN_BANDS:
            bands = _capped(ratios, (window > 0) | ~is_valid)
        if len(bands):
            law = ratios.band_law.averaged(2 * frames)
            law = law._replace(variance=law.variance + ratios.shared_variance(2 * part))
            law = _with_floor_error(law, 2 * frames, ratios.noise_frames)
            bar = np.maximum(law.exceeded(band_chance), 1 + margin(ratios.widths))
            over = np.flatnonzero(_pair_sums(bands) > (2 * bar).astype(np.float32))
            is_over[over // bands.shape[1]] = True
        if is_over.any():
            found = mark(np.append(is_over, False) | np.append(False, is_over), part, 2 * part)
            means[found] = 1
            if len(bands):
                bands[found] = 1
        means, bands, part = halved(means), halved(bands), 2 * part
    return Hits(window, -math.log(chance))


def _pair_sums(values: np.ndarray) -> np.ndarray:
    """Windows of two parts, which overlap by half."""
    return values[1:] + values[:-1]


def _with_floor_error(law: Law, length: int, noise: int) -> Law:
    return law._replace(variance=law.variance * (1 + 2 * length / noise))


def _capped(ratios: Ratios, is_taken: np.ndarray) -> np.ndarray:
    """No frame counts for much by itself, since a click or a step of the DC fills just one."""
    bands = np.minimum(ratios.bands, ratios.band_law.exceeded(_FRAME_CAP).astype(np.float32))
    bands[is_taken.reshape(-1, CELLS_PER_FRAME).any(1)] = 1
    return bands
