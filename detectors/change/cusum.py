"""Page's cumulative sum."""

import jax
import jax.numpy as jnp

from ..contract import Chain, Detector, Observation
from ..likelihood import linear_snr, log_likelihood_ratio
from ..support import checks


class Cusum(Detector):
    """C <- max(0, C + ln L), from 0, for a signal at `snr_db`. Thresholds are on the log scale.

    With `disappearance`, it adds -ln L and detects the signal's end.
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
