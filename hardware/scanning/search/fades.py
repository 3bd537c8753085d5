"""Whether a gap at the noise's level may be a fade of the burst around it.

A signal with a Gaussian envelope sinks into the noise without having ended, for about as long as
that envelope moves as one. This is called its memory here, and is counted in samples.
"""

import numpy as np
import scipy

from .arrays import CELL, CELLS_PER_FRAME, power_of
from .cells import BANDS, Cells
from .floor import Floor
from .profile import WHOLE_BAND, Profile

_CAUTION = 1.2
"""How much longer than the inverse of its bandwidth a signal's memory is taken to be."""
_SLOWEST = 128
"""A channel's memory. Gaps that were bridged look like fades, and must not justify longer ones."""
_STEEPEST = 2.5
"""The most power beside a slow fade, over the level at which an edge is put."""
_FINE_CELLS, _AT_ONCE = 256, 128
_WHOLE = np.array(WHOLE_BAND)


def is_fade(
    cells: Cells,
    floor: Floor,
    profile: Profile,
    start: np.ndarray,
    stop: np.ndarray,
    gaps: np.ndarray,
    gap_level: np.ndarray,
    level: np.ndarray,
    enough: np.ndarray,
) -> np.ndarray:
    """For the gap after each of the bursts that `gaps` lists.

    Args:
        level: That of the weaker burst beside it. Levels are of the whole band, over the floor.
        enough: The log-likelihood ratio against a fade that rules it out.
    """
    width = start[gaps + 1] - stop[gaps]
    # The most of the signal that the gap can still hold. The longer it is, the less can hide there.
    unseen = 2 / np.sqrt(np.maximum(profile.samples_per_cell[WHOLE_BAND] * width, 1e-9))
    depth = np.minimum((np.maximum(gap_level - 1, 0) + unseen) / (level - 1), 1)
    # Each of the signal's independent values must have sunk that far, so they must be few.
    needed = CELL * width * (depth - 1 - np.log(depth)) / enough

    longer = gaps + (stop[gaps + 1] - start[gaps + 1] > stop[gaps] - start[gaps])
    first, last = start[longer], stop[longer]
    memory, narrowness = _own_memory(cells, floor, profile, first, last)
    # The sub-bands cannot tell how narrow the narrowest signals are.
    unresolved = np.flatnonzero(
        (narrowness > 0.4 * BANDS) & (narrowness < memory) & (memory < needed)
    )
    for done in range(0, len(unresolved), _AT_ONCE):
        own = unresolved[done : done + _AT_ONCE]
        memory[own] = np.maximum(memory[own], _coherence(cells, first[own], last[own]))
    # A channel's fade goes down to the noise gradually, where a burst that ends drops to it.
    is_gradual = _beside(profile, start, stop, gaps) < _STEEPEST * (1 + np.log(level))
    own = np.flatnonzero(is_gradual & (memory < needed) & (needed < _SLOWEST))
    memory[own] = _channel_memory(profile, first[own], last[own], width[own], memory[own])
    return memory >= needed


def _own_memory(
    cells: Cells, floor: Floor, profile: Profile, start: np.ndarray, stop: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """It is long for a narrow signal, unless its envelope is constant. The narrowness follows."""
    inner = start[:, None] + ((stop - start)[:, None] * np.linspace(0.05, 0.95, 31)).astype(int)
    noise = floor.level[start // CELLS_PER_FRAME, None]
    middle, spread = _middle_and_spread(cells.power[inner] / noise)
    middle = np.maximum(middle, 1)
    # Noise alone makes a constant envelope vary by this much.
    by_noise = (2 - 1 / middle) / middle / profile.samples_per_cell[WHOLE_BAND]
    variance = (spread / middle) ** 2 - np.minimum(by_noise, 1 / CELL)
    spectrum = cells.spectra[inner[:, 4::8] // CELLS_PER_FRAME].mean(1, float)
    narrowness = _narrowness(spectrum - noise)
    return np.maximum(narrowness * np.minimum(10 * variance, _CAUTION), 1), narrowness


def _channel_memory(
    profile: Profile, start: np.ndarray, stop: np.ndarray, width: np.ndarray, memory: np.ndarray
) -> np.ndarray:
    """From how the power varies over `width` cells, beyond what the signal's `memory` explains."""
    size = np.maximum(np.minimum(width, (stop - start) // 6), 1)
    places = start[:, None] + (stop - start - size)[:, None] * np.linspace(0.03, 0.97, 16)
    places = places.astype(int)
    middle, spread = _middle_and_spread(profile.mean(_WHOLE, places, places + size[:, None]))
    signal = np.maximum(middle - 1, 0.5)
    by_noise = (2 * signal + 1) / signal**2 / profile.samples_per_cell[WHOLE_BAND]
    variance = (spread / signal) ** 2 - 4 * (memory / CELL + by_noise) / size
    # Between its fades a burst shows only about a quarter of its variance.
    return 4 * variance * CELL * np.minimum(width, 3 * size)


def _middle_and_spread(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median of each row, and a standard deviation that a few outliers do not move."""
    rows, last = np.sort(rows).astype(float), rows.shape[1] - 1
    middle = (rows[:, last // 2] + rows[:, -1 - last // 2]) / 2
    return middle, (rows[:, -1 - last // 5] - rows[:, last // 5]) / 1.68


def _beside(profile: Profile, start: np.ndarray, stop: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The higher of the levels just before and just after each gap."""
    first, last = stop[gaps], start[gaps + 1]
    reach = np.maximum((last - first) // 4, 2)
    return np.maximum(
        profile.mean(_WHOLE, np.maximum(first - reach, start[gaps]), first),
        profile.mean(_WHOLE, last, np.minimum(last + reach, stop[gaps + 1])),
    )


def _narrowness(spectra: np.ndarray) -> np.ndarray:
    """The whole band over the width that each row fills."""
    spectra = np.maximum(spectra, 0)
    return spectra.shape[1] * (spectra**2).sum(1) / np.maximum(spectra.sum(1) ** 2, 1e-30)


def _coherence(cells: Cells, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """The samples over which each span keeps its phase, from one fine spectrum of its middle."""
    first = np.maximum(start, (start + stop - _FINE_CELLS) // 2)
    places = first[:, None] + np.arange(_FINE_CELLS)
    own = cells.samples.reshape(-1, CELL)[np.minimum(places, stop[:, None] - 1)]
    own[places >= stop[:, None]] = 0
    return _narrowness(power_of(np.asarray(scipy.fft.fft(own.reshape(len(own), -1)))).astype(float))
