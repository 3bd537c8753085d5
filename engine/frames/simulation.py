"""Interference and waste at many frame timings and thresholds, all on the same channels."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.switch import first_mode
from ..paths import BLOCK, row_of
from ..penalties import Penalties
from ..simulation import Lanes, Simulation, Tally, Workload, as_float32
from .radio import Progress, Radio, Scheme

ROWS = 32
"""The timings of one run, fixed so that runs share their compiled code."""
NARROW, WIDE = 4, 32
"""The pairs of thresholds that each timing has room for: one count or the other."""
FIELDS = ("t_int", "t_sow", "excess")
"""`excess` is GC less the first point's, so its error allows for the samples that they share."""


class Frames(Simulation):
    """The first `rows` of ROWS timings, each at its own pairs of thresholds."""

    scheme: Scheme
    penalties: Penalties
    timings: np.ndarray
    """Of shape (ROWS, 2): Tse and Ttr."""
    levels: np.ndarray
    """Of shape (ROWS, NARROW or WIDE, 2): the thresholds to vacate and to resume."""
    rows: float
    known_means: np.ndarray | None
    """Those of `Switching.known_means`, to use them as control variates."""

    @property
    def columns(self) -> int:
        return self.levels.shape[1]

    @property
    def controls(self) -> int:
        return 0 if self.known_means is None else len(self.known_means) + 1

    def workload(self) -> Workload:
        mode = first_mode.eval_shape(as_float32(self.scheme.switch))
        state = WIDE * sum(leaf.size for leaf in jax.tree.leaves(mode))
        horizon, used = self.scheme.scenario.horizon, self.timings[: int(self.rows)]
        strides = np.ones(len(used)) if self.scheme.sample_by_sample else used.sum(1)
        return Workload(
            state, int((horizon / strides).sum()) + 1, 8 * horizon + 32 * ROWS * self.columns
        )

    def blank_tally(self, lanes: int) -> Tally:
        sums = jnp.zeros((ROWS * self.columns, lanes), jnp.float32)
        return Tally([sums] * (len(FIELDS) + self.controls), jnp.zeros(lanes, bool))

    def add_tile(self, tally: Tally, lanes: Lanes, platform: str) -> Tally:
        scenario = self.scheme.scenario
        channel = scenario.draw(lanes.stream)
        busy = channel.totals[-1, 0]
        controls = []
        if self.known_means is not None:
            counts = busy, (channel.switches + 1) // 2
            controls = [x - mean for x, mean in zip(counts, self.known_means, strict=True)]

        def add_row(row: jax.Array, carry: tuple[Tally, jax.Array]) -> tuple[Tally, jax.Array]:
            tally, reference = carry
            t_se, t_tr = jnp.asarray(self.timings)[row]
            end = _finish(Radio(self.scheme, channel, t_se, t_tr, jnp.asarray(self.levels)[row]))
            wasted = scenario.horizon - busy[None] - (end.sent - end.interfered)
            cost = self.penalties.total(end.interfered, wasted)
            reference = jnp.where(row == 0, cost[0], reference)
            values = [end.interfered, wasted, cost - reference[None]]
            if controls:
                values += [end.fade, *(x[None] for x in controls)]
            first = row * self.columns
            sums = [
                lax.dynamic_update_slice_in_dim(
                    total, lax.dynamic_slice_in_dim(total, first, self.columns) + x, first, 0
                )
                for total, x in zip(tally.sums, values, strict=True)
            ]
            return Tally(sums, tally.failed | jnp.isnan(end.mode.busy).any(0)), reference

        rows = jnp.asarray(self.rows).astype(jnp.int32)
        return lax.fori_loop(jnp.int32(0), rows, add_row, (tally, busy))[0]

    def retry(self) -> Self:
        return self.replace(scheme=self.scheme.replace(switch=self.scheme.switch.enlarged()))


def _finish(radio: Radio) -> Progress:
    def advance_block(block: jax.Array, now: Progress) -> Progress:
        # Sensing outside the inner loop keeps XLA from repeating that work for every threshold.
        first = block * BLOCK
        sensed = jax.vmap(radio.sense)(first + jnp.arange(BLOCK, dtype=jnp.int32))

        def advance(row: jax.Array, now: Progress) -> Progress:
            return radio.advance(now, first + row, row_of(sensed, row))

        return lax.fori_loop(jnp.int32(0), jnp.minimum(BLOCK, radio.steps - first), advance, now)

    return lax.fori_loop(jnp.int32(0), -(-radio.steps // BLOCK), advance_block, radio.start())
