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
    """The largest n (z - 1 - ln z) over all segments that end now, for an unknown SNR.

    n is a segment's length and z its mean energy, at least 1. Thresholds are on the log scale.
    About ln m of the m segments can still win, and only those are kept. `slots` changes speed
    alone: the rare stream that needs more is run again with more. The extra `snr` is z - 1 of
    the winning segment.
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
