"""Each interval's SNR, centre frequency and bandwidth, from its spectrum less the noise's."""

import functools
from typing import NamedTuple

import numpy as np
import scipy

from ..noise import Noise
from ..recording import Recording, Segment, as_complex
from .search.arrays import CELL, cumulative, mean_power, power_of, spaced
from .search.impulses import blank

_LONGEST_FRAME, _FRAMES, _FRAMES_IF_LONG = 1024, 8, 32
_SAMPLES_AT_ONCE = 2**18
_LINE, _LEAST_USUAL = 2, 0.01
_OUTSIDE = 0.005
"""The share of the power on each side of the occupied bandwidth."""


class Measures(NamedTuple):
    snr_db: np.ndarray
    centre: np.ndarray
    bandwidth: np.ndarray


def measure(
    recording: Recording,
    rows: np.ndarray,
    noise_power: np.ndarray,
    dc: np.ndarray,
    noises: list[Noise],
    has_impulses: bool,
) -> Measures:
    """`rows` hold segment, start and stop. Intervals of like length are done together."""
    segment, start, stop = rows.T
    length, found = stop - start, np.full((3, len(rows)), np.nan)
    sizes = 2 ** np.log2(np.clip(length // 4, np.minimum(length, 16), _LONGEST_FRAME)).astype(int)
    shape_of = functools.cache(_noise_shape)
    order = np.lexsort((sizes, segment))
    cuts = np.flatnonzero(np.diff(segment[order]) | np.diff(sizes[order])) + 1
    for group in np.split(order, cuts) if len(order) else []:
        number, size = segment[group[0]], int(sizes[group[0]])
        count = _FRAMES_IF_LONG if size == _LONGEST_FRAME else _FRAMES
        for own in np.array_split(group, -(-len(group) * count * size // _SAMPLES_AT_ONCE)):
            firsts = np.linspace(start[own], stop[own] - size, count, axis=1).astype(int)
            frames = _read(recording.segments[number], firsts, size) - dc[own, None, None]
            # With no noise at all, the signal's own size keeps float32 within its range.
            total = power_of(frames).mean((1, 2))
            unit = np.maximum(np.maximum(noise_power[own], 1e-12 * total), 1e-300)
            frames = (frames / np.sqrt(unit)[:, None, None]).astype(np.complex64)
            if has_impulses and size >= CELL:
                frames = _without_impulses(frames)
                total = power_of(frames).mean((1, 2), float) * unit
            with np.errstate(divide="ignore", invalid="ignore"):
                found[0, own] = 10 * np.log10(total / noise_power[own] - 1)
            found[1:, own] = _occupied(_spectrum(frames), shape_of(noises[number], size))
    return Measures(*found)


def _read(segment: Segment, firsts: np.ndarray, size: int) -> np.ndarray:
    return as_complex(segment.windows(firsts.ravel(), size)).reshape(*firsts.shape, size)


def _without_impulses(frames: np.ndarray) -> np.ndarray:
    """Only the clear ones go. The blanker also trims a signal's peaks, which widens its band."""
    cells = frames.reshape(-1, CELL)
    blanked = cells.copy()
    clear = blank(blanked, mean_power(blanked, CELL), 0)[2]
    cells[clear] = blanked[clear]
    return cells.reshape(frames.shape)


def _spectrum(frames: np.ndarray) -> np.ndarray:
    """The mean over the frames, from the lowest frequency up. White noise gives its power."""
    window = np.hanning(frames.shape[-1] + 2)[1:-1].astype(np.float32)
    bins = np.asarray(scipy.fft.fft(frames * (window / np.linalg.norm(window))))
    return scipy.fft.fftshift(power_of(bins).mean(-2), -1)


def _noise_shape(noise: Noise, size: int) -> np.ndarray:
    """Its spectrum, with a mean of 1. Too little noise to show one is taken to be white."""
    frames = spaced(noise.samples[: len(noise.samples) // size * size].reshape(-1, size), 256)
    if len(frames) < _FRAMES_IF_LONG or not frames.any():
        return np.ones(size) if size <= 16 else _noise_shape(noise, size // 2).repeat(2)
    # A DC offset that moves is no part of it.
    shape = _spectrum(frames - frames.mean(1, keepdims=True) * (size > 16))
    middle = size // 2
    if size > 16:
        shape[middle - 1 : middle + 2] = shape[[middle - 2, middle + 2]].mean()
    if noise.share < 1:
        shape = _lowest_part(shape, noise.share)
    return np.maximum(shape / max(shape.mean(), 1e-30), 1e-6)


def _lowest_part(spectrum: np.ndarray, share: float) -> np.ndarray:
    """Cut off at the level that leaves this share of the power: a signal stands on the noise."""
    levels = np.sort(spectrum).astype(float)
    left = levels.cumsum() + levels * np.arange(len(levels))[::-1]
    cut = np.interp(share * left[-1], np.append(0, left), np.append(0, levels))
    return np.minimum(spectrum, cut)


def _occupied(spectra: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The middle and the width of the band that holds 99% of the power above the noise's."""
    size, excess = spectra.shape[1], (spectra - noise).astype(float)
    place, is_in = np.arange(size), np.ones(spectra.shape, bool)
    # A spur hides the signal under it, and must count against it no more than other bins do.
    weights = np.minimum(_LINE * max(float(np.median(noise)), _LEAST_USUAL) / noise, 1)
    seen, noise = excess * weights, noise * weights
    # Chance peaks of the noise would stretch the band, so first find where the signal stands out.
    for _ in range(2):
        usual = (seen * is_in).sum(1) / np.maximum((noise * is_in).sum(1), 1e-30)
        sums = cumulative((seen - np.clip(0.4 * usual, 0, 1.5)[:, None] * noise).T).T
        high = (sums - np.minimum.accumulate(sums, 1)).argmax(1)[:, None]
        low = np.where(np.arange(size + 1) <= high, sums, np.inf).argmin(1)[:, None]
        is_in = (low <= place) & (place < high)
    sums = (np.maximum(excess, 0) * is_in).cumsum(1)
    low, high = ((sums >= share * sums[:, -1:]).argmax(1) for share in (_OUTSIDE, 1 - _OUTSIDE))
    band = np.array([(low + high) / 2 - size // 2, high - low + 1]) / size
    return np.where((sums[:, -1] > 0) & (size >= 16), band, np.nan)
