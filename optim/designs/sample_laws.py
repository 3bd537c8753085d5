"""The law of a sample at each noise power and SNR: known where it can be, and otherwise fitted."""

import functools
import math
from typing import Any

import numpy as np

from ...detectors.change.log_ratio import LogRatio, SampleLaw
from ...engine.models.source import Source
from . import draws, fitting
from .fitting import Mixture, energy, gaussian

_ORDER_TOLERANCE = 0.03
"""The share of a sample's information that fewer taps may lose."""
_FEWEST_ROWS, _ROWS_IN_ALL = 64, 4096

Law = tuple[Mixture, np.ndarray]
"""The prediction error's mixture, and the taps."""


class SampleLaws:
    """Of one receiver, or of the sum of several under the weights `combining`."""

    def __init__(
        self, source: Source, combining: np.ndarray | None, turning: np.ndarray | None
    ) -> None:
        self.source, self.turning = source, turning
        self.combining = np.ones(1) if combining is None else combining
        self.occupied = getattr(source, "occupied", None)
        self.has_white_noise = source.noise is None and not source.noise_correlation
        self.has_white_signal = source.signal == "gaussian" and self.occupied is None
        # An impulse at any receiver reaches the sum. They stand as one kind, of their mean power.
        chance = 1 - (1 - source.impulse_probability) ** len(self.combining)
        power = 10 ** (source.impulse_db / 10) * source.impulse_probability / (chance or 1)
        weights = np.array([1 - chance, chance])
        self.impulses = Mixture(weights[weights > 0], np.array([0, power])[weights > 0])

    def ratio(
        self, levels: np.ndarray, snrs: np.ndarray, order: int = 0, blanking: float = math.inf
    ) -> LogRatio:
        """A chart for each of `levels`, and for each with each row of `snrs`, by receiver."""
        typical = levels.mean(), float(np.median(snrs))
        if self.has_white_signal and not order:
            noise = gaussian(1) if self.source.noise is None else self._noise_mixture

            def law(level: float, snr: float) -> Law:
                return Mixture(noise.weights, level * noise.powers + snr), np.zeros(0)
        else:
            cases = (self._fit(typical[0], snr, order, blanking)[1] for snr in (0, typical[1]))
            components = max(map(fitting.components_for, cases))
            rows = max(_ROWS_IN_ALL // (len(levels) * len(np.unique(snrs))), _FEWEST_ROWS)

            @functools.cache
            def law(level: float, snr: float) -> Law:
                taps, errors = self._fit(level, snr, order, blanking, rows)
                return fitting.fit_mixture(errors, components)[0], taps

        idle = [[law(level, 0.0)] * snrs.shape[1] for level in levels]
        busy = [[law(level, snr) for snr in row] for level in levels for row in snrs]
        return LogRatio(self._stacked(idle), self._stacked(busy))

    def predictor(self, level: float, snr: float, most: int) -> tuple[int, float]:
        """How many taps are worth their cost, and the energy above which they skip a sample."""
        if self.has_white_noise and self.has_white_signal:
            return 0, fitting.NO_BLANKING
        cases = [self._samples(level, each)[: draws.ROWS // 4] for each in (0, snr)]
        blanking = fitting.blanking_for(cases[1] + self._impulse_samples[: len(cases[1])])
        information = min(snr / level - math.log1p(snr / level), 1)
        return fitting.order_for(cases, blanking, most, _ORDER_TOLERANCE * information), blanking

    def _fit(
        self, level: float, snr: float, order: int, blanking: float, rows: int = draws.ROWS
    ) -> tuple[np.ndarray, np.ndarray]:
        # A sample's own impulse is added to the law afterwards, as rare ones would be missed here.
        samples = self._samples(level, snr, rows)
        return fitting.fit_taps(samples, samples + self._impulse_samples[:rows], order, blanking)

    def _samples(self, level: float, snr: float, rows: int = draws.ROWS) -> np.ndarray:
        if snr and self.occupied is not None:
            return self._signal[:rows]
        noise, signal = self._noise[:rows], self._signal[:rows]
        if self.source.noise is None:
            noise = noise / math.sqrt(energy(noise).mean())
        # A chance overlap of the two would pass for part of a weak signal's power.
        overlap = np.vdot(noise, signal) / np.vdot(noise, noise)
        return math.sqrt(level) * noise + math.sqrt(snr) * (signal - overlap * noise)

    def _stacked(self, laws: list[list[Law]]) -> SampleLaw:
        """From a law for each chart and receiver."""
        mixtures = np.array([[law[0].plus(self.impulses) for law in row] for row in laws])
        weights, powers = mixtures.transpose(2, 3, 0, 1)
        taps: Any = np.array([[law[1] for law in row] for row in laws]).transpose(2, 0, 1)
        return SampleLaw(weights, powers, np.stack([taps.real, taps.imag]) if len(taps) else None)

    @functools.cached_property
    def _noise(self) -> np.ndarray:
        rows = draws.part_samples(self.source.background)
        return np.asarray(sum(x * np.roll(rows, n, 0) for n, x in enumerate(self.combining)))

    @functools.cached_property
    def _noise_mixture(self) -> Mixture:
        energies = energy(self._noise)
        return fitting.fit_mixture(energies, fitting.components_for(energies))[0]

    @functools.cached_property
    def _signal(self) -> np.ndarray:
        if self.occupied is not None:
            return draws.part_samples(self.occupied)
        return draws.waveforms(self.source) * (1 if self.turning is None else self.turning)

    @functools.cached_property
    def _impulse_samples(self) -> np.ndarray:
        rng, shape = np.random.default_rng(0), (draws.ROWS, draws.LENGTH)
        powers = rng.choice(self.impulses.powers, shape, p=self.impulses.weights)
        return np.sqrt(powers / 2) * (rng.standard_normal(shape) + 1j * rng.standard_normal(shape))
