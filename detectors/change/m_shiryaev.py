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
    """The largest of several Shiryaev statistics, one per candidate in `snr_db`.

    The default candidates are -10, -9, ..., 10 dB. Thresholds are on the linear scale.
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
