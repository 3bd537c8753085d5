"""A detector of a rise in power that learns the noise power from the stream itself."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from ..contract import Detector, Observation
from ..likelihood import linear_snr
from ..support import checks, fastmath
from .shiryaev import shiryaev_update

_LARGEST_RATIO = 1e30


class Sums(NamedTuple):
    chart: jax.Array
    samples: jax.Array
    unchanged: jax.Array
    """The summed energy of those samples."""
    changed: jax.Array
    """The same if the change has come, with the energies since then scaled back."""


class SelfNormalising(Detector):
    """A Shiryaev-Roberts rule for a rise in power by g = 1 + r, over noise of unknown power.

    After n samples of summed energy S, the next energy e has the density f whatever the noise
    power is. It updates the statistic R from 0::

        f(e | S) = n S^n / (S + e)^(n + 1)
        L = f(e / g | S') / (g f(e | S))
        R <- (1 + R) L

    S' sums the energies with those since the change divided by g, as a mean over the change times
    under their weights in R. Only ratios of energies enter, so no alarm depends on their scale. A
    signal that is there from the start passes for noise. Thresholds are on the linear scale.

    Args:
        snr_db: The SNR r that it is designed for, in dB.
        window: The sums forget, so as to hold at most this many samples.
        disappearance: Whether to detect a fall by g instead.

    References:
        The rule is our own.

    Example:
        >>> from quicksense import detectors
        >>> rule = detectors.self_normalising(snr_db=0)
        >>> for energies in ([1, 4, 4], [1e-9, 4e-9, 4e-9]):
        ...     print(f"{detectors.trajectory(rule, energies)[0][-1]:.2f}")
        3.72
        3.72
    """

    snr_db: float
    window: float = 1000.0
    disappearance: bool = False

    scale = "linear"
    bounds: ClassVar = {"window": (2, 1e5)}

    def __post_init__(self) -> None:
        self.check("snr_db", checks.snr_db)
        self.check("window", lambda n: checks.number("window", n, 2, 1e5, " (samples)"))

    def init(self) -> Sums:
        return Sums(*[jnp.float32(0)] * 4)

    def step(self, state: Sums, observation: Observation) -> tuple[Sums, jax.Array]:
        log_gain = jnp.log1p(linear_snr(self.snr_db)) * (-1 if self.disappearance else 1)
        energy, count, unchanged = observation.energy, observation.samples, state.unchanged
        scaled = energy * jnp.exp(-log_gain)
        newcomers = 1 / (1 + state.chart)
        changed = (1 - newcomers) * state.changed + newcomers * unchanged
        # Until a sample has some energy there is nothing to compare with.
        has_reference = (unchanged > 0) & (changed > 0)
        before, after = (jnp.where(has_reference, x, 1) for x in (unchanged, changed))
        known = jnp.where(has_reference, state.samples, 0)
        surprise = _log_growth(energy, before) - _log_growth(scaled, after)
        evidence = (known + count) * surprise + count * (fastmath.log(before / after) - log_gain)
        chart = shiryaev_update(state.chart, jnp.where(has_reference, evidence, 0), 0.0, 1.0)
        kept = jnp.minimum(self.window / (known + count), 1)
        sums = (kept * x for x in (known + count, unchanged + energy, changed + scaled))
        return Sums(chart, *sums), chart

    def mirror(self) -> "SelfNormalising":
        return self.replace(disappearance=not self.disappearance)


def _log_growth(energy: jax.Array, total: jax.Array) -> jax.Array:
    ratio = energy / total
    return fastmath.log1p(jnp.where(ratio > _LARGEST_RATIO, _LARGEST_RATIO, ratio))
