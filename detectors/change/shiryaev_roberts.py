"""The Shiryaev-Roberts procedure."""

import jax
import numpy as np

from ..contract import Chain, Detector, Observation
from ..likelihood import linear_snr, log_likelihood_ratio
from ..support import checks
from .shiryaev import shiryaev_update


class ShiryaevRoberts(Detector):
    """The Shiryaev-Roberts procedure, which is Shiryaev's rule as p goes to 0.

    A sample of energy e, in noise powers, updates the statistic R from 0::

        ln L = e r / (1 + r) - ln(1 + r)
        R <- (1 + R) L

    Thresholds are on the linear scale. In ideal noise R less the number of samples has a mean
    of 0, so the mean time to false alarm is at least the threshold.

    Args:
        snr_db: The SNR r that it is designed for, in dB.
        disappearance: Whether to use 1 / L instead, and so detect the signal's end.

    References:
        Roberts, "A comparison of some control chart procedures", Technometrics 8, 1966.

    Example:
        >>> from quicksense import detectors
        >>> path, _ = detectors.trajectory(detectors.shiryaev_roberts(snr_db=0), [1, 4, 4])
        >>> print(f"{path[-1]:.1f}")
        28.6
    """

    snr_db: float
    disappearance: bool = False

    scale = "linear"

    def __post_init__(self) -> None:
        self.check("snr_db", checks.snr_db)

    def init(self) -> float:
        return 0.0

    def step(self, state: jax.Array, observation: Observation) -> tuple[jax.Array, jax.Array]:
        evidence = log_likelihood_ratio(observation, linear_snr(self.snr_db))
        chart = shiryaev_update(state, -evidence if self.disappearance else evidence, 0.0, 1.0)
        return chart, chart

    def chain(self) -> Chain | None:
        if self.disappearance:
            return None
        return Chain(self.snr_db, 0, 0, lambda x: np.logaddexp(0, x))

    def mirror(self) -> "ShiryaevRoberts":
        return self.replace(disappearance=not self.disappearance)
