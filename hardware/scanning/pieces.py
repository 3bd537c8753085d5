"""The compiled part of a scan: consecutive pieces of a segment, stepped side by side."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.contract import Observation, example_observation
from ...detectors.support.processor import is_gpu, total
from ...detectors.switch import Mode, Switch, choose
from ...engine.kernels.lanes_last import map_lanes, spread_like

_WORD = 32
SLAB = 9 * _WORD
"""The samples of each lane that are converted at a time, which for all lanes fit a CPU's cache."""
PACKED = {"float32": "complex64", "int16": "int32", "int8": "int16", "uint8": "uint16"}
"""For each type of I and Q, one that holds both. XLA reads that twice as fast as pairs."""


class Raw(NamedTuple):
    """Packed samples, a piece to a row, and what brings their noise to mean 0 and power 1."""

    samples: Any
    centre: Any
    scale: Any

    def slab(self, number: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The normalised I and Q of one slab of every piece."""
        packed = lax.dynamic_slice_in_dim(
            self.samples, number * SLAB, SLAB, 1, allow_negative_indices=False
        )
        half = 4 * packed.dtype.itemsize
        if jnp.iscomplexobj(packed):
            parts = packed.real, packed.imag
        else:
            parts = packed << half >> half, packed >> half
        i, q = ((x.astype(jnp.float32) - self.centre[n]) * self.scale for n, x in enumerate(parts))
        return i, q


class Followed(NamedTuple):
    """The last axis of every array is the lane."""

    begun: Mode
    ended: Mode
    alarms: Any
    """A bit for each sample, 32 to a word, the earliest highest."""
    statistic: Any
    energy: Any
    """The sum over each slab, if the samples' type can hold NaN."""

    def alarm_places(self) -> np.ndarray:
        """The samples that raised an alarm, in order, counted from the first lane's start."""
        used = np.flatnonzero(self.alarms != 0)
        words = self.alarms.ravel()[used].astype(">u4")
        word, bit = np.nonzero(np.unpackbits(words.view(np.uint8)).reshape(-1, _WORD))
        row, lane = np.divmod(used[word], self.alarms.shape[-1])
        return np.sort((lane * (self.alarms.size // self.alarms.shape[-1]) + row) * _WORD + bit)


def follow(
    switch: Switch,
    levels: jax.Array,
    raw: Raw,
    given: Mode,
    guesses: jax.Array,
    keeps_statistic: bool,
) -> Followed:
    """Step every lane from its `given` mode.

    If `guesses`, each lane but the first begins instead as the one before it would end if that were
    started from its given mode a slab before its end.
    """

    def decide(mode: Mode, energy: jax.Array, iq: jax.Array | None) -> tuple[Mode, jax.Array]:
        seen = Observation(energy, iq=iq)
        return switch.step(mode, (seen, seen), (levels[0], levels[1]))

    example, lanes = example_observation(switch.needs_iq), len(given.busy)
    step_lanes = map_lanes(decide, switch.init(), example.energy, example.iq)
    slabs = raw.samples.shape[1] // SLAB

    def step(carry: tuple[Mode, jax.Array], now: Any) -> tuple[tuple[Mode, jax.Array], Any]:
        old, history = carry
        new, statistic = spread_like(step_lanes(old, *now), (old, old.busy))
        return (new, 2 * history + (old.busy > 0)), statistic if keeps_statistic else None

    def word(mode: Mode, rows: Any) -> tuple[Mode, Any]:
        (mode, before), statistic = lax.scan(
            step, (mode, jnp.zeros(lanes, jnp.uint32)), rows, unroll=is_gpu()
        )
        return mode, (before ^ (2 * before + (mode.busy > 0)), statistic)

    def slab(carry: tuple[Mode, Mode], index: jax.Array) -> tuple[tuple[Mode, Mode], Any]:
        i, q = raw.slab(index % slabs)
        samples = i * i + q * q, lax.complex(i, q) if switch.needs_iq else None
        rows = jax.tree.map(lambda x: x.T.reshape(-1, _WORD, lanes), samples)
        mode, tables = lax.scan(word, carry[0], rows)
        can_be_nan = jnp.iscomplexobj(raw.samples)
        energy = total(rows[0].reshape(SLAB, -1).T) if can_be_nan else None

        def begin() -> tuple[Mode, Mode]:
            rolled = jax.tree.map(lambda leaf: jnp.roll(leaf, 1, -1), mode)
            with jax.numpy_rank_promotion("allow"):
                first = choose(guesses & (jnp.arange(lanes) > 0), rolled, given)
            return first, first

        return lax.cond(index == -1, begin, lambda: (mode, carry[1])), (*tables, energy)

    (ended, begun), tables = lax.scan(slab, (given, given), jnp.arange(-1, slabs, dtype=jnp.int32))
    return Followed(begun, ended, *jax.tree.map(lambda table: table[1:], tables))
