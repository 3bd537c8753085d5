"""A source's background noise, as a power that may drift times a noise that does not."""

import functools

import numpy as np

from ...engine.models.source import Source
from . import draws, fitting
from .drift import STEADY, Drift, fit_drift
from .fitting import Mixture

_WHITE_ENOUGH = 0.01
"""In nats per sample."""


class Background:
    """At one receiver, or in the sum of several under the weights `combining`."""

    def __init__(self, source: Source, combining: np.ndarray | None) -> None:
        self.source = source
        self.combining = np.ones(1) if combining is None else combining

    @functools.cached_property
    def drift(self) -> Drift:
        if self.source.noise is None:
            return STEADY
        # Correlated samples have correlated energies too, which are no drift.
        rows, blanking = self._drawn, fitting.blanking_for(self._drawn)
        order = fitting.order_for([rows], blanking, fitting.MOST_TAPS, _WHITE_ENOUGH)
        drift = fit_drift(fitting.fit_taps(rows, rows, order, blanking)[1])
        if drift is STEADY:
            return drift
        return drift._replace(track=np.pad(drift.track, ((0, 0), (order, 0)), "edge"))

    @functools.cached_property
    def samples(self) -> np.ndarray:
        """Rows of the noise with its drift taken out."""
        return self._drawn / np.sqrt(self.drift.track)

    @functools.cached_property
    def mixture(self) -> Mixture:
        """The law of one of those samples."""
        if self.source.noise is None:
            return Mixture(np.ones(1), np.ones(1))
        energies = fitting.energy(self.samples)
        return fitting.fit_mixture(energies, fitting.components_for(energies))[0]

    @functools.cached_property
    def _drawn(self) -> np.ndarray:
        rows = draws.part_samples(self.source.background)
        return np.asarray(sum(x * np.roll(rows, n, 0) for n, x in enumerate(self.combining)))
