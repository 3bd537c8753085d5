"""The exact tails of a block's energy and correlation, in float64."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import scipy

if TYPE_CHECKING:
    from ..blocks.scenario import Band

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_MOST_PANELS = 4000
_GAINS = (1e-13, 40.0)

Tail = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Of a level and an SNR, both relative to the true noise power."""


@dataclasses.dataclass(frozen=True)
class BandLaw:
    band: "Band"
    gain_db: float | None
    """That of one receiver, or None for the law of them all."""

    is_real = False

    @property
    def samples(self) -> int:
        return self.band.samples

    @property
    def is_white_noise(self) -> bool:
        return not self.band.has_signal and not self.band.noise_uncertainty_db

    @property
    def receivers(self) -> list["BandLaw"]:
        return self._receivers

    @functools.cached_property
    def _receivers(self) -> list["BandLaw"]:
        return [BandLaw(self.band, gain) for gain in self.band.gains]

    def energy_tail(self, levels: np.ndarray) -> np.ndarray | None:
        band, count = self.band, self.samples
        if not band.has_signal or (band.signal == "gaussian" and band.receivers == 1):
            return self._mean(
                levels,
                1,
                lambda x, snr: scipy.special.gammaincc(count, np.maximum(x, 0) / (1 + snr)),
            )
        if band.has_constant_power:
            return self._mean(levels, 1, lambda x, snr: noncentral_tail(x, count, count * snr))
        return None

    def correlation_tail(self, levels: np.ndarray, is_coherent: bool) -> np.ndarray | None:
        count = self.samples
        if self.band.has_signal and not self.band.has_constant_power:
            return None
        if is_coherent:
            return self._mean(
                levels, 0.5, lambda x, snr: scipy.special.ndtr(np.sqrt(2 * count * snr) - x)
            )
        return self._mean(levels, 1, lambda x, snr: noncentral_tail(x, 1, count * snr))

    def _mean(self, levels: np.ndarray, degree: float, tail: Tail) -> np.ndarray | None:
        """Average a statistic that scales as the noise power to `degree` over fading and noise."""
        (snrs, snr_weights), (noises, noise_weights) = self._snrs, self._noise_powers
        if min(len(snrs), len(noises)) > 1:
            return None
        weights = snr_weights * noise_weights
        return np.array(
            [tail(level / noises**degree, snrs / noises) @ weights for level in levels]
        ).clip(0, 1)

    @functools.cached_property
    def _noise_powers(self) -> tuple[np.ndarray, np.ndarray]:
        reach = self.band.noise_uncertainty_db * math.log(10) / 10
        if not reach:
            return np.ones(1), np.ones(1)
        logs, weights = _panels(-reach, reach, min(1 / math.sqrt(self.samples), 0.25))
        return np.exp(logs), weights / (2 * reach)

    @functools.cached_property
    def _snrs(self) -> tuple[np.ndarray, np.ndarray]:
        band = self.band
        mean = 10 ** ((band.snr_db + (self.gain_db or 0)) / 10) * band.has_signal
        if not mean or band.fading == "none":
            return np.array([mean]), np.ones(1)
        least = 0 if band.admissible_db is None else 10 ** (band.admissible_db / 10)
        top = _GAINS[1] if band.is_occupied else min(least / mean, _GAINS[1])
        k = band.k_factor if band.fading == "rician" else 0
        width = min(3 / math.sqrt(self.samples), 0.25, 1.5 / math.sqrt(k + 1))
        logs, weights = _panels(math.log(_GAINS[0] * min(top, 1)), math.log(top), width)
        scaled = np.sqrt((k + 1) * np.exp(logs))
        weights *= (
            scaled**2 * np.exp(-((scaled - k**0.5) ** 2)) * scipy.special.i0e(2 * scaled * k**0.5)
        )
        return least * band.is_occupied + mean * np.exp(logs), weights / weights.sum()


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
