"""The statistic of Wald's sequential probability ratio test."""

import jax

from ..contract import Detector, Observation
from ..likelihood import linear_snr, log_likelihood_ratio
from ..support import checks


class Sprt(Detector):
    """The sum of ln L over all samples, for a signal at `snr_db` that is there throughout or never.

    `engine.sprt_errors` stops it between a lower and an upper bound, both on the log scale.
    """

    snr_db: float

    def __post_init__(self) -> None:
        self.check("snr_db", checks.snr_db)

    def init(self) -> float:
        return 0.0

    def step(self, state: jax.Array, observation: Observation) -> tuple[jax.Array, jax.Array]:
        total = state + log_likelihood_ratio(observation, linear_snr(self.snr_db))
        return total, total
