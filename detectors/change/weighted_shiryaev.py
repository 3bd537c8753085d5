"""A weighted sum of Shiryaev charts, made to be tuned by gradient."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..contract import Observation
from ..likelihood import saturate
from ..support import checks
from .m_shiryaev import MOST_CHARTS, MShiryaev


class WeightedShiryaev(MShiryaev):
    """A weighted sum of Shiryaev charts, for a channel that fades.

    A sample of energy e, in noise powers, updates a chart R[i] from 0 for each candidate r[i]::

        ln L[i] = e r[i] / (1 + r[i]) - ln(1 + r[i])
        R[i] <- (1 + R[i]) L[i] / (1 - p)
        statistic = sum of exp(log_weights[i]) R[i]

    Tuned for a fading scenario with `optim.tune`, it loses less than LC GLR-Shiryaev, at a
    constant cost per sample. Thresholds are on the linear scale.

    Args:
        p: The probability of a change per sample.
        snr_db: The candidates in dB.
        log_weights: The logarithm of each candidate's weight. By default they are all 0.

    References:
        The tuned weights are our own. With the fading's density for weights, this is the mixture
        test that is proposed in Chede, "Robust spectrum sensing for mobile cognitive radio", PhD
        thesis, UCLouvain, 2022.

    Example:
        >>> from quicksense import detectors
        >>> rule = detectors.weighted_shiryaev(p=0.01, snr_db=[0, 5], log_weights=[0, -1])
        >>> path, _ = detectors.trajectory(rule, [1, 4, 4])
        >>> print(f"{path[-1]:.1f}")
        45.5
    """

    snr_db: Sequence[float] | np.ndarray | jax.Array = (-20, -10, -6, -3, 0, 3, 6, 10)
    log_weights: Any = None

    tuned = ("log_weights",)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("log_weights", self._one_per_chart)

    def _one_per_chart(self, values: Any) -> np.ndarray:
        if values is None:
            return np.zeros(len(self.snr_db))
        weights = checks.number_list("log_weights", values, -60, 60, MOST_CHARTS)
        if len(weights) != len(self.snr_db):
            raise checks.InputError(
                f"log_weights must hold one number for each of the {len(self.snr_db)} in snr_db, "
                f"but it holds {len(weights)}."
            )
        return weights

    def step(self, state: jax.Array, observation: Observation) -> tuple[jax.Array, jax.Array]:
        charts, _ = super().step(state, observation)
        return charts, saturate((jnp.exp(self.log_weights) * charts).sum())
