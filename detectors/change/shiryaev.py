"""Shiryaev's Bayesian change detector."""

import jax
import jax.numpy as jnp
import numpy as np

from ..contract import Chain, Detector, Observation
from ..likelihood import linear_snr, log_likelihood_ratio, saturate
from ..support import checks, fastmath


def shiryaev_update(
    chart: jax.Array, evidence: jax.Array, p: float, elapsed: jax.Array | float
) -> jax.Array:
    """R <- (1 + R) L / (1 - p)^elapsed, where `evidence` is ln L."""
    return saturate((1 + chart) * fastmath.exp(evidence - elapsed * jnp.log1p(-p)))


class Shiryaev(Detector):
    """R <- (1 + R) L / (1 - p), for a signal at `snr_db`. Thresholds are on the linear scale.

    `p` is the probability of a change per sample. R starts at q / ((1 - q) p), where
    q = `already_changed` is the probability that the change precedes the start.
    With `disappearance`, it uses 1 / L and detects the signal's end.
    """

    snr_db: float
    p: float
    already_changed: float = 0.0
    disappearance: bool = False

    scale = "linear"
    positive = ("p", "already_changed")

    def __post_init__(self) -> None:
        self.check("snr_db", checks.snr_db)
        self.check("p", checks.change_probability)
        self.check("already_changed", lambda q: checks.number("already_changed", q, 0, 0.999))

    def init(self) -> float:
        return self.already_changed / ((1 - self.already_changed) * self.p)

    def step(self, state: jax.Array, observation: Observation) -> tuple[jax.Array, jax.Array]:
        evidence = log_likelihood_ratio(observation, linear_snr(self.snr_db))
        evidence = -evidence if self.disappearance else evidence
        chart = shiryaev_update(state, evidence, self.p, observation.elapsed)
        return chart, chart

    def chain(self) -> Chain | None:
        if self.disappearance:
            return None
        return Chain(
            self.snr_db, -np.log1p(-self.p), np.log1p(self.init()), lambda x: np.logaddexp(0, x)
        )

    def mirror(self) -> "Shiryaev":
        return self.replace(disappearance=not self.disappearance)
