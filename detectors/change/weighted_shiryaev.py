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
    """The sum of exp(log_weights[i]) R_i over one Shiryaev chart per candidate in `snr_db`.

    The weights start equal. Tuned for a fading scenario with `optim.tune`, it loses less than
    LC GLR-Shiryaev, at a constant cost per sample. Thresholds are on the linear scale.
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
