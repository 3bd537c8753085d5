"""Running totals over a channel's samples, from which any frame at any timing is read."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.support import fastmath
from ...detectors.support.processor import running

_BUSY, _ROUNDED, _REMAINDER = range(3)


def running_sums(energies: jax.Array, states: jax.Array) -> jax.Array:
    """Stack the running count of busy samples, the rounded sum of the energies, and its remainder.

    A state is odd if its sample is busy.
    With that remainder, a difference keeps a weak block's digits in float32 after any impulse.
    """

    def term(energy: jax.Array, state: jax.Array) -> tuple[jax.Array, ...]:
        return jnp.broadcast_to(state[0] & 1, energy.shape).astype(jnp.float32), energy, 0 * energy

    def plus(first: Any, then: Any) -> tuple[jax.Array, ...]:
        # Knuth's sum, with its exact rounding error.
        rounded = first[_ROUNDED] + then[_ROUNDED]
        taken = rounded - first[_ROUNDED]
        lost = (first[_ROUNDED] - (rounded - taken)) + (then[_ROUNDED] - taken)
        return first[_BUSY] + then[_BUSY], rounded, first[_REMAINDER] + (then[_REMAINDER] + lost)

    return running(plus, (0, 0, 0), term, energies, states)


class Totals(NamedTuple):
    """Tables have a row for each lane's first 0, 1, ..., N samples, and the lanes last."""

    weight: jax.Array
    """1, unless some kinds of channel are drawn more often than they occur."""
    appearances: jax.Array
    powers: tuple[jax.Array, jax.Array] | None
    """The mean energy of a free sample and of a busy one, if energies are exponential."""
    sums: jax.Array
    """The `running_sums` of all receivers together."""
    sums_by_receiver: jax.Array | None
    iq: tuple[jax.Array, jax.Array] | None
    """The real and imaginary parts of the sample that each row adds."""
    first_lane: jax.Array | np.int32 = np.int32(0)
    """The lanes in use are as many as `weight` has, from this one of the tables on."""
    ratios: jax.Array | None = None
    """Each sample's likelihood ratio, for a radio that has worked them out."""

    def ratio(self, index: jax.Array) -> jax.Array:
        table: Any = self.ratios
        corner, size = (index, self.first_lane), (1, len(self.weight))
        return lax.dynamic_slice(table, corner, size, allow_negative_indices=False)[0]

    def busy(self, start: jax.Array, stop: jax.Array) -> jax.Array:
        """How many of the samples from `start` up to `stop` hold the primary user."""
        return self._between(self.sums, _BUSY, start, stop)

    def energy(self, start: jax.Array, stop: jax.Array, by_receiver: bool = False) -> jax.Array:
        sums: Any = self.sums_by_receiver if by_receiver else self.sums
        rounded, remainder = (self._between(sums, x, start, stop) for x in (_ROUNDED, _REMAINDER))
        return jnp.maximum(rounded + remainder, 0)

    def weak_block_control(self, start: jax.Array, stop: jax.Array, tilt: jax.Array) -> jax.Array:
        """A score of mean 0 that is high when a block with busy samples happens to be weak."""
        busy = self.busy(start, stop)
        if self.powers is None:
            return jnp.zeros_like(busy)
        free_power, busy_power = self.powers
        last = len(self.sums) - 1
        free = (jnp.minimum(stop, last) - jnp.minimum(start, last)).astype(jnp.float32) - busy
        rate = tilt / busy_power
        # ln of 1 over the mean of exp(-rate * energy).
        scale = busy * jnp.log1p(tilt) + free * jnp.log1p(rate * free_power)
        return jnp.where(busy > 0, fastmath.exp(scale - rate * self.energy(start, stop)) - 1, 0)

    def _between(self, table: jax.Array, kind: int, start: jax.Array, stop: jax.Array) -> jax.Array:
        """A span that passes the horizon is cut short there."""

        # XLA vectorises these loads only if each total has a slice of its own.
        def load(row: jax.Array) -> jax.Array:
            corner = row, jnp.int32(kind), *[jnp.int32(0)] * (table.ndim - 3), self.first_lane
            size = 1, 1, *table.shape[2:-1], len(self.weight)
            return lax.dynamic_slice(table, corner, size, allow_negative_indices=False)[0, 0]

        return load(stop) - load(start)
