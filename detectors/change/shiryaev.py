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
    """Shiryaev's Bayesian rule, for a signal of known SNR that appears at a known rate.

    A sample of energy e, in noise powers, updates the statistic R::

        ln L = e r / (1 + r) - ln(1 + r)
        R <- (1 + R) L / (1 - p)

    p R is the posterior odds that the change has come. Thresholds are on the linear scale.

    Args:
        snr_db: The SNR r that it is designed for, in dB.
        p: The probability of a change per sample.
        already_changed: The probability q that the change precedes the first sample. R starts at
            q / ((1 - q) p).
        disappearance: Whether to use 1 / L instead, and so detect the signal's end.

    References:
        Shiryaev, "On optimum methods in quickest detection problems", Theory of Probability and Its
        Applications 8, 1963.

    Example:
        >>> from quicksense import detectors
        >>> path, _ = detectors.trajectory(detectors.shiryaev(snr_db=0, p=0.01), [1, 4, 4])
        >>> print(f"{path[-1]:.1f}")
        29.3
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
