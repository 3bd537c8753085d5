"""A primary user who comes and goes, and the running totals from which any frame is read."""

import dataclasses
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors import checks, fastmath
from ...detectors.likelihood import linear_snr
from ...detectors.shortcuts import Model, unknown
from ..streams import Stream

LONGEST_HORIZON = 1_000_000
_FIRST_SWITCH_INDEX = 2**30


class Channel(NamedTuple):
    """Each lane's totals over its first 0, 1, ..., N samples, which serve every frame timing."""

    totals: jax.Array
    """Of shape (N + 1, 3, lanes): busy samples, then the luck of the free and the busy ones.

    Luck is energy over its mean, less 1. Its sums stay small, so their differences keep their
    digits in float32 at any SNR.
    """
    snr: jax.Array
    switches: jax.Array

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
            corner, size = (row, jnp.int32(kind), jnp.int32(0)), (1, 1, len(self.switches))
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

    def draw(self, stream: Stream) -> Channel:
        index = jnp.arange(self.horizon, dtype=jnp.int32)[:, None]
        flips = (stream.uniform(_FIRST_SWITCH_INDEX + index) < self.p) & (index > 0)

        def add(
            carry: tuple[jax.Array, jax.Array], sample: tuple[jax.Array, jax.Array]
        ) -> tuple[tuple[jax.Array, jax.Array], jax.Array]:
            (switches, totals), (flip, luck) = carry, sample
            is_on = (switches + flip) & 1 == 1
            kind = jnp.arange(3)[:, None]
            counts = is_on[None] != (kind == 1)
            totals += jnp.where(counts, jnp.where(kind == 0, 1, luck[None]), 0)
            return (switches + flip, totals), totals

        lanes = len(stream.first)
        first = jnp.zeros(lanes, jnp.int32), jnp.zeros((3, lanes), jnp.float32)
        (switches, _), totals = lax.scan(add, first, (flips, stream.exponential(index) - 1))
        return Channel(jnp.concatenate([first[1][None], totals]), linear_snr(self.snr_db), switches)

    def mean_busy(self, samples: np.ndarray | int) -> np.ndarray:
        """The mean number of busy samples among `samples` that begin with a free one."""
        return samples / 2 - (1 - (1 - 2 * self.p) ** np.asarray(samples)) / (4 * self.p)

    def known_means(self) -> np.ndarray:
        """The mean busy time and the mean number of appearances."""
        gaps = self.horizon - 1
        return np.array([self.mean_busy(self.horizon), self.p * (gaps - self.mean_busy(gaps))])
