"""First passages on a GPU, in two kernels.

In the first, a thread walks one lane and logs only the steps at which it passes thresholds. In the
second, a thread looks up one threshold in the logs of a column's lanes, and sums their outcomes.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from ...detectors.support.processor import repeat
from ..kernels.threads import lane_of, map_threads
from ..montecarlo.simulation import Tally
from .estimators import Outcomes, Record
from .paths import STRETCH, Paths, Walk

_SECTOR = 8
"""A log's rows are padded to this many numbers, which is what a GPU's memory moves at once."""


class _Logging(NamedTuple):
    paths: Paths
    earlier: Record
    """The record when its sums were last restarted."""
    passed: jax.Array
    level: jax.Array
    """The lowest threshold that has not been passed."""
    rows: jax.Array
    log: jax.Array


def add_crossings(tally: Tally, walk: Walk, thresholds: jax.Array) -> Tally:
    lanes, columns, points = len(walk.lanes.stratum), len(tally.failed), len(thresholds)
    ascending = jnp.append(jnp.sort(thresholds), jnp.nan)
    width = -(-(2 + walk.estimator.tracked) // _SECTOR) * _SECTOR

    def log_lane(thread: jax.Array, log: jax.Array) -> tuple[tuple[jax.Array, ...], jax.Array]:
        # The last lanes have the latest changes, and so should be the first to start.
        return _log(walk.of_lanes(lambda x: lane_of(x, lanes - 1 - thread)), ascending, log)

    (rows, failed), logs = map_threads(log_lane, lanes, (points, width))

    def sum_column(thread: jax.Array) -> Outcomes:
        column, point = lax.div(thread, jnp.int32(points)), lax.rem(thread, jnp.int32(points))

        def add_lane(row: jax.Array, sums: Outcomes) -> Outcomes:
            lane, level = row * columns + column, _at(thresholds, point)
            one = walk.of_lanes(lambda x: lane_of(x, lane))
            peak, stop, *numbers = _first_at(logs, lanes - 1 - lane, rows, level)
            structure = jax.tree.structure(one.estimator.start())
            record = structure.unflatten(numbers[: structure.num_leaves])
            alarmed, weight = (peak >= level).astype(jnp.float32), one.truth.weight[0]
            outcomes = one.outcomes(record, stop.astype(jnp.int32), alarmed)
            return {name: old + weight * outcomes[name][0, 0] for name, old in sums.items()}

        return repeat(lanes // columns, add_lane, {name: jnp.float32(0) for name in tally.sums})

    sums = map_threads(sum_column, columns * points)
    tables = jax.tree.map(lambda field: field.reshape(columns, points).T, sums)
    return tally.plus(tables).failing(failed[::-1])


def _log(
    walk: Walk, ascending: jax.Array, log: jax.Array
) -> tuple[tuple[jax.Array, ...], jax.Array]:
    """Each row holds the peak, the time and the record. The horizon also gets one."""

    def write(now: _Logging) -> _Logging:
        paths, peak = now.paths, now.paths.peak[0]
        record = jax.tree.leaves(paths.record.following(now.earlier))
        row = jnp.concatenate([paths.peak, paths.time[None].astype(jnp.float32), *record])
        row = jnp.pad(row, (0, log.shape[1] - len(row)))
        passed, level = lax.while_loop(
            lambda next: peak >= next[1],
            lambda next: (next[0] + 1, _at(ascending, next[0] + 1)),
            (now.passed, now.level),
        )
        corner = now.rows, jnp.int32(0)
        written = lax.dynamic_update_slice(now.log, row[None], corner, allow_negative_indices=False)
        return now._replace(passed=passed, level=level, rows=now.rows + 1, log=written)

    def step(now: _Logging) -> _Logging:
        paths, _ = walk.advance_block(now.paths, None, lambda *_: None)
        is_due = (paths.peak[0] >= now.level) | (paths.time == walk.horizon)
        return lax.cond(is_due, write, lambda now: now, now._replace(paths=paths))

    def walk_stretch(now: _Logging) -> _Logging:
        end, record = now.paths.time + STRETCH, now.paths.record
        now = now._replace(
            paths=now.paths._replace(record=record.restarted()),
            earlier=record.following(now.earlier),
        )
        return lax.while_loop(
            lambda now: walk.unfinished(now.paths) & (now.paths.time < end), step, now
        )

    start, zero = walk.start(), jnp.int32(0)
    first = _Logging(start, start.record.restarted(), zero, _at(ascending, zero), zero, log)
    end = lax.while_loop(lambda now: walk.unfinished(now.paths), walk_stretch, first)
    return (end.rows, jnp.isnan(end.paths.peak[0])), end.log


def _first_at(
    logs: jax.Array, thread: jax.Array, rows: jax.Array, level: jax.Array
) -> list[jax.Array]:
    """The numbers in the first row of one log whose peak reaches `level`, or else in its last."""

    def read(row: jax.Array, count: int) -> jax.Array:
        corner = thread, row, jnp.int32(0)
        return lax.dynamic_slice(logs, corner, (1, 1, count), allow_negative_indices=False)

    def halve(bounds: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        low, high = bounds
        middle = (low + high) >> 1
        has_reached = read(middle, 1)[0, 0, 0] >= level
        return jnp.where(has_reached, low, middle + 1), jnp.where(has_reached, middle, high)

    row, _ = lax.while_loop(lambda x: x[0] < x[1], halve, (jnp.int32(0), _at(rows, thread) - 1))
    numbers = read(row, logs.shape[2])
    return [numbers[..., place] for place in range(logs.shape[2])]


def _at(values: jax.Array, index: jax.Array) -> jax.Array:
    return lane_of(values, index)[0]
