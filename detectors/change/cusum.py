"""Page's cumulative sum."""

import jax
import jax.numpy as jnp

from ..contract import Chain, Detector, Observation
from ..likelihood import linear_snr, log_likelihood_ratio
from ..support import checks


class Cusum(Detector):
    """Page's cumulative sum (CUSUM), for a signal of known SNR.

    A sample of energy e, in noise powers, updates the statistic C from 0::

        ln L = e r / (1 + r) - ln(1 + r)
        C <- max(0, C + ln L)

    Thresholds are on the log scale.

    Args:
        snr_db: The SNR r that it is designed for, in dB.
        disappearance: Whether to add -ln L instead, and so detect the signal's end.

    References:
        Page, "Continuous inspection schemes", Biometrika 41, 1954. For spectrum sensing: Lai, Fan
        and Poor, "Quickest detection in cognitive radio", IEEE GLOBECOM, 2008.

    Example:
        >>> from quicksense import detectors
        >>> path, _ = detectors.trajectory(detectors.cusum(snr_db=0), [1, 4, 4])
        >>> print(f"{path[-1]:.2f}")
        2.61
    """

    snr_db: float
    disappearance: bool = False

    def __post_init__(self) -> None:
        self.check("snr_db", checks.snr_db)

    def init(self) -> float:
        return 0.0

    def step(self, state: jax.Array, observation: Observation) -> tuple[jax.Array, jax.Array]:
        evidence = log_likelihood_ratio(observation, linear_snr(self.snr_db))
        total = state - evidence if self.disappearance else state + evidence
        # One instruction on a CPU, where jnp.maximum takes three.
        total = jnp.where(total < 0, 0, total)
        return total, total

    def chain(self) -> Chain | None:
        return None if self.disappearance else Chain(self.snr_db, 0, 0, lambda x: x, floor=0)

    def mirror(self) -> "Cusum":
        return self.replace(disappearance=not self.disappearance)
