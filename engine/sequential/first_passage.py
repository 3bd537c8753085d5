"""The outcomes at every threshold, read off one path's running maximum.

Each step stores its running maximum in a history, beside the estimator's record. A maximum never
falls, so the step that crossed a threshold is found afterwards by a search, and the cost of a step
does not depend on the number of thresholds.
"""

import contextlib
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...detectors.support.processor import is_gpu, stored
from ..kernels.one_kernel import in_one_kernel
from ..kernels.scalars import Unsupported
from ..kernels.threads import can_fuse
from ..measures import Measure
from ..montecarlo.simulation import Lanes, Tally, Workload
from .crossings import add_crossings
from .estimators import ESTIMATORS, Record
from .paths import BLOCK, STRETCH, Paths, Walk, unrolls
from .watch import Watch

_BLOCKS_PER_PASS = 8
_UNROLLED_RECORD_SPACING = 8


class History(NamedTuple):
    peaks: jax.Array
    """Of shape (steps, lanes)."""
    records: jax.Array
    """A row for each array of the record, after every `_record_spacing`-th step from the first."""


class FirstPassage(Watch):
    """Stops the detector at each of several thresholds."""

    thresholds: np.ndarray | jax.Array
    measure: Measure | None = None

    @property
    def fields(self) -> tuple[str, ...]:
        return super().fields + (() if self.measure is None else ("measure",))

    @property
    def points(self) -> int:
        return len(self.thresholds)

    def workload(self) -> Workload:
        workload, tracked = super().workload(), ESTIMATORS[self.estimator].tracked
        history = STRETCH + tracked * STRETCH // _record_spacing(self)
        search = (5 if is_gpu() else 32) * len(self.thresholds)
        return workload._replace(stored=workload.stored + history + search)

    def workspace(self, lanes: int) -> History:
        records = STRETCH // _record_spacing(self)
        rows = STRETCH, records * ESTIMATORS[self.estimator].tracked
        return History(*(lax.empty((count, lanes), jnp.float32) for count in rows))

    def add_tile(self, tally: Tally, lanes: Lanes) -> Tally:
        thresholds = jnp.asarray(self.thresholds)[:, None]
        watch = self.detector, self.scenario, self.estimator
        walk = Walk(*watch, lanes, thresholds.max(), measure=self.measure)
        if can_fuse():
            with contextlib.suppress(Unsupported):
                return add_crossings(tally, walk, thresholds[:, 0])
        paths, tally = lax.while_loop(
            lambda carry: walk.unfinished(carry[0]),
            lambda carry: _add_stretch(walk, thresholds, *carry),
            (walk.start(), tally),
        )
        return tally.failing(jnp.isnan(paths.peak))


def _record_spacing(of: Watch | Walk) -> int:
    """A GPU redoes a few of the estimator's steps sooner than it stores them all."""
    return _UNROLLED_RECORD_SPACING if unrolls(of.detector, of.scenario) else 1


def _add_stretch(
    walk: Walk, thresholds: jax.Array, before: Paths, tally: Tally
) -> tuple[Paths, Tally]:
    """Walk as far as the history holds, and add the outcomes of the runs that stop on the way."""
    restarted = before._replace(record=before.record.restarted())
    after, history = in_one_kernel(functools.partial(_fill, walk, restarted), tally.workspace)
    rows = jnp.minimum(after.time, walk.horizon) - before.time
    row = _crossing_rows(history.peaks, rows, thresholds)
    record = stored(lambda: _record_at(walk, history, before, row), rows > 0)
    record = record.following(before.record)
    alarmed = after.peak[None] >= thresholds
    outcomes = walk.outcomes(record, before.time + row + 1, alarmed.astype(jnp.float32))
    stopped = (before.peak[None] < thresholds) & (alarmed | (after.time >= walk.horizon))
    weight = walk.truth.weight[None]
    tally = tally.plus(
        {name: jnp.where(stopped, outcomes[name] * weight, 0) for name in tally.sums}
    )
    after = after._replace(record=after.record.following(before.record))
    return after, tally._replace(workspace=history)


def _fill(walk: Walk, paths: Paths, history: History) -> tuple[Paths, History]:
    """Store each step until every lane has finished or the history is full."""
    start, spacing = paths.time, _record_spacing(walk)

    def store(history: History, row: jax.Array, peaks: Any, records: Any) -> History:
        stored_row = lax.div(row, jnp.int32(spacing)) * walk.estimator.tracked
        return History(_put(history.peaks, row, peaks), _put(history.records, stored_row, records))

    def add_rows(carry: tuple[Paths, History]) -> tuple[Paths, History]:
        first_row = carry[0].time - start
        return walk.advance_block(
            *carry, lambda history, row, now: store(history, first_row + row, now.peak, now.record)
        )

    def add_block(carry: tuple[Paths, History]) -> tuple[Paths, History]:
        """One store to each table. The barrier keeps XLA from redoing the steps inside it."""
        later, steps = walk.advance_block(carry[0], [], lambda steps, _, now: [*steps, now])
        kept = [now.peak for now in steps], [now.record for now in steps[::spacing]]
        later, kept = lax.optimization_barrier((later, kept))
        return later, store(carry[1], carry[0].time - start, *kept)

    return lax.while_loop(
        lambda carry: walk.unfinished(carry[0]) & (carry[0].time - start < STRETCH),
        add_block if walk.unrolls else add_rows,
        (paths, history),
    )


def _crossing_rows(peaks: jax.Array, rows: jax.Array, thresholds: jax.Array) -> jax.Array:
    """The first row of `peaks` at or over each threshold, else the last of the `rows` in use.

    Comparisons are vectorised and gathers are not, so the block is found by comparing every
    block's last row, and only the row within it by bisection. Both are loops because XLA would
    otherwise recompute every earlier stage inside each later one.
    """
    last_block = (rows - 1) // BLOCK

    def count_blocks(group: jax.Array, count: jax.Array) -> jax.Array:
        for offset in range(_BLOCKS_PER_PASS):
            block = jnp.minimum(group * _BLOCKS_PER_PASS + offset, last_block)
            ends = lax.dynamic_slice_in_dim(
                peaks, block * BLOCK + BLOCK - 1, 1, allow_negative_indices=False
            )
            count += (ends < thresholds).astype(jnp.int32)
        return count

    def halve(level: jax.Array, row: jax.Array) -> jax.Array:
        stride = jnp.int32(BLOCK // 2) >> level
        return row + jnp.where(_pick(peaks, row + (stride - 1)) < thresholds, stride, 0)

    none = jnp.zeros((len(thresholds), peaks.shape[1]), jnp.int32)
    blocks = lax.fori_loop(jnp.int32(0), -(-last_block // _BLOCKS_PER_PASS), count_blocks, none)
    row = jnp.minimum(blocks, last_block) * BLOCK
    row = lax.fori_loop(jnp.int32(0), jnp.int32(BLOCK.bit_length() - 1), halve, row)
    return jnp.minimum(row, rows - 1)


def _record_at(walk: Walk, history: History, before: Paths, row: jax.Array) -> Record:
    """The record after each `row`: the last one stored, taken through the steps since."""
    spacing = _record_spacing(walk)
    stored_row = lax.div(row, jnp.int32(spacing))
    tracked = walk.estimator.tracked
    record = jax.tree.structure(before.record).unflatten(
        _pick(history.records, stored_row * tracked + place) for place in range(tracked)
    )

    @jax.jit
    def redo(record: Record, index: jax.Array, is_due: jax.Array) -> Record:
        with jax.numpy_rank_promotion("allow"):
            later = walk.estimator.update(record, walk.sense(index))
        return jax.tree.map(lambda new, old: jnp.where(is_due, new, old), later, record)

    for step in range(1, spacing if tracked else 0):
        redone = stored_row * spacing + step
        record = redo(record, before.time + redone + 1, redone <= row)
    return record


def _put(table: jax.Array, row: jax.Array, rows: Any) -> jax.Array:
    """Write each array of a pytree to a row, from `row` on."""
    if not len(table):
        return table
    corner, block = (row, jnp.int32(0)), jnp.stack(jax.tree.leaves(rows))
    return lax.dynamic_update_slice(table, block, corner, allow_negative_indices=False)


def _pick(table: jax.Array, row: jax.Array) -> jax.Array:
    """Each lane's value in its own row."""
    cell = row * table.shape[1] + jnp.arange(table.shape[1], dtype=jnp.int32)[None]
    return table.ravel().at[cell].get(mode="promise_in_bounds", wrap_negative_indices=False)
