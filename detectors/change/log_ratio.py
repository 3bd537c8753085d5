"""The likelihood ratio of one sample whose laws are mixtures of complex Gaussians."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..contract import Named, Observation
from ..support import checks, fastmath
from ..support.processor import short_total

LARGEST_ENERGY = 1e24
"""Larger ones count as this, so that their quotient by any power is finite."""


class SampleLaw(Named):
    """A sample, less its prediction, is complex Gaussian of `powers[c]` with chance `weights[c]`.

    Both have the axes (component, chart, receiver). A chart is one value of what is unknown, such
    as the SNR. `taps` has the axes (real and imaginary, lag, chart, receiver).
    """

    weights: Any
    powers: Any
    taps: Any = None

    def densities(self, observation: Observation, past: Any = None) -> tuple[jax.Array, jax.Array]:
        """Each chart's density over a scale that keeps it in range, and each receiver's ln scale.

        `past` holds the earlier samples, on the axes (real and imaginary, lag, receiver).
        """
        energy = jnp.reshape(observation.energy, (1, -1))
        if self.taps is not None:
            energy = prediction_error(self.taps, past, observation.iq)
        energy = jnp.where(energy > LARGEST_ENERGY, LARGEST_ENERGY, energy)
        offsets = jnp.log(self.weights) - observation.samples * jnp.log(self.powers)
        terms = offsets - energy[None] * (1 / jnp.asarray(self.powers))
        if terms.shape[:2] == (1, 1):
            return jnp.ones_like(terms[0]), terms[0, 0]
        largest = terms.max((0, 1))
        return short_total(fastmath.exp(terms - largest[None, None])), largest


def prediction_error(taps: jax.Array, past: jax.Array, iq: Any) -> jax.Array:
    """|y[n] - sum of taps[k] y[n - 1 - k]|^2, for each chart and receiver."""
    real, imag = past[0][:, None], past[1][:, None]
    iq = jnp.reshape(iq, (1, -1))
    in_phase = iq.real - short_total(taps[0] * real - taps[1] * imag)
    quadrature = iq.imag - short_total(taps[0] * imag + taps[1] * real)
    return in_phase**2 + quadrature**2


class LogRatio(Named):
    """The laws of a sample without and with the primary user. `optim.log_ratio_for` builds one."""

    idle: SampleLaw
    busy: SampleLaw

    @property
    def receivers(self) -> int:
        return np.shape(self.idle.powers)[2]

    @property
    def pools_exactly(self) -> bool:
        """Whether the summed energy of several samples tells all that they do."""
        return all(len(law.powers) == 1 and law.taps is None for law in (self.idle, self.busy))

    def check_receivers(self, observation: Observation, receivers: int | None = None) -> None:
        if (count := jnp.size(observation.energy)) != (wanted := receivers or self.receivers):
            raise checks.InputError(
                f"The rule was designed for {wanted} receivers, but there are {count}. "
                "Design it for this scenario."
            )

    def __call__(self, observation: Observation) -> jax.Array:
        """ln L, summed over the receivers, for laws of one chart and no taps."""
        self.check_receivers(observation)
        (idle, idle_scale), (busy, busy_scale) = (
            law.densities(observation) for law in (self.idle, self.busy)
        )
        return short_total(busy_scale - idle_scale + fastmath.log(busy[0] / idle[0]))
