"""The compiled part of a scan: consecutive pieces of a segment, stepped side by side."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.contract import Observation, example_observation
from ...detectors.switch import Mode, Switch, choose
from ...engine.kernels.lanes_last import map_lanes, spread_like
from ...engine.kernels.one_kernel import in_one_kernel

_WORD = 32
"""The samples of each lane that are converted at a time, which for all lanes fit a CPU's cache."""
WARM_UP = 9 * _WORD
PACKED = {"float32": "complex64", "int16": "int32", "int8": "int16", "uint8": "uint16"}
"""For each type of I and Q, one that holds both. XLA reads that twice as fast as pairs."""


class Raw(NamedTuple):
    """Packed samples, a piece to a row, and what brings their noise to mean 0 and power 1."""

    samples: Any
    centre: Any
    scale: Any

    def word(self, number: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The normalised I and Q of one word of every piece."""
        packed = lax.dynamic_slice_in_dim(
            self.samples, number * _WORD, _WORD, 1, allow_negative_indices=False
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
    """The sum over each piece, if the samples' type can hold NaN."""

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
    started from its given mode WARM_UP samples before its end.
    """

    def decide(mode: Mode, energy: jax.Array, iq: jax.Array | None) -> tuple[Mode, jax.Array]:
        seen = Observation(energy, iq=iq)
        return switch.step(mode, (seen, seen), (levels[0], levels[1]))

    example, lanes = example_observation(switch.needs_iq), len(given.busy)
    step_lanes = map_lanes(decide, switch.init(), example.energy, example.iq)
    words = raw.samples.shape[1] // _WORD

    def step(carry: tuple[Mode, jax.Array, Any], now: Any) -> tuple[Any, Any]:
        old, history, energy = carry
        new, statistic = spread_like(step_lanes(old, *now), (old, old.busy))
        energy = None if energy is None else energy + now[0]
        return (new, 2 * history + (old.busy > 0), energy), statistic if keeps_statistic else None

    def word(carry: tuple[Mode, Mode, Any], index: jax.Array) -> tuple[Any, Any]:
        mode, begun, energy = carry
        i, q = raw.word(index % words)
        samples = (i * i + q * q).T, lax.complex(i, q).T if switch.needs_iq else None
        (mode, before, energy), statistic = lax.scan(
            step, (mode, jnp.zeros(lanes, jnp.uint32), energy), samples
        )
        alarms = before ^ (2 * before + (mode.busy > 0))
        rolled = jax.tree.map(lambda leaf: jnp.roll(leaf, 1, -1), mode)
        with jax.numpy_rank_promotion("allow"):
            first = choose(guesses & (jnp.arange(lanes) > 0), rolled, given)
        mode, begun = choose(index == -1, (first, first), (mode, begun))
        return (mode, begun, energy), (alarms, statistic)

    def run(mode: Mode) -> Any:
        energy = jnp.zeros(lanes, jnp.float32) if jnp.iscomplexobj(raw.samples) else None
        indices = jnp.arange(-WARM_UP // _WORD, words, dtype=jnp.int32)
        return lax.scan(word, (mode, mode, energy), indices)

    (ended, begun, energy), tables = in_one_kernel(lambda: run(given))
    alarms, statistic = jax.tree.map(lambda table: table[WARM_UP // _WORD :], tables)
    return Followed(begun, ended, alarms, statistic, energy)
