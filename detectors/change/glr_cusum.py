"""The generalized likelihood ratio CUSUM, exact on the convex hull of the summed energy."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp

from ..contract import Detector, Extras, Observation
from ..likelihood import best_log_likelihood_ratio
from ..support import checks

MOST_SLOTS = 65_536


class Hull(NamedTuple):
    """A stack of the segments, all ending now, that could yet hold the largest likelihood ratio.

    Their starts are the vertices of the lower convex hull of the summed energy, oldest first. Each
    keeps its own slope (its mean energy less 1), as differences of long sums lose too many digits.
    """

    slope: jax.Array
    samples: jax.Array
    depth: jax.Array


class GlrCusum(Detector):
    """The generalized likelihood ratio (GLR) CUSUM, for a signal of unknown SNR.

    With z[n] the mean energy of the last n samples in noise powers, but at least 1::

        statistic = max over n of n (z[n] - 1 - ln z[n])

    Thresholds are on the log scale. After m samples about ln m of the segments can still win, and
    only those are kept. The extra `snr` is z - 1 of the winning segment.

    Args:
        slots: How many segments the state holds. It changes speed alone: the rare stream that
            needs more is run again with more.

    References:
        Lorden, "Procedures for reacting to a change in distribution", Annals of Mathematical
        Statistics 42, 1971. The pruning follows Romano, Eckley, Fearnhead and Rigaill, "Fast online
        changepoint detection via functional pruning CUSUM statistics", JMLR 24, 2023.

    Example:
        >>> from quicksense import detectors
        >>> path, extras = detectors.trajectory(detectors.glr_cusum(), [1, 4, 4])
        >>> print(f"{path[-1]:.2f} at a linear SNR of {extras['snr'][-1]:.1f}")
        3.23 at a linear SNR of 3.0
    """

    slots: int = 16

    def __post_init__(self) -> None:
        self.check("slots", lambda slots: checks.whole_number("slots", slots, 1, MOST_SLOTS))

    def init(self) -> Hull:
        empty = jnp.zeros(self.slots, jnp.float32)
        return Hull(empty, empty, depth=jnp.float32(0))

    def step(self, state: Hull, observation: Observation) -> tuple[Hull, jax.Array, Extras]:
        # Every free slot takes the segment of this observation alone.
        in_use = jnp.arange(self.slots, dtype=jnp.float32) < state.depth
        samples = jnp.where(in_use, state.samples, 0) + observation.samples
        old_slope = jnp.where(in_use, state.slope, 0)
        excess = observation.energy - observation.samples
        slope = old_slope + (excess - old_slope * observation.samples) / samples
        snr = jnp.where(slope < 0, 0, slope)
        evidence = best_log_likelihood_ratio(snr, samples)

        # Slopes rise up to the last vertex that is still on the hull, and fall after it.
        depth = (slope[0] > 0).astype(jnp.float32) + (slope[1:] > slope[:-1]).sum(dtype=jnp.float32)
        no_room = (state.depth == self.slots) & (excess > slope[-1] * observation.samples)
        # Once a segment is lost, every later statistic is in doubt.
        lost = no_room | (state.depth > self.slots)
        hull = Hull(slope, samples, jnp.where(lost, jnp.inf, depth))
        return hull, jnp.where(lost, jnp.nan, evidence.max()), {"snr": snr[evidence.argmax()]}

    def enlarged(self) -> Self | None:
        return self.replace(slots=2 * self.slots) if 2 * self.slots <= MOST_SLOTS else None
