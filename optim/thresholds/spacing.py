"""Grids of thresholds for a statistic whose unit, offset and sign are unknown."""

import numpy as np

from ...engine.sequential.curve import LARGEST_THRESHOLD, THRESHOLD_GROUP

SMALLEST_THRESHOLD = 1e-6
"""Stands for the limit from above 0. At 0 itself a CUSUM alarms on its first sample."""
LOWEST_LINEAR = 1 / LARGEST_THRESHOLD
OCTAVE = 2**23
"""How many float32 numbers lie within a factor of 2."""
_TINY = float(np.finfo(np.float32).tiny)
_FIRST_TOP = {"log": 12.0, "linear": 1e6}
_FIRST_LOW = {
    "log": (-LARGEST_THRESHOLD, -100, -10, -3, -1, -0.1, 0, _TINY, 1e-6, 1e-5, 1e-4, 1e-3, 0.01),
    "linear": (-LARGEST_THRESHOLD, 0, LOWEST_LINEAR, 1e-6, 1e-3),
}
_WIDENING = {"log": 3.0, "linear": 1e4}
_MOST_SPLIT = 16


def first_grid(scale: str) -> np.ndarray:
    """A guess that suits a likelihood ratio. Low thresholds cost nothing, so it has the lowest."""
    low = _FIRST_LOW[scale]
    return np.array([*low, *np.geomspace(0.02, _FIRST_TOP[scale], THRESHOLD_GROUP - len(low))])


def above(top: float, scale: str) -> np.ndarray:
    """The next grid over `top`. Each reaches further, so that a few cover every unit."""
    higher = min(top * _WIDENING[scale] * (top / _FIRST_TOP[scale]), LARGEST_THRESHOLD)
    return np.geomspace(top, higher, THRESHOLD_GROUP + 1)[1:]


def gaps(thresholds: np.ndarray) -> np.ndarray:
    """How many steps of float32 each threshold lies under the next. 1 leaves none between them."""
    return np.diff(_ranks(thresholds))


def split(thresholds: np.ndarray, intervals: np.ndarray) -> np.ndarray:
    """Points inside the first few of these intervals, even among the numbers of float32.

    Such points are geometric across decades and linear within one, so a few splits find a
    statistic of any size or offset.
    """
    ranks, chosen = _ranks(thresholds), intervals[:_MOST_SPLIT]
    inside = np.linspace(ranks[chosen], ranks[chosen + 1], THRESHOLD_GROUP // len(chosen) + 2)
    new = np.setdiff1d(inside[1:-1].round().astype(np.int64), ranks)
    sizes = (np.abs(new) + OCTAVE - 1).astype(np.int32).view(np.float32)
    return np.sign(new) * sizes.astype(float)


def between(thresholds: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """A fine grid with the same ends, that gives each interval points as its outcome changes.

    It keeps both sides of a jump, such as CUSUM's at 0.
    """
    is_jump = gaps(thresholds) <= 1
    jumps = np.flatnonzero(is_jump & (changes > 0))[:_MOST_SPLIT]
    kept = thresholds[[0, -1, *jumps, *jumps + 1]]
    weights = np.where(is_jump, 0, changes)
    if not weights.any():
        return np.unique(kept)
    distance = np.append(0, weights.cumsum())
    places = np.linspace(0, distance[-1], THRESHOLD_GROUP - len(kept) + 2)[1:-1]
    return np.union1d(np.interp(places, distance, thresholds), kept)


def neighbourhood(threshold: float, scale: str, count: int) -> tuple[np.ndarray, int]:
    """Thresholds on both sides of a positive one, and its place among them."""
    middle, reach = count // 2, 2.0 if scale == "log" else 20.0
    factors = reach ** (np.arange(-middle, middle) / middle)
    return np.minimum(threshold * factors, LARGEST_THRESHOLD), middle


def _ranks(thresholds: np.ndarray) -> np.ndarray:
    """Each one's place among the numbers of float32, without the subnormals that XLA flushes."""
    bits = np.abs(thresholds).astype(np.float32).view(np.int32).astype(np.int64)
    return np.sign(thresholds).astype(np.int64) * np.maximum(bits - (OCTAVE - 1), 1)
