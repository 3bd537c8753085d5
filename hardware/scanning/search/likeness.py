"""Whether samples look like noise, apart from their power."""

import numpy as np

from .arrays import CELL, CELLS_PER_FRAME, power_of, spaced
from .cells import Cells, power_variance

STEADY = 0.6
"""A power variance under this is a signal's. A constant envelope has it at an SNR of 2.4 dB."""


def is_steady(cells: Cells, is_chosen: np.ndarray) -> bool:
    # Noise under one step flips between two levels, and its envelope may be constant too.
    is_coarse = float(cells.power[is_chosen].mean()) < cells.step**2
    return not is_coarse and power_variance(cells, is_chosen) < STEADY


def is_like_noise(
    cells: Cells, is_chosen: np.ndarray, is_noise: np.ndarray, tolerance: float = 0.15
) -> bool:
    """Whether the chosen cells are as Gaussian as noise, and have the spectrum of `is_noise`."""
    if not is_chosen.any() or is_steady(cells, is_chosen):
        return False
    if not is_noise.any():
        return True
    own, other = (_autocorrelation(cells, each) for each in (is_chosen, is_noise))
    fewest = min(np.count_nonzero(is_chosen), np.count_nonzero(is_noise), 2**12)
    return float(np.abs(own - other).max()) < tolerance + 2 * (fewest * CELL / 2) ** -0.5


def _autocorrelation(cells: Cells, is_chosen: np.ndarray) -> np.ndarray:
    """At the first few lags. It needs no whole frame, which a short gap would not hold."""
    x = cells.samples.reshape(-1, CELL)[spaced(np.flatnonzero(is_chosen), 2**12)]
    lagged = [np.mean(x[:, lag:] * x[:, :-lag].conj()) for lag in range(1, CELL // 2 + 1)]
    return np.array(lagged) / max(float(power_of(x).mean()), 1e-30)


def whole_frames(is_chosen: np.ndarray) -> np.ndarray:
    """The frames whose cells are chosen, but for a few at their edges."""
    counts = np.count_nonzero(is_chosen.reshape(-1, CELLS_PER_FRAME), 1)
    return np.flatnonzero(counts >= CELLS_PER_FRAME * 3 // 4)


def is_tone(cells: Cells, is_chosen: np.ndarray) -> bool:
    """Whether what is steady in the chosen cells is one unmodulated line, as a spur is."""
    frames, lag = whole_frames(is_chosen), 8
    frames = spaced(np.intersect1d(frames, frames + lag), 2**7)
    if not len(frames):
        return False
    rows = cells.samples.reshape(-1, CELLS_PER_FRAME * CELL)
    coherence = (
        abs(np.mean(rows[frames] * rows[frames - lag].conj())) / power_of(rows[frames]).mean()
    )
    return bool(coherence > 0.9 * steady_share(cells, is_chosen))


def steady_share(cells: Cells, is_chosen: np.ndarray) -> float:
    """The share of the power that has a constant envelope, from the second and fourth moments."""
    return max(1 - power_variance(cells, is_chosen), 0) ** 0.5
