"""Running totals over a channel's samples, from which any frame at any timing is read."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.support import fastmath
from ...detectors.support.processor import running


class LongSum(NamedTuple):
    """Sums in two float32 parts. Their differences keep a weak block's digits after any impulse."""

    rounded: jax.Array
    remainder: jax.Array

    @classmethod
    def down(cls, rows: jax.Array) -> "LongSum":
        return running(cls._plus, cls(rows, jnp.zeros_like(rows)), cls._make([0, 0]))

    def _plus(self, other: "LongSum") -> "LongSum":
        """Knuth's sum with its exact rounding error."""
        rounded = self.rounded + other.rounded
        taken = rounded - self.rounded
        lost = (self.rounded - (rounded - taken)) + (other.rounded - taken)
        return LongSum(rounded, self.remainder + (other.remainder + lost))


class Totals(NamedTuple):
    """Tables have a row for each lane's first 0, 1, ..., N samples, and the lanes last."""

    weight: jax.Array
    """1, unless some kinds of channel are drawn more often than they occur."""
    appearances: jax.Array
    powers: tuple[jax.Array, jax.Array] | None
    """The mean energy of a free sample and of a busy one, if energies are exponential."""
    busy_samples: jax.Array
    energies: LongSum
    """Over all receivers."""
    energies_by_receiver: LongSum | None
    iq: tuple[jax.Array, jax.Array] | None
    """The real and imaginary parts of the sample that each row adds."""
    first_lane: jax.Array | np.int32 = np.int32(0)
    """The lanes in use are as many as `weight` has, from this one of the tables on."""

    def busy(self, start: jax.Array, stop: jax.Array) -> jax.Array:
        """How many of the samples from `start` up to `stop` hold the primary user."""
        return self._between(self.busy_samples, start, stop)

    def energy(self, start: jax.Array, stop: jax.Array, by_receiver: bool = False) -> jax.Array:
        sums: Any = self.energies_by_receiver if by_receiver else self.energies
        rounded, remainder = (self._between(part, start, stop) for part in sums)
        return jnp.maximum(rounded + remainder, 0)

    def weak_block_control(self, start: jax.Array, stop: jax.Array, tilt: jax.Array) -> jax.Array:
        """A score of mean 0 that is high when a block with busy samples happens to be weak."""
        busy = self.busy(start, stop)
        if self.powers is None:
            return jnp.zeros_like(busy)
        free_power, busy_power = self.powers
        last = len(self.busy_samples) - 1
        free = (jnp.minimum(stop, last) - jnp.minimum(start, last)).astype(jnp.float32) - busy
        rate = tilt / busy_power
        # ln of 1 over the mean of exp(-rate * energy).
        scale = busy * jnp.log1p(tilt) + free * jnp.log1p(rate * free_power)
        return jnp.where(busy > 0, fastmath.exp(scale - rate * self.energy(start, stop)) - 1, 0)

    def _between(self, table: jax.Array, start: jax.Array, stop: jax.Array) -> jax.Array:
        """A span that passes the horizon is cut short there."""

        def load(row: jax.Array) -> jax.Array:
            corner = row, *[jnp.int32(0)] * (table.ndim - 2), self.first_lane
            size = 1, *table.shape[1:-1], len(self.weight)
            return lax.dynamic_slice(table, corner, size, allow_negative_indices=False)[0]

        return load(stop) - load(start)
