"""A primary user who comes and goes, and the running totals from which any frame is read."""

import dataclasses
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.likelihood import linear_snr
from ...detectors.support import checks, fastmath
from ...detectors.support.processor import running_total
from ...detectors.support.shortcuts import Model, unknown
from ..models.strata import stratified_wait
from ..montecarlo.simulation import REPLICATE, Lanes

LONGEST_HORIZON = 1_000_000
_FIRST_SWITCH_INDEX = 2**30


class Channel(NamedTuple):
    """Each lane's totals over its first 0, 1, ..., N samples, which serve every frame timing."""

    weight: jax.Array
    """1, unless channels on which the user appears are drawn more often than they occur."""
    totals: jax.Array
    """Of shape (N + 1, 3, lanes): busy samples, then the luck of the free and the busy ones.

    Luck is energy over its mean, less 1. Its sums stay small, so their differences keep their
    digits in float32 at any SNR.
    """
    snr: jax.Array
    switches: jax.Array
    first_lane: jax.Array | np.int32 = np.int32(0)
    """The lanes in use are as many as `switches` has, from this one of `totals` on."""

    def busy(self, start: jax.Array, stop: jax.Array) -> jax.Array:
        """How many of the samples from `start` up to `stop` hold the primary user."""
        return self._between(start, stop)[0]

    def energy(self, start: jax.Array, stop: jax.Array) -> jax.Array:
        busy, free_luck, busy_luck = self._between(start, stop)
        noise = (stop - start).astype(jnp.float32) + free_luck
        return jnp.maximum(noise + self.snr * busy + (1 + self.snr) * busy_luck, 0)

    def fade(self, start: jax.Array, stop: jax.Array, tilt: jax.Array) -> jax.Array:
        """A score of mean 0 that is high when the busy samples in a block happen to be weak."""
        busy, _, luck = self._between(start, stop)
        return fastmath.exp(busy * (jnp.log1p(tilt) - tilt) - tilt * luck) - 1

    def _between(self, start: jax.Array, stop: jax.Array) -> list[jax.Array]:
        """A span that passes the horizon is cut short there."""

        # XLA vectorises these loads only if each total has a slice of its own.
        def load(row: jax.Array, kind: int) -> jax.Array:
            corner, size = (row, jnp.int32(kind), self.first_lane), (1, 1, len(self.switches))
            return lax.dynamic_slice(self.totals, corner, size, allow_negative_indices=False)[0, 0]

        return [load(stop, kind) - load(start, kind) for kind in range(3)]


class Switching(Model):
    """A Gaussian signal at `snr_db` is off at first, and switches with probability `p` per sample.

    The radio uses the channel for `horizon` samples.
    """

    snr_db: float = dataclasses.field(default=5.0, kw_only=True)
    p: float = dataclasses.field(default=0.003, kw_only=True)
    horizon: int = dataclasses.field(default=2500, kw_only=True)

    shortcuts: ClassVar = {"known_means": unknown}

    def __post_init__(self) -> None:
        self.check("snr_db", checks.snr_db)
        self.check("p", checks.change_probability)
        self.check("horizon", lambda n: checks.whole_number("horizon", n, 2, LONGEST_HORIZON))

    def draw(self, lanes: Lanes) -> Channel:
        # Sample -1 holds nothing, and gives the totals their first row.
        stream, index = lanes.stream, jnp.arange(-1, self.horizon, dtype=jnp.int32)
        uniform = stream.uniform(_FIRST_SWITCH_INDEX)
        wait, weight = stratified_wait(uniform, lanes.stratum, REPLICATE, self.p, self.horizon - 1)

        def flips(index: jax.Array) -> jax.Array:
            is_later_flip = (index > wait + 1) & (
                stream.uniform(_FIRST_SWITCH_INDEX + index) < self.p
            )
            return ((index == wait + 1) | is_later_flip).astype(jnp.int32)

        def terms(switches: jax.Array, luck: jax.Array) -> jax.Array:
            kind = jnp.arange(3)[:, None]
            counts = (switches & 1 == 1)[None] != (kind == 1)
            return jnp.where(counts, jnp.where(kind == 0, 1, luck[None]), 0)

        switches = running_total(flips, index)
        luck = jnp.where(index[:, None] < 0, 0, stream.exponential(index[:, None]) - 1)
        totals = running_total(terms, switches, luck)
        return Channel(weight, totals, linear_snr(self.snr_db), switches[-1])

    def mean_busy(self, samples: np.ndarray | int) -> np.ndarray:
        """The mean number of busy samples among `samples` that begin with a free one."""
        count, p = np.asarray(samples), self.p
        # 1 - 2p rounds badly when p is tiny.
        mixed = -np.expm1(count * np.log1p(-2 * p)) if p < 0.25 else 1 - (1 - 2 * p) ** count
        return count / 2 - mixed / (4 * p)

    def known_means(self) -> np.ndarray:
        """The mean busy time and the mean number of appearances."""
        gaps = self.horizon - 1
        return np.array([self.mean_busy(self.horizon), self.p * (gaps - self.mean_busy(gaps))])
