"""The statistic of Wald's sequential probability ratio test."""

import jax

from ..contract import Detector, Observation
from ..likelihood import linear_snr, log_likelihood_ratio
from ..support import checks


class Sprt(Detector):
    """The statistic of Wald's sequential probability ratio test (SPRT).

    It decides whether a signal is there throughout or never. A sample of energy e, in noise
    powers, updates the sum S from 0::

        S <- S + e r / (1 + r) - ln(1 + r)

    `engine.sprt_errors` stops it between a lower and an upper bound, both on the log scale.

    Args:
        snr_db: The SNR r that it is designed for, in dB.

    References:
        Wald, "Sequential tests of statistical hypotheses", Annals of Mathematical Statistics 16,
        1945.

    Example:
        >>> from quicksense import detectors
        >>> path, _ = detectors.trajectory(detectors.sprt(snr_db=0), [1, 4, 4])
        >>> print(f"{path[-1]:.2f}")
        2.42
    """

    snr_db: float

    def __post_init__(self) -> None:
        self.check("snr_db", checks.snr_db)

    def init(self) -> float:
        return 0.0

    def step(self, state: jax.Array, observation: Observation) -> tuple[jax.Array, jax.Array]:
        total = state + log_likelihood_ratio(observation, linear_snr(self.snr_db))
        return total, total
