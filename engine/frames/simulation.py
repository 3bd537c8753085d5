"""Interference and waste at many frame timings and thresholds, all on the same channels."""

import contextlib
import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.support.processor import is_gpu, repeat
from ..kernels.one_kernel import in_one_kernel
from ..kernels.scalars import Unsupported
from ..kernels.threads import can_fuse, lane_of, map_threads
from ..models.fading import clarke_scratch
from ..montecarlo.simulation import Lanes, Simulation, Tally, Workload
from ..penalties import Penalties
from ..sequential.paths import BLOCK, row_of
from .access import Access, Spent
from .totals import Totals

ROWS = 32
"""The timings of one run, fixed so that runs share their compiled code."""
NARROW, WIDE = 4, 32
"""The pairs of thresholds that each timing has room for: one count or the other."""
_FIELDS = ("t_int", "t_sow", "excess")
"""`excess` is GC less the first point's, so its error allows for the samples that they share."""
_CONTROLS = ("weak_blocks", "busy", "appearances")
_THRESHOLDS_PER_THREAD, _LANES_IN_CACHE = 8, 128


class Frames(Simulation):
    """The first `rows` of ROWS timings, each at its own pairs of thresholds."""

    scheme: Access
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
    def fields(self) -> tuple[str, ...]:
        # Where the mean free time is known, the time that is used follows from the time wasted.
        return (*_FIELDS, "t_used") if self.known_means is None else _FIELDS

    @property
    def controls(self) -> tuple[str, ...]:
        return () if self.known_means is None else _CONTROLS

    @property
    def points(self) -> int:
        return ROWS * self.columns

    def workload(self) -> Workload:
        state = WIDE * self.scheme.state_size
        horizon, used = self.scheme.scenario.horizon, self.timings[: int(self.rows)]
        strides = np.ones(len(used)) if self.scheme.sample_by_sample else used.sum(1)
        per_point = 16 + 4 * state // WIDE if is_gpu() else 32
        scheme, steps = self.scheme, horizon / strides
        if scheme.needs_iq:
            steps *= used.sum(1)
        tables = 1 + 3 * scheme.by_receiver + 2 * scheme.needs_iq
        paths = clarke_scratch(scheme.scenario.doppler, horizon)
        drawn = scheme.scenario.receivers * (tables * horizon + paths)
        stored = 7 * horizon + drawn + per_point * ROWS * self.columns
        return Workload(state, int(steps.sum()) + 1, stored)

    def add_tile(self, tally: Tally, lanes: Lanes) -> Tally:
        scenario = self.scheme.scenario
        channel = in_one_kernel(lambda: self.scheme.draw(lanes))
        busy, controls = channel.busy(jnp.int32(0), jnp.int32(scenario.horizon)), {}
        if self.known_means is not None:
            controls["busy"] = (busy - self.known_means[0])[None]
            controls["appearances"] = (channel.appearances - self.known_means[1])[None]

        rows, together = jnp.asarray(self.rows).astype(jnp.int32), ROWS if is_gpu() else 1

        def add_rows(first: jax.Array, carry: tuple[Tally, jax.Array]) -> tuple[Tally, jax.Array]:
            tally, reference = carry
            timings, levels = (
                lax.dynamic_slice_in_dim(x, first, together) for x in (self.timings, self.levels)
            )
            end = _finish(self.scheme, channel, timings, levels, rows)
            used = end.sent - end.interfered
            wasted = scenario.horizon - busy[None] - used
            cost = self.penalties.total(end.interfered, wasted)
            reference = jnp.where(first == 0, cost[0], reference)
            values = controls | {"t_int": end.interfered, "t_sow": wasted, "t_used": used}
            values |= {"excess": cost - reference[None], "weak_blocks": end.weak_blocks}
            start = first * self.columns
            is_used = start + jnp.arange(len(cost))[:, None] < rows * self.columns
            sums = {
                name: lax.dynamic_update_slice_in_dim(
                    total,
                    lax.dynamic_slice_in_dim(total, start, len(cost))
                    + jnp.where(is_used, tally.by_column(values[name] * channel.weight[None]), 0),
                    start,
                    0,
                )
                for name, total in tally.sums.items()
            }
            return tally._replace(sums=sums).failing(end.failed.any(0)), reference

        if together == ROWS:
            return add_rows(jnp.int32(0), (tally, busy))[0]
        return lax.fori_loop(jnp.int32(0), rows, add_rows, (tally, busy))[0]

    def retry(self) -> Self:
        self.scheme.scenario.check_parts()
        return self.replace(scheme=self.scheme.enlarged())


def _finish(
    scheme: Access, channel: Totals, timings: jax.Array, levels: jax.Array, used: jax.Array
) -> Spent:
    """Run the timings, of which the first `used` matter. Their thresholds come out in order."""
    if can_fuse() and not scheme.needs_iq:
        with contextlib.suppress(Unsupported):
            return _finish_in_threads(scheme, channel, timings, levels, used)
    shortest = scheme.stride(timings.sum(1, jnp.int32).min() + 2 * scheme.guard)
    steps = -(-scheme.scenario.horizon // shortest)

    def follow(timing: jax.Array, levels: jax.Array) -> Spent:
        radio = scheme.radio(channel, timing, levels)

        def advance_block(block: jax.Array, now: Any) -> Any:
            # Sensing outside the inner loop keeps XLA from repeating it for every threshold.
            first = block * BLOCK
            sensed = jax.vmap(radio.sense)(first + jnp.arange(BLOCK, dtype=jnp.int32))

            def advance(row: jax.Array, now: Any) -> Any:
                return radio.advance(now, first + row, row_of(sensed, row))

            if is_gpu():
                sensed = lax.optimization_barrier(sensed)
                return lax.fori_loop(0, BLOCK, advance, now, unroll=True)
            return lax.fori_loop(jnp.int32(0), jnp.minimum(BLOCK, steps - first), advance, now)

        return radio.spent(
            lax.fori_loop(jnp.int32(0), -(-steps // BLOCK), advance_block, radio.start())
        )

    if len(timings) == 1:
        return in_one_kernel(lambda: follow(timings[0], levels[0]))
    ends = jax.vmap(follow)(timings, levels)
    return jax.tree.map(lambda values: values.reshape(-1, *values.shape[2:]), ends)


def _finish_in_threads(
    scheme: Access, channel: Totals, timings: jax.Array, levels: jax.Array, used: jax.Array
) -> Spent:
    """A thread takes one lane and a few thresholds of one timing, which share what is sensed."""
    lanes, share = len(channel.weight), min(levels.shape[1], _THRESHOLDS_PER_THREAD)
    shares = levels.reshape(-1, share, 2)
    per_timing = len(shares) // len(timings)
    timings = jnp.repeat(timings, per_timing, 0)
    # Threads that start together read the same few lanes, whose channels then stay in the cache.
    near = math.gcd(lanes, _LANES_IN_CACHE)

    def follow(thread: jax.Array) -> Spent:
        rest, offset = jnp.divmod(thread, near)
        group, number = jnp.divmod(rest, len(shares))
        lane = group * near + offset
        timing, own = row_of((timings, shares), number)
        weight, powers = lane_of((channel.weight, channel.powers), lane)
        one = channel._replace(weight=weight, powers=powers, first_lane=lane)
        radio = scheme.radio(one, timing, own)
        steps = jnp.where(number < used * per_timing, radio.steps, 0)
        return radio.spent(
            repeat(steps, lambda n, now: radio.advance(now, n, radio.sense(n)), radio.start())
        )

    def in_order(values: jax.Array) -> jax.Array:
        return values.reshape(share, -1, len(shares), near).transpose(2, 0, 1, 3).reshape(-1, lanes)

    return jax.tree.map(in_order, map_threads(follow, lanes * len(shares)))
