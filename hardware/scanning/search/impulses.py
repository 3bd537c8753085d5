"""A noise blanker: a cell far above the median of its neighbours is turned down to that median."""

import math

import numpy as np

from .arrays import CELL, spaced

_LEAST_REACH, _MOST_REACH = 3, 16
_CLEAR = 1.8
"""Gaussian noise hardly ever exceeds its neighbours by this power of the ratio that is blanked."""
_MANY = 2e-3
_CHANCE_OF_A_CLUSTER = 1e-9


def blank(samples: np.ndarray, power: np.ndarray, least: float) -> tuple[int, int, np.ndarray]:
    """Change both arrays. Return the count of clear impulses, the longest removable, and the cells.

    The more impulses there are, the more neighbours are asked, so that a chance cluster of them
    does not pass for a burst. No cell is compared with less than `least`.
    """
    ratio = _ratio(power, least)
    found = _outliers(power, ratio, _LEAST_REACH, least)
    level = _medians(power, found, _LEAST_REACH, least)
    clear = int(np.count_nonzero(power[found] > ratio**_CLEAR * level))
    share, reach = 2.5 * clear / len(power), _LEAST_REACH
    while (
        reach < _MOST_REACH
        and math.comb(2 * reach + 1, reach) * share ** (reach + 1) > _CHANCE_OF_A_CLUSTER
    ):
        reach += 1
    if reach > _LEAST_REACH:
        # Where there are many, there are also many that are only a little above the noise.
        found = _outliers(power, ratio ** (0.75 if share > _MANY else 1), reach, least)
        level = _medians(power, found, reach, least)
    is_clear = power[found] > ratio**_CLEAR * level
    samples.reshape(-1, CELL)[found] *= np.sqrt(level / power[found])[:, None]
    power[found] = level
    return clear, reach * CELL, found[is_clear]


def _ratio(power: np.ndarray, least: float) -> float:
    """What counts as far above. It is more for coloured noise, whose cells differ more."""
    one, other = (np.maximum(spaced(x, 2**12), least) for x in (power[2:], power[:-2]))
    is_used = (one > 0) & (other > 0)
    if not is_used.any():
        return 3
    deviation = float(np.median(np.abs(np.log(one[is_used] / other[is_used])))) / 0.954
    return float(np.clip(math.exp(3.2 * min(deviation, 1)), 3, 20))


def _outliers(power: np.ndarray, ratio: float, reach: int, least: float) -> np.ndarray:
    """The cells that exceed `ratio` times the median of those within `reach`."""
    bar, padded = power / np.float32(ratio), np.pad(power, reach)
    lower = np.zeros(len(power), np.uint8)
    for shift in range(2 * reach + 1):
        lower += (padded[shift : shift + len(power)] < bar).view(np.uint8)
    return np.flatnonzero((lower > reach) & (bar > least))


def _medians(power: np.ndarray, cells: np.ndarray, reach: int, least: float) -> np.ndarray:
    around = np.pad(power, reach)[cells[:, None] + np.arange(2 * reach + 1)]
    return np.maximum(np.sort(around)[:, reach], np.float32(least))
