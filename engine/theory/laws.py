"""The exact tails of a block's energy and correlation, in float64."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_MOST_PANELS = 4000
_GAINS = (1e-13, 40.0)

Quadrature = tuple[np.ndarray, np.ndarray]
"""Nodes and their weights."""
Tail = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Of a level and an SNR, both relative to the true noise power."""


class Gains(NamedTuple):
    """The law of a receiver's SNR about its mean."""

    fading: str
    shape: float
    """Rice's K or Nakagami's m."""
    shadowing_db: float
    least_snr: float = 0.0
    most_snr: float = math.inf
    """Under Rayleigh fading, the SNR may be known to lie above or below a level."""

    def snrs(self, mean: float, width: float) -> Quadrature | None:
        """With nodes that follow a step of this `width` in the logarithm."""
        if self.fading == "none" and not self.shadowing_db:
            return np.array([mean]), np.ones(1)
        if self.fading == "none":
            spread = self.shadowing_db * math.log(10) / 10
            logs, weights = _panels(-8 * spread, 8 * spread, min(width, spread))
            weights *= np.exp(-((logs / spread) ** 2) / 2)
            return mean * np.exp(logs), weights / weights.sum()
        if self.shadowing_db:
            return None
        k = 0 if self.fading == "rayleigh" else self.shape
        top, width = min(self.most_snr / mean, _GAINS[1]), min(width, 1.5 / math.sqrt(k + 1))
        logs, weights = _panels(math.log(_GAINS[0] * min(top, 1)), math.log(top), width)
        if self.fading == "nakagami":
            weights *= np.exp(k * (logs - np.expm1(logs)))
        else:
            size, direct = np.sqrt((k + 1) * np.exp(logs)), math.sqrt(k)
            weights *= (
                size**2 * np.exp(-((size - direct) ** 2)) * scipy.special.i0e(2 * size * direct)
            )
        return self.least_snr + mean * np.exp(logs), weights / weights.sum()


@dataclasses.dataclass(frozen=True)
class BandLaw:
    """White Gaussian noise, and a signal whose gain holds still over the block."""

    samples: int
    waveform_energy: str | None
    """The law of the sent signal's: "none", "fixed" or "gamma". None if no tail follows from it."""
    snrs_db: tuple[float, ...]
    """The mean at each receiver."""
    gains: Gains
    noise_db: float
    noise_uncertainty_db: float

    is_real = False

    @property
    def is_white_noise(self) -> bool:
        return self.waveform_energy == "none" and not (self.noise_db or self.noise_uncertainty_db)

    @property
    def receivers(self) -> list["BandLaw"]:
        return self._receivers

    @functools.cached_property
    def _receivers(self) -> list["BandLaw"]:
        return [dataclasses.replace(self, snrs_db=(snr_db,)) for snr_db in self.snrs_db]

    def energy_tail(self, levels: np.ndarray) -> np.ndarray | None:
        count = self.samples
        if self.waveform_energy in ("none", "gamma"):
            return self._mean(
                levels,
                1,
                lambda x, snr: scipy.special.gammaincc(count, np.maximum(x, 0) / (1 + snr)),
            )
        if self.waveform_energy == "fixed":
            return self._mean(levels, 1, lambda x, snr: noncentral_tail(x, count, count * snr))
        return None

    def correlation_tail(self, levels: np.ndarray, is_coherent: bool) -> np.ndarray | None:
        count = self.samples
        if self.waveform_energy not in ("none", "fixed"):
            return None
        if is_coherent:
            return self._mean(
                levels, 0.5, lambda x, snr: scipy.special.ndtr(np.sqrt(2 * count * snr) - x)
            )
        return self._mean(levels, 1, lambda x, snr: noncentral_tail(x, 1, count * snr))

    def _mean(self, levels: np.ndarray, degree: float, tail: Tail) -> np.ndarray | None:
        """Average a statistic that scales as the noise power to `degree` over fading and noise."""
        if self._snrs is None:
            return None
        (snrs, snr_weights), (noises, noise_weights) = self._snrs, self._noise_powers
        if min(len(snrs), len(noises)) > 1:
            return None
        weights = snr_weights * noise_weights
        return np.array(
            [tail(level / noises**degree, snrs / noises) @ weights for level in levels]
        ).clip(0, 1)

    @functools.cached_property
    def _noise_powers(self) -> Quadrature:
        centre, reach = 10 ** (self.noise_db / 10), self.noise_uncertainty_db * math.log(10) / 10
        if not reach:
            return np.array([centre]), np.ones(1)
        logs, weights = _panels(-reach, reach, min(1 / math.sqrt(self.samples), 0.25))
        return centre * np.exp(logs), weights / (2 * reach)

    @functools.cached_property
    def _snrs(self) -> Quadrature | None:
        if self.waveform_energy == "none":
            return np.zeros(1), np.ones(1)
        return self.gains.snrs(10 ** (self.snrs_db[0] / 10), min(3 / math.sqrt(self.samples), 0.25))


def _panels(low: float, high: float, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Legendre nodes and weights on panels that are narrow enough to follow a tail's step."""
    count = min(math.ceil((high - low) / width), _MOST_PANELS)
    half = (high - low) / count / 2
    nodes = low + half * (2 * np.arange(count)[:, None] + 1 + _NODES)
    return nodes.ravel(), np.tile(half * _WEIGHTS, count)


def noncentral_tail(level: np.ndarray, samples: float, signal_energy: np.ndarray) -> np.ndarray:
    level = np.maximum(level, 0)
    if not signal_energy.any():
        return scipy.special.gammaincc(samples, level + signal_energy)
    level, signal_energy = np.broadcast_arrays(level, signal_energy)
    score = (level - samples - signal_energy) / np.sqrt(samples + 2 * signal_energy)
    # SciPy's series is slow or overflows far out in the tails, where the answer is plain.
    is_near, tail = (score > -12) & (score < 60), (score < 0).astype(float)
    tail[is_near] = scipy.stats.ncx2.sf(2 * level[is_near], 2 * samples, 2 * signal_energy[is_near])
    return tail
