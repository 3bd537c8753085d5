"""The exponentially weighted moving average of the energy."""

from typing import ClassVar

import jax
import jax.numpy as jnp

from ..contract import Detector, Observation
from ..support import checks


class Ewma(Detector):
    """The exponentially weighted moving average (EWMA) of the energy.

    A sample of energy e, in noise powers, updates the statistic Z from 1::

        w = 1 - exp(-1 / time_constant)
        Z <- Z + w (e - Z)

    Thresholds are in units of the noise power. An observation of n samples, such as from n
    receivers, counts as n samples of their mean energy.

    Args:
        time_constant: How long the average remembers, in samples.

    References:
        Roberts, "Control chart tests based on geometric moving averages", Technometrics 1, 1959.

    Example:
        >>> from quicksense import detectors
        >>> path, _ = detectors.trajectory(detectors.ewma(time_constant=10), [1, 4, 4])
        >>> print(f"{path[-1]:.2f}")
        1.54
    """

    time_constant: float = 20.0

    tuned = ("time_constant",)
    bounds: ClassVar = {"time_constant": (0.01, 1e5)}

    def __post_init__(self) -> None:
        self.check(
            "time_constant", lambda x: checks.number("time_constant", x, 0.01, 1e5, " (samples)")
        )

    def init(self) -> float:
        return 1.0

    def step(self, state: jax.Array, observation: Observation) -> tuple[jax.Array, jax.Array]:
        weight = -jnp.expm1(-observation.samples / self.time_constant)
        mean = state + weight * (observation.energy / observation.samples - state)
        return mean, mean
