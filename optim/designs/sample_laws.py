"""The law of a sample at each noise power and SNR: known where it can be, and otherwise fitted."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...detectors.change.log_ratio import LogRatio, SampleLaw
from . import draws, fitting
from .background import Background
from .fitting import Mixture, energy

_ORDER_TOLERANCE = 0.03
"""The share of a sample's information that fewer taps may lose."""
_FEWEST_ROWS, _ROWS_IN_ALL = 64, 4096

Law = tuple[Mixture, np.ndarray]
"""The prediction error's mixture, and the taps."""


class SampleLaws:
    """`turning` holds rows of the channel's phasor, if that moves."""

    def __init__(self, background: Background, turning: np.ndarray | None) -> None:
        self.background, self.turning = background, turning
        self.source = source = background.source
        self.occupied = getattr(source, "occupied", None)
        self.has_white_noise = source.noise is None and not source.noise_correlation
        self.has_white_signal = source.signal == "gaussian" and self.occupied is None
        # An impulse at any receiver reaches the sum. They stand as one kind, of their mean power.
        chance = 1 - (1 - source.impulse_probability) ** len(background.combining)
        power = 10 ** (source.impulse_db / 10) * source.impulse_probability / (chance or 1)
        weights = np.array([1 - chance, chance])
        self.impulses = Mixture(weights[weights > 0], np.array([0, power])[weights > 0])

    def ratio(
        self, levels: np.ndarray, snrs: np.ndarray, order: int = 0, blanking: float = math.inf
    ) -> LogRatio:
        """A chart for each of `levels`, and for each with each row of `snrs`, by receiver."""
        law = self._known_law
        if order or not self.has_white_signal:
            law = self._law_fitter(levels, snrs, order, blanking)
        idle = [[law(level, 0.0)] * snrs.shape[1] for level in levels]
        busy = [[law(level, snr) for snr in row] for level in levels for row in snrs]
        return LogRatio(self._stacked(idle), self._stacked(busy))

    def predictor(self, level: float, snr: float, most: int) -> tuple[int, float]:
        """How many taps are worth their cost, and the energy above which they skip a sample."""
        if self.has_white_noise and self.has_white_signal:
            return 0, fitting.NO_BLANKING
        cases = [self._samples(level, each) for each in (0, snr)]
        blanking = fitting.blanking_for(cases[1] + self._impulse_samples)
        information = min(snr / level - math.log1p(snr / level), 1)
        return fitting.order_for(cases, blanking, most, _ORDER_TOLERANCE * information), blanking

    def _known_law(self, level: float, snr: float) -> Law:
        """A white Gaussian signal adds its power to each component of the noise."""
        noise = self.background.mixture
        return Mixture(noise.weights, level * noise.powers + snr), np.zeros(0)

    def _law_fitter(
        self, levels: np.ndarray, snrs: np.ndarray, order: int, blanking: float
    ) -> Callable[[float, float], Law]:
        """All its laws have as many components as a typical chart needs."""
        typical = float(np.median(levels)), float(np.median(snrs))
        cases = (self._fit(typical[0], snr, order, blanking)[1] for snr in (0, typical[1]))
        components = max(map(fitting.components_for, cases))
        rows = max(_ROWS_IN_ALL // (len(levels) * len(np.unique(snrs))), _FEWEST_ROWS)

        @functools.cache
        def law(level: float, snr: float) -> Law:
            taps, errors = self._fit(level, snr, order, blanking, rows)
            return fitting.fit_mixture(errors, components)[0], taps

        return law

    def _fit(
        self, level: float, snr: float, order: int, blanking: float, rows: int = draws.ROWS
    ) -> tuple[np.ndarray, np.ndarray]:
        # A sample's own impulse is added to the law afterwards, as rare ones would be missed here.
        samples = self._samples(level, snr, rows)
        return fitting.fit_taps(samples, samples + self._impulse_samples[:rows], order, blanking)

    def _samples(self, level: float, snr: float, rows: int = draws.ROWS) -> np.ndarray:
        if snr and self.occupied is not None:
            return self._signal[:rows]
        noise, signal = self.background.samples[:rows], self._signal[:rows]
        if self.source.noise is None:
            noise = noise / math.sqrt(energy(noise).mean())
        # A chance overlap of the two would pass for part of a weak signal's power.
        overlap = np.mean(noise.conj() * signal) / max(energy(noise).mean(), 1e-30)
        return math.sqrt(level) * noise + math.sqrt(snr) * (signal - overlap * noise)

    def _stacked(self, laws: list[list[Law]]) -> SampleLaw:
        """From a law for each chart and receiver."""
        mixtures = np.array([[law[0].plus(self.impulses) for law in row] for row in laws])
        weights, powers = mixtures.transpose(2, 3, 0, 1)
        taps: Any = np.array([[law[1] for law in row] for row in laws]).transpose(2, 0, 1)
        return SampleLaw(weights, powers, np.stack([taps.real, taps.imag]) if len(taps) else None)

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
