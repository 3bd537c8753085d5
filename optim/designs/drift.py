"""A noise power that wanders or comes in bursts, fitted as a hidden Markov chain.

The power lasts to the next sample with the chance `memory`, and is otherwise drawn anew.
"""

import math
from typing import NamedTuple

import numpy as np

from . import fitting

_LEVELS, _PASSES, _INNER_STEPS = 6, 16, 20
_BLOCK = 32
_LEAST_VARIANCE = 0.004
"""Of the power's logarithm. Less is within 0.3 dB, and could be chance."""
_LEAST_PRIOR, _LEAST_STEP = 1e-4, 0.15


class Drift(NamedTuple):
    levels: np.ndarray
    prior: np.ndarray
    memory: float
    track: np.ndarray | float
    """The likely level at each sample."""


STEADY = Drift(np.ones(1), np.ones(1), 1.0, 1.0)


def fit_drift(energies: np.ndarray) -> Drift:
    """By the Baum-Welch method, from rows of the energies of uncorrelated samples.

    At each level an energy follows the same mixture, so that lone impulses need no level.
    """
    floor = fitting.least_power(energies)
    logs = np.log(np.maximum(energies, floor))
    logs -= logs.mean()
    if np.mean([np.mean(logs[:, lag:] * logs[:, :-lag]) for lag in range(1, 17)]) < _LEAST_VARIANCE:
        return STEADY
    bins, _, means = fitting.binned(energies)
    bins = bins.reshape(energies.shape).T
    blocks = logs[:, : logs.shape[1] // _BLOCK * _BLOCK].reshape(-1, _BLOCK).mean(1)
    lowest, highest = np.quantile(blocks, [0.02, 0.999])
    levels = np.exp(np.linspace(lowest, highest, _LEVELS))
    prior, memory = np.full(_LEVELS, 1 / _LEVELS), 0.99
    weights, powers = np.array([0.99, 0.01]), 100 * floor * np.array([1.0, 30.0])

    def terms() -> np.ndarray:
        """On the axes (component, level, bin), and scaled within each bin."""
        totals = np.outer(powers, levels)[:, :, None]
        found = np.log(weights[:, None, None] / totals) - means / totals
        return np.exp(found - found.max((0, 1))) + 1e-100

    chances = np.ones(0)
    for _ in range(_PASSES):
        chances, draws = _smoothed(terms().sum(0).T[bins], prior, memory)
        prior = (draws + 1e-9) / (draws + 1e-9).sum()
        memory = 1 - max(draws.sum() - len(energies), 1) / bins[1:].size
        counts = np.stack(
            [np.bincount(bins.ravel(), x.ravel()) for x in np.moveaxis(chances, 2, 0)]
        )
        for _ in range(_INNER_STEPS):
            shares = terms()
            shares = shares * (counts / shares.sum(0)) + 1e-12
            sums = shares @ np.maximum(means, floor / 2)
            weights = shares.sum((1, 2)) / shares.sum()
            levels = (sums / powers[:, None]).sum(0) / shares.sum((0, 2))
            powers = (sums / levels).sum(1) / shares.sum((1, 2))

    levels /= math.exp(prior @ np.log(levels))
    track = np.exp((chances * np.log(levels)).sum(2)).T
    # Levels that came out nearly equal become one, and unused ones go, as each costs time.
    steps = np.round(np.log(levels / levels[prior.argmax()]) / _LEAST_STEP).astype(int)
    shares, sums = (np.bincount(steps - steps.min(), x) for x in (prior, prior * levels))
    shares, sums = shares[shares > _LEAST_PRIOR], sums[shares > _LEAST_PRIOR]
    return Drift(sums / shares, shares / shares.sum(), memory, track)


def _smoothed(
    densities: np.ndarray, prior: np.ndarray, memory: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each level's chance on the axes (sample, row, level), and how often it was drawn anew."""
    forward, before, ones = np.empty_like(densities), prior, np.ones(len(prior))
    for n, density in enumerate(densities):
        density /= ((before * density) @ ones)[:, None]
        forward[n] = before * density
        before = memory * forward[n] + (1 - memory) * prior
    later, draws = np.ones_like(densities[0]), np.zeros_like(prior)
    for n in reversed(range(len(densities))):
        forward[n] *= later
        onward = densities[n] * later
        draws += (1 - memory if n else 1) * prior * onward.sum(0)
        later = memory * onward + (1 - memory) * (onward @ prior)[:, None]
    return forward, draws
