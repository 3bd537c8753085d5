"""False alarms by splitting: a population of runs, of which those near an alarm are copied.

After every few samples the runs are ranked by their statistic. Their total weight is then cut into
slices that grow geometrically from the top, and each slice goes to a copy of a run drawn from
within it. Every expectation is kept, while each decade of probability gets as many runs.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ..montecarlo.simulation import REPLICATE, Lanes, Tally, Workload
from ..montecarlo.streams import Stream
from ..sequential.estimators import WINDOWS, Outcomes, in_windows
from ..sequential.watch import Watch
from .stepping import Stepper

POPULATION = 1024
_LEAST_WEIGHT = 1e-17
_FADING = 0.9


class _Population(NamedTuple):
    """Arrays of shape (replicates, runs), and the states with those two axes as one."""

    state: Any
    peak: jax.Array
    weight: jax.Array
    alarming: jax.Array
    """Roughly the weight that passes the top threshold in a round. Finer slices would be wasted."""


class Splitting(Watch):
    """One population for each replicate. The noise must be independent from sample to sample."""

    thresholds: np.ndarray | jax.Array
    interval: int = dataclasses.field(metadata={"static": False})
    """Samples between rankings, a divisor of an eighth of the horizon."""

    @property
    def fields(self) -> tuple[str, ...]:
        return WINDOWS

    @property
    def points(self) -> int:
        return len(self.thresholds)

    def workload(self) -> Workload:
        one, runs = super().workload(), POPULATION // REPLICATE + 1
        stored = runs * (one.stored + self.points)
        return Workload(runs * one.state, one.steps, stored, whole_replicate=True)

    def add_tile(self, tally: Tally, lanes: Lanes) -> Tally:
        assert lanes.shared is not None
        width, interval = len(tally.failed), jnp.asarray(self.interval).astype(jnp.int32)
        shared = Stream(*(key[:width, None] for key in lanes.shared))
        runs = shared.fork(jnp.arange(POPULATION)[None])
        stepper = Stepper(self.detector, self.scenario, Stream(*map(jnp.ravel, runs)))
        picks, levels = runs.fork(0), jnp.asarray(self.thresholds)[:, None, None]

        def take_round(
            number: jax.Array, carry: tuple[_Population, Outcomes, jax.Array]
        ) -> tuple[_Population, Outcomes, jax.Array]:
            old, sums, failed = carry
            highest, statistic, state, _ = stepper.advance(old.state, number * interval, interval)
            peak = jnp.maximum(old.peak, highest.reshape(old.peak.shape))
            passes = (old.peak[None] < levels) & (peak[None] >= levels)
            weight = jnp.where(passes, old.weight[None], 0).sum(-1)
            stop = (number * interval).astype(jnp.float32) + (self.interval + 1) / 2
            alarms = in_windows(weight, stop, self.scenario.horizon)
            stepped = old._replace(state=state, peak=peak)
            new = _resampled(stepper, stepped, statistic, levels.max(), picks.uniform(number))
            return new, jax.tree.map(jnp.add, sums, alarms), failed | jnp.isnan(peak).any(-1)

        weight = jnp.full((width, POPULATION), 1 / POPULATION, jnp.float32)
        first = _Population(stepper.first_state, weight - jnp.inf, weight, 0 * weight[:, :1])
        rounds = jnp.asarray(self.scenario.horizon).astype(jnp.int32) // interval
        blank = first, jax.tree.map(jnp.zeros_like, tally.sums), tally.failed
        _, sums, failed = lax.fori_loop(jnp.int32(0), rounds, take_round, blank)
        totals = {name: tally.sums[name] + REPLICATE * sums[name] for name in sums}
        return tally._replace(sums=totals, failed=failed)


def _resampled(
    stepper: Stepper, old: _Population, statistic: jax.Array, top: jax.Array, uniform: jax.Array
) -> _Population:
    has_ended = old.peak >= top
    ended = jnp.where(has_ended, old.weight, 0).sum(-1, keepdims=True)
    alarming = jnp.maximum(_FADING * old.alarming + (1 - _FADING) * ended, _LEAST_WEIGHT)
    order = _descending(statistic.reshape(old.peak.shape))
    above = jnp.cumsum(_taken(jnp.where(has_ended, 0, old.weight), order), -1)

    growth = jnp.log1p(above[:, -1:] / alarming) / POPULATION
    starts = alarming * jnp.expm1(growth * jnp.arange(POPULATION, dtype=jnp.float32)[None])
    weight = (starts + alarming) * jnp.expm1(growth)
    # Rounding must not carry a pick past the last run that has any weight.
    picks = jnp.minimum(starts + uniform * weight, above[:, -1:])
    parents = _taken(order, _first_reaching(above, picks))
    flat = parents + POPULATION * jnp.arange(len(parents), dtype=jnp.int32)[:, None]
    state = stepper.copied(old.state, flat.ravel())
    return _Population(state, _taken(old.peak, parents), weight, alarming)


def _descending(statistic: jax.Array) -> jax.Array:
    """Each row's order. A sort is several times faster if a run's number is packed in its key.

    That leaves 13 bits of the mantissa, so keys are heights over a typical run, the last.
    """
    typical = jnp.where(jnp.isfinite(statistic[:, -1:]), statistic[:, -1:], 0)
    bits = lax.bitcast_convert_type(typical - statistic, jnp.int32)
    keys = jnp.where(bits < 0, bits ^ 0x7FFFFFFF, bits) & -POPULATION
    numbers = jnp.arange(POPULATION, dtype=jnp.int32)[None]
    return lax.sort(keys | numbers, is_stable=False) & POPULATION - 1


def _first_reaching(ascending: jax.Array, values: jax.Array) -> jax.Array:
    def halve(level: jax.Array, place: jax.Array) -> jax.Array:
        stride = jnp.int32(POPULATION // 2) >> level
        return place + jnp.where(_taken(ascending, place + (stride - 1)) < values, stride, 0)

    levels = jnp.int32(POPULATION.bit_length() - 1)
    return lax.fori_loop(jnp.int32(0), levels, halve, jnp.zeros(values.shape, jnp.int32))


def _taken(rows: jax.Array, places: jax.Array) -> jax.Array:
    cells = places + POPULATION * jnp.arange(len(rows), dtype=jnp.int32)[:, None]
    return rows.ravel().at[cells].get(mode="promise_in_bounds", wrap_negative_indices=False)
