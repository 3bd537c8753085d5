"""The outcomes at every threshold, read off one path's running maximum.

Each step stores its running maximum and the estimator's record in a history. A maximum never
falls, so the step that crossed a threshold is found afterwards by a search, and the cost of a step
does not depend on the number of thresholds.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .estimators import ESTIMATORS
from .paths import BLOCK, Paths, Walk
from .simulation import Lanes, Tally, Workload
from .watch import Watch

_HISTORY_ROWS = 1024
_BLOCKS_PER_PASS = 8

History = list[jax.Array]
"""Tables of shape (rows, lanes): the running maximum, then each array of the record."""


class FirstPassage(Watch):
    """Stops the detector at each of several thresholds."""

    thresholds: np.ndarray | jax.Array

    def workload(self) -> Workload:
        workload = super().workload()
        history = (1 + ESTIMATORS[self.estimator].tracked) * _HISTORY_ROWS
        return workload._replace(stored=workload.stored + history + 32 * len(self.thresholds))

    def blank_tally(self, lanes: int) -> Tally:
        sums = jnp.zeros((len(self.thresholds), lanes), jnp.float32)
        table = jnp.zeros((_HISTORY_ROWS, lanes), jnp.float32)
        estimator = ESTIMATORS[self.estimator]
        history = [table] * (1 + estimator.tracked)
        return Tally([sums] * (estimator.fields + self.controls), jnp.zeros(lanes, bool), history)

    def add_tile(self, tally: Tally, lanes: Lanes, platform: str) -> Tally:
        thresholds = jnp.asarray(self.thresholds)[:, None]
        walk = Walk(self.detector, self.scenario, self.estimator, lanes, thresholds.max(), platform)
        paths, tally = lax.while_loop(
            lambda carry: walk.unfinished(carry[0]),
            lambda carry: _add_stretch(walk, thresholds, *carry),
            (walk.start(), tally),
        )
        return tally._replace(failed=tally.failed | jnp.isnan(paths.peak))


def _add_stretch(
    walk: Walk, thresholds: jax.Array, before: Paths, tally: Tally
) -> tuple[Paths, Tally]:
    """Walk as far as the history holds, and add the outcomes of the runs that stop on the way."""
    after, history = _fill(walk, before._replace(record=before.record.restarted()), tally.workspace)
    peaks, *records = history
    rows = jnp.minimum(after.time, walk.horizon) - before.time
    cell = _crossing_cells(peaks, rows, thresholds)

    record = jax.tree.structure(before.record).unflatten(_pick(table, cell) for table in records)
    stop = before.time + lax.div(cell, jnp.int32(peaks.shape[1])) + 1
    alarmed = after.peak[None] >= thresholds
    outcomes = walk.estimator.outcomes(
        record.following(before.record), stop, alarmed.astype(jnp.float32)
    )
    stopped = (before.peak[None] < thresholds) & (alarmed | (after.time >= walk.horizon))
    weight = walk.truth.weight[None]
    sums = [
        old + jnp.where(stopped, new * weight, 0)
        for old, new in zip(tally.sums, outcomes, strict=True)
    ]
    after = after._replace(record=after.record.following(before.record))
    return after, Tally(sums, tally.failed, history)


def _fill(walk: Walk, paths: Paths, history: History) -> tuple[Paths, History]:
    """Store each step until every lane has finished or the history is full."""
    start = paths.time

    def add_block(carry: tuple[Paths, History]) -> tuple[Paths, History]:
        first_row = carry[0].time - start

        def store(history: History, row: jax.Array, now: Paths) -> History:
            corner = (first_row + row, jnp.int32(0))
            return [
                lax.dynamic_update_slice(table, values[None], corner, allow_negative_indices=False)
                for table, values in zip(
                    history, jax.tree.leaves((now.peak, now.record)), strict=True
                )
            ]

        return walk.advance_block(*carry, store)

    return lax.while_loop(
        lambda carry: walk.unfinished(carry[0]) & (carry[0].time - start < _HISTORY_ROWS),
        add_block,
        (paths, history),
    )


def _crossing_cells(peaks: jax.Array, rows: jax.Array, thresholds: jax.Array) -> jax.Array:
    """The flat index in `peaks` of the first row at or over each threshold, else of the last row.

    Comparisons are vectorised and gathers are not, so the block is found by comparing every
    block's last row, and only the row within it by bisection. Both are loops because XLA would
    otherwise recompute every earlier stage inside each later one.
    """
    width = peaks.shape[1]
    lane = jnp.arange(width, dtype=jnp.int32)[None]
    last_block = (rows - 1) // BLOCK

    def count_blocks(group: jax.Array, count: jax.Array) -> jax.Array:
        for offset in range(_BLOCKS_PER_PASS):
            block = jnp.minimum(group * _BLOCKS_PER_PASS + offset, last_block)
            ends = lax.dynamic_slice_in_dim(
                peaks, block * BLOCK + BLOCK - 1, 1, allow_negative_indices=False
            )
            count += (ends < thresholds).astype(jnp.int32)
        return count

    def halve(level: jax.Array, cell: jax.Array) -> jax.Array:
        stride = (BLOCK // 2 * width) >> level
        return cell + jnp.where(_pick(peaks, cell + (stride - width)) < thresholds, stride, 0)

    none = jnp.zeros((len(thresholds), width), jnp.int32)
    blocks = lax.fori_loop(jnp.int32(0), -(-last_block // _BLOCKS_PER_PASS), count_blocks, none)
    cell = jnp.minimum(blocks, last_block) * (BLOCK * width) + lane
    cell = lax.fori_loop(jnp.int32(0), jnp.int32(BLOCK.bit_length() - 1), halve, cell)
    return jnp.minimum(cell, (rows - 1) * width + lane)


def _pick(table: jax.Array, cell: jax.Array) -> jax.Array:
    return table.ravel().at[cell].get(mode="promise_in_bounds", wrap_negative_indices=False)
