"""The multi-chart Shiryaev detector, for an SNR that is one of several candidates."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..contract import Detector, Observation
from ..likelihood import linear_snr, log_likelihood_ratio
from ..support import checks
from .shiryaev import shiryaev_update

MOST_CHARTS = 256


def candidate_snrs(values: Any) -> np.ndarray:
    """Check a list of SNRs in dB, one per chart."""
    return checks.number_list("snr_db", values, *checks.SNR_LIMITS_DB, most=MOST_CHARTS)


class MShiryaev(Detector):
    """The multi-chart Shiryaev rule, for an SNR that is one of several candidates.

    A sample of energy e, in noise powers, updates a chart R[i] from 0 for each candidate r[i]::

        ln L[i] = e r[i] / (1 + r[i]) - ln(1 + r[i])
        R[i] <- (1 + R[i]) L[i] / (1 - p)
        statistic = max of R[i]

    Thresholds are on the linear scale.

    Args:
        p: The probability of a change per sample.
        snr_db: The candidates in dB. The default, -10, -9, ..., 10, is our own choice.

    References:
        Geng and Lai, "Bayesian quickest detection with unknown post-change parameter", IEEE ICASSP,
        2016.

    Example:
        >>> from quicksense import detectors
        >>> path, _ = detectors.trajectory(detectors.m_shiryaev(p=0.01, snr_db=[0, 5]), [1, 4, 4])
        >>> print(f"{path[-1]:.1f}")
        44.1
    """

    p: float
    snr_db: Sequence[float] | np.ndarray | jax.Array = tuple(range(-10, 11))

    scale = "linear"
    positive = ("p",)

    def __post_init__(self) -> None:
        self.check("snr_db", candidate_snrs)
        self.check("p", checks.change_probability)

    def init(self) -> jax.Array:
        return jnp.zeros(len(self.snr_db), jnp.float32)

    def step(self, state: jax.Array, observation: Observation) -> tuple[jax.Array, jax.Array]:
        evidence = log_likelihood_ratio(observation, linear_snr(jnp.asarray(self.snr_db)))
        charts = shiryaev_update(state, evidence, self.p, observation.elapsed)
        return charts, charts.max()
