"""A piece of a recording as power over its noise, in time and frequency."""

import math

import numpy as np
import scipy

from ...engine.compressive.spectra import BINS_PER_LOOK, MAIN_LOBE, SIDE_LOBES, periodograms
from ..recording import Recording, Stretch
from .background import Background, is_real, samples_of
from .seeds import Tiles

_TILE, _TILES_PER_STEP, _STEPS_SMOOTHED = 16, 8, 5
_QUIET_SHARE = 0.25
_MOST_DRIFT = 2.5
_SHORTEST_BURST, _IMPULSE_DEVIATIONS, _ABOVE_IMPULSE = 4, 4, 30


def judged_bins(recording: Recording, length: int) -> np.ndarray:
    """In order of frequency, and negative below the centre. Real samples have half a band."""
    if is_real(recording):
        return np.arange(MAIN_LOBE, length // 2 + 1 - MAIN_LOBE)
    return np.arange(-length // 2, length // 2)


def spectrogram(
    recording: Recording, stretch: Stretch, noise: Background, bins: np.ndarray
) -> np.ndarray:
    """Of shape (frames, bins), in the units of the noise's floor."""
    length = len(noise.floor.power)
    power = periodograms(noise.normalised(samples_of(recording, stretch)), length, noise.has_spur)
    return power.take(bins % length, 1)


def over_noise(power: np.ndarray, noise: Background, bins: np.ndarray) -> np.ndarray:
    """Divide a spectrogram, in place, by the floor, its drift, and what the window leaks."""
    floor = noise.floor.power[bins].astype(np.float32)
    # On a filter's skirt a bin is mostly its louder neighbour's leak, and swings with that.
    nearby = scipy.ndimage.maximum_filter1d(floor, 3)
    floor, peaks = np.where(nearby > 2 * floor, nearby, floor), power.max(1)
    power /= floor
    if ((drift := _drift(power, noise.floor.is_measured[bins])) > 1).any():
        power /= drift[:, None]
    loud = np.flatnonzero(peaks * SIDE_LOBES > floor.min() / 100)
    power[loud] /= 1 + SIDE_LOBES * peaks[loud, None] / floor
    return power


def blank_impulses(power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Set to 1 what a short rise of the whole band explains.

    Return the other cells, and the first frame of each clear rise. A frame's level is its geometric
    mean, which a narrow user hardly moves.
    """
    level = np.log(power + np.float32(0.01)).mean(1)
    rise = level - scipy.ndimage.grey_opening(level, _SHORTEST_BURST)
    least = _IMPULSE_DEVIATIONS * math.sqrt(BINS_PER_LOOK / power.shape[1])
    frames = np.flatnonzero(rise > least)
    is_kept = np.ones(power.shape, bool)
    is_kept[frames] = power[frames] > _ABOVE_IMPULSE * np.exp(level[frames, None])
    power[frames] = np.where(is_kept[frames], power[frames], 1)
    is_clear = rise > 2 * least
    return is_kept, np.flatnonzero(np.diff(is_clear, prepend=False) & is_clear)


def _drift(power: np.ndarray, is_measured: np.ndarray) -> np.ndarray:
    """For each frame, the slow rise of the whole band's quiet tiles. A larger one is a signal."""
    means = Tiles(power).of(_TILE, _TILE) / _TILE**2
    means = means[:, is_measured[: means.shape[1] * _TILE].reshape(-1, _TILE).all(1)]
    steps = len(means) // _TILES_PER_STEP
    if not steps or not means.size:
        return np.ones(len(power), np.float32)
    looks = _TILE**2 / BINS_PER_LOOK
    rise = np.quantile(means[: steps * _TILES_PER_STEP].reshape(steps, -1), _QUIET_SHARE, axis=1)
    rise *= looks / scipy.special.gammaincinv(looks, _QUIET_SHARE)
    rise = scipy.ndimage.median_filter(rise, _STEPS_SMOOTHED, mode="nearest")
    rise = np.where(rise < _MOST_DRIFT, np.maximum(rise, 1), 1)
    centres = (np.arange(steps) + 0.5) * _TILE * _TILES_PER_STEP
    return np.interp(np.arange(len(power)), centres, rise).astype(np.float32)
