"""Advancing a detector's state on noise, for methods that copy or compare states."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from ...detectors.contract import Detector
from ...detectors.support.jaxprs import hoisted
from ..kernels.lanes_last import spread_like
from ..kernels.one_kernel import in_one_kernel
from ..models.scenarios import Scenario
from ..montecarlo.simulation import REPLICATE, Lanes
from ..montecarlo.streams import Stream
from ..sequential.paths import Walk, sensed_in

_LARGEST_WATCHED = 8


class Stepped(NamedTuple):
    peak: jax.Array
    """The statistic's largest value in these steps."""
    statistic: jax.Array
    state: Any
    moves: jax.Array
    """For each of the first steps, the shares of the lanes in which each watched number rose and
    fell. Those are the statistic, and the sizes of the state's numbers."""


def lanes_of(streams: Stream) -> Lanes:
    return Lanes(streams, jnp.arange(len(streams.first), dtype=jnp.int32) % REPLICATE)


class Stepper:
    """A detector on one lane for each stream. A lane's samples do not depend on its state."""

    def __init__(self, detector: Detector, scenario: Scenario, streams: Stream) -> None:
        self.walk = walk = Walk(detector, scenario, "plain", lanes_of(streams), jnp.float32(0))
        self.first_state = walk.start().state
        self._observe = hoisted(
            lambda index: sensed_in(walk.sense(index[None, None]), jnp.int32(0)).observation,
            jnp.int32(0),
            largest=math.inf,
        )

    def advance(self, state: Any, time: jax.Array, steps: jax.Array, noted: int = 0) -> Stepped:
        """Take the `steps` samples that follow the first `time`, and note the first few moves."""

        def step(taken: jax.Array, old: Stepped) -> Stepped:
            state, statistic, _ = self.walk.step_lanes(old.state, self._observe(time + taken + 1))
            state, statistic = spread_like((state, statistic), (old.state, old.statistic))
            moves = old.moves
            if noted:
                now, before = (
                    self._watched(statistic, state),
                    self._watched(old.statistic, old.state),
                )
                moved = jnp.concatenate([now > before, now < before])
                moves = lax.dynamic_update_index_in_dim(moves, moved.mean(-1), taken, 0)
            return Stepped(jnp.maximum(old.peak, statistic), statistic, state, moves)

        lowest = jnp.full(self.walk.lanes.stratum.shape, -jnp.inf, jnp.float32)
        moves = jnp.zeros((noted, 2 * len(self._watched(lowest, state))), jnp.float32)
        first = Stepped(lowest, lowest, state, moves)
        return in_one_kernel(lambda: lax.fori_loop(jnp.int32(0), steps, step, first))

    def _watched(self, statistic: jax.Array, state: Any) -> jax.Array:
        """A block's sum may seldom show in the statistic, but its reset shows in the state."""
        rows, lanes = [statistic[None]], len(statistic)
        for leaf, one in zip(*map(jax.tree.leaves, (state, self.walk.first_state)), strict=True):
            if 0 < one.size <= _LARGEST_WATCHED:
                sizes = jnp.abs(leaf).astype(jnp.float32).reshape(one.size, -1)
                rows.append(jnp.broadcast_to(sizes, (one.size, lanes)))
        return jnp.concatenate(rows)

    def copied(self, state: Any, parents: jax.Array) -> Any:
        """Give each lane the state of its parent."""

        def copy(leaf: jax.Array, of_one_lane: jax.Array) -> jax.Array:
            return leaf if leaf.ndim == of_one_lane.ndim else leaf.take(parents, -1, mode="clip")

        return jax.tree.map(copy, state, self.walk.first_state)
