"""The compiled part of a scan: consecutive pieces of a segment, stepped side by side."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ..detectors.contract import Observation, example_observation
from ..detectors.switch import Mode, Switch, choose
from ..engine.lanes_last import map_lanes, spread_like

_WORD = 32
# A power of two would map every lane's samples to the same few lines of a CPU's cache.
_WORDS = 129
_WARM_UP_WORDS = 6
PIECE = _WORD * _WORDS


class Raw(NamedTuple):
    """I and Q of shape (lanes, PIECE, 2), and what brings their noise to mean 0 and power 1."""

    pairs: Any
    centre: Any
    scale: Any


class Followed(NamedTuple):
    """The last axis of every array is the lane."""

    begun: Mode
    ended: Mode
    alarms: Any
    """A bit for each sample, 32 to a word, the earliest highest."""
    statistic: Any
    energy: Any
    """The sum over each lane, if the samples' type can hold NaN."""

    def alarm_places(self) -> np.ndarray:
        """The samples that raised an alarm, in order, counted from the first lane's start."""
        words = self.alarms.T.ravel()
        used = np.flatnonzero(words)
        word, bit = np.nonzero(
            np.unpackbits(words[used].astype(">u4").view(np.uint8)).reshape(-1, _WORD)
        )
        return used[word] * _WORD + bit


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
    started from its given mode shortly before its end.
    """

    def decide(mode: Mode, energy: jax.Array, iq: jax.Array | None) -> tuple[Mode, jax.Array]:
        seen = Observation(energy, iq=iq)
        return switch.step(mode, (seen, seen), (levels[0], levels[1]))

    example, lanes = example_observation(switch.needs_iq), len(given.busy)
    step_lanes = map_lanes(decide, switch.init(), example.energy, example.iq)
    i, q = ((raw.pairs[..., n].astype(jnp.float32) - raw.centre[n]) * raw.scale for n in (0, 1))
    samples = i * i + q * q, lax.complex(i, q) if switch.needs_iq else None

    def step(carry: tuple[Mode, jax.Array], now: Any) -> tuple[tuple[Mode, jax.Array], Any]:
        old, history = carry
        new, statistic = spread_like(step_lanes(old, *now), (old, old.busy))
        return (new, 2 * history + (old.busy > 0)), statistic if keeps_statistic else None

    def word(carry: tuple[Mode, Mode], index: jax.Array) -> tuple[tuple[Mode, Mode], Any]:
        mode, begun = carry
        rows = jax.tree.map(
            lambda x: lax.dynamic_slice_in_dim(x, index % _WORDS * _WORD, _WORD, 1).T, samples
        )
        (mode, before), statistic = lax.scan(step, (mode, jnp.zeros(lanes, jnp.uint32)), rows)
        alarms = before ^ (2 * before + (mode.busy > 0))

        def begin() -> tuple[Mode, Mode]:
            rolled = jax.tree.map(lambda leaf: jnp.roll(leaf, 1, -1), mode)
            with jax.numpy_rank_promotion("allow"):
                first = choose(guesses & (jnp.arange(lanes) > 0), rolled, given)
            return first, first

        return lax.cond(index == -1, begin, lambda: (mode, begun)), (alarms, statistic)

    indices = jnp.arange(-_WARM_UP_WORDS, _WORDS, dtype=jnp.int32)
    (ended, begun), tables = lax.scan(word, (given, given), indices)
    alarms, statistic = jax.tree.map(lambda table: table[_WARM_UP_WORDS:], tables)
    is_float = raw.pairs.dtype == jnp.float32
    energy = samples[0] @ jnp.ones(PIECE, jnp.float32) if is_float else None
    return Followed(begun, ended, alarms, statistic, energy)
