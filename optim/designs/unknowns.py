"""The noise powers and gains that a receiver does not know, as grids with their priors."""

import math
from typing import NamedTuple

import numpy as np

from ...engine.models.source import Source
from . import draws
from .background import Background
from .fitting import energy

_MOST_CHARTS, _MOST_LEVELS, _MOST_GAINS = 96, 32, 8
_GAIN_STEP = 0.7
"""In nepers, where a signal is strong enough to be found."""
_CERTAIN_SNR = 100
"""Any stronger signal is found at once, so one chart serves them all."""
_HELD_HALF_LIVES = 2.5
"""A held gain predicts a smoothly moving one best if it outlasts the correlation this much."""


class Grid(NamedTuple):
    values: np.ndarray
    prior: np.ndarray


ONE = Grid(np.ones(1), np.ones(1))


class Unknowns(NamedTuple):
    levels: Grid
    """The background's power, as far as it stays fixed in a realization."""
    drift: Grid
    """The factor on that power which moves."""
    slow: Grid
    """The power gain that stays fixed in a realization."""
    fast: Grid
    gain_memory: float
    turning: np.ndarray | None
    """Rows of the moving gain's phasor, which blurs a waveform's correlation."""

    @property
    def noise(self) -> Grid:
        return Grid(*map(np.kron, self.levels, self.drift))

    @property
    def gains(self) -> Grid:
        return Grid(*map(np.kron, self.slow, self.fast))


def unknowns_of(background: Background, snr: float, p: float) -> Unknowns:
    """For a receiver at the mean linear `snr`."""
    source, combining = background.source, background.combining
    drift = Grid(background.drift.levels, background.drift.prior)
    # In the 1/p samples before a change, powers that differ by less than this look alike.
    resolution = math.sqrt(p)
    level = 10 ** (source.noise_db / 10)
    slow, fast, memory, turning = ONE, ONE, 1.0, None
    fading = {"fading": source.fading, "k_factor": source.k_factor, "m": source.m}
    moving, steady = (fading, {}) if source.doppler else ({}, fading)
    gains = draws.steady_gains(Source(shadowing_db=source.shadowing_db, **steady))
    gains = _mean_over_receivers(np.sqrt(gains), combining) ** 2
    most = _MOST_GAINS
    if not source.has_steady_gain:
        path = draws.amplitudes(Source(doppler=source.doppler, channel=source.channel, **moving))
        turning, powers = np.exp(1j * np.angle(path)), energy(path)
        most = _MOST_GAINS if len(gains) == 1 else 5
        fast = _gain_grid(powers.ravel(), snr / level, resolution, most)
        memory = _memory(powers) if len(fast.values) > 1 else 1.0
    if len(gains) > 1:
        slow = _gain_grid(gains, snr / level, resolution, most)

    levels = ONE
    if reach := source.noise_uncertainty_db * math.log(10) / 10:
        room = min(
            _MOST_LEVELS, _MOST_CHARTS // math.prod(len(x.prior) for x in (drift, slow, fast))
        )
        logs = reach * (2 * (np.arange(draws.GAINS) + 0.5) / draws.GAINS - 1)
        logs = np.log(_mean_over_receivers(np.exp(logs), combining))
        count = min(math.ceil(np.ptp(logs) / (1.5 * resolution)), room)
        centres, prior = _cells(logs, logs, max(count, 3))
        levels = Grid(np.exp(centres), prior)
    levels = levels._replace(values=level * levels.values)
    return Unknowns(levels, drift, slow, fast, memory, turning)


def _mean_over_receivers(values: np.ndarray, combining: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(0)
    return combining**2 @ np.stack([rng.permutation(values) for _ in combining])


def _cells(values: np.ndarray, places: np.ndarray, count: int) -> Grid:
    """The mean and the share of the values in each of `count` equal cells of their places."""
    cells = np.digitize(places, np.linspace(places.min(), places.max(), count + 1)[1:-1])
    counts = np.bincount(cells)
    is_used = counts > 0
    return Grid(np.bincount(cells, values)[is_used] / counts[is_used], counts[is_used] / len(cells))


def _gain_grid(gains: np.ndarray, snr: float, resolution: float, most: int) -> Grid:
    """Cells are even in the SNR where it is too weak to find, and in its logarithm above that."""
    warped = np.arcsinh(gains * (snr / resolution))
    top = min(np.quantile(warped, 0.995), math.asinh(_CERTAIN_SNR / resolution))
    places = np.minimum(warped, top)
    count = min(math.ceil(np.ptp(places) / _GAIN_STEP), most)
    centres, prior = _cells(warped, places, max(count, 1))
    return Grid(np.sinh(centres) * (resolution / snr), prior)


def _memory(powers: np.ndarray) -> float:
    """The chance per sample that a gain lasts, from the lag that halves its correlation."""
    lags = np.unique(np.geomspace(1, powers.shape[1] - 1, 48).astype(int))
    changes = np.array([np.mean((powers[:, lag:] - powers[:, :-lag]) ** 2) for lag in lags])
    correlations = 1 - changes / (2 * powers.var())
    first = np.argmax(correlations < 0.5) if correlations.min() < 0.5 else -1
    held = _HELD_HALF_LIVES if lags[first] > 1 else 1
    return float(max(correlations[first], 1e-3) ** (1 / (held * lags[first])))
