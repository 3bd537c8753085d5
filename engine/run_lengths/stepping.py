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


class Stepped(NamedTuple):
    peak: jax.Array
    """The statistic's largest value in these steps."""
    statistic: jax.Array
    state: Any
    moves: jax.Array
    """For each of the first steps, the shares of the lanes whose statistic rose and fell."""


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
                moved = jnp.stack([statistic > old.statistic, statistic < old.statistic])
                moves = lax.dynamic_update_index_in_dim(moves, moved.mean(-1), taken, 0)
            return Stepped(jnp.maximum(old.peak, statistic), statistic, state, moves)

        lowest = jnp.full(self.walk.lanes.stratum.shape, -jnp.inf, jnp.float32)
        first = Stepped(lowest, lowest, state, jnp.zeros((noted, 2), jnp.float32))
        return in_one_kernel(lambda: lax.fori_loop(jnp.int32(0), steps, step, first))

    def copied(self, state: Any, parents: jax.Array) -> Any:
        """Give each lane the state of its parent."""

        def copy(leaf: jax.Array, of_one_lane: jax.Array) -> jax.Array:
            return leaf if leaf.ndim == of_one_lane.ndim else leaf.take(parents, -1, mode="clip")

        return jax.tree.map(copy, state, self.walk.first_state)
