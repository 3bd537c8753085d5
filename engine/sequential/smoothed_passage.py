"""A global penalty with a useful gradient.

A stopping time is a step function of the threshold and of the detector's parameters, so its
gradient is 0. Spreading the threshold at random over a narrow band, and averaging over that band
exactly, makes each path's penalty smooth. A few derivatives go forward through the ordinary walk,
and many go backward. Either way it ends when every lane has.
"""

import contextlib
import dataclasses
import functools
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core
from jax.flatten_util import ravel_pytree

from ...detectors.contract import (
    Detector,
    advance,
    example_observation,
    initial_state,
)
from ...detectors.support import checks, fastmath
from ..kernels.reversible import KEPT_TURNS, levels_for, reversible_while
from ..kernels.scalars import Unsupported
from ..kernels.threads import can_fuse, lane_of, map_each_lane, map_threads
from ..measures import measure_of
from ..models.source import receivers_of
from ..montecarlo.simulation import Lanes, Tally, Workload, as_float32
from ..penalties import Penalties
from .curve import LARGEST_THRESHOLD
from .estimators import Outcomes
from .paths import BLOCK, Paths, Walk
from .watch import Watch

_VALUES_PER_STATE = 20
"""About how many values a step works out for each number of its state."""
MOST_FORWARD = 16
"""Past this many derivatives, reverse mode is the faster."""


class _Gathered(NamedTuple):
    surviving: jax.Array
    """The share of the band that the running maximum has not reached."""
    fields: Outcomes


class SmoothedPassage(Watch):
    """Smoothed fields at point 0, then their derivative in each number of the varied leaves.

    Reverse mode finds derivatives for a whole tile at once, so their errors mean nothing.
    """

    threshold: Any
    smoothing: Any
    penalties: Any
    measured: tuple[str, ...] = dataclasses.field(default=("gp",), metadata={"static": True})
    """Any of "gp", "dd", "dfa", "pfa" and "reached"."""
    varied: tuple[int, ...] = dataclasses.field(default=(), metadata={"static": True})
    """Positions among this simulation's own leaves."""
    levels: int = 0
    """The nesting of reverse mode's loops, or 0 for forward mode."""

    def __post_init__(self) -> None:
        super().__post_init__()
        smallest, hint = 1 / LARGEST_THRESHOLD, " to be smoothed"
        self.check(
            "threshold", lambda x: checks.number("threshold", x, smallest, 1 / smallest, hint)
        )
        self.check("smoothing", lambda x: checks.number("smoothing", x, 1e-4, 10))
        object.__setattr__(self, "penalties", measure_of(self.penalties) or self.penalties)

    def varying(self, positions: tuple[int, ...], horizon: int) -> Self:
        """With derivatives in these leaves, in the mode that suits them."""
        chosen = self.unchecked(varied=positions)
        if chosen.points - 1 <= MOST_FORWARD or not _is_reversible(chosen):
            return chosen
        return chosen.unchecked(levels=levels_for(-(-horizon // BLOCK)))

    def varied_leaves(self) -> list[Any]:
        leaves = jax.tree.leaves(self)
        return [leaves[position] for position in self.varied]

    @property
    def fields(self) -> tuple[str, ...]:
        return self.measured

    @property
    def points(self) -> int:
        return 1 + sum(jnp.size(leaf) for leaf in self.varied_leaves())

    def workload(self) -> Workload:
        workload = super().workload()
        if not self.levels:
            # Every number that a lane keeps has a derivative for each varied one.
            return workload._replace(stored=workload.stored * self.points)
        kept = (KEPT_TURNS * self.levels + BLOCK * _VALUES_PER_STATE) * (workload.state + 8)
        tally = 2 * self.points * len(self.fields + self.controls)
        return workload._replace(stored=workload.stored + kept + tally)

    def add_tile(self, tally: Tally, lanes: Lanes) -> Tally:
        if self.levels:
            if can_fuse():
                with contextlib.suppress(Unsupported):
                    return self.unchecked(levels=0)._add_in_threads(tally, lanes)
            return self._add_in_reverse(tally, lanes)
        fields, failed = map_each_lane(self._fields_and_slopes, lanes)
        return tally.plus(fields).failing(failed)

    def _simulate(self, vector: jax.Array, lanes: Lanes) -> tuple[Outcomes, jax.Array]:
        """With the numbers of the varied leaves taken from `vector`."""
        leaves, structure = jax.tree.flatten(self)
        moved = ravel_pytree(self.varied_leaves())[1](vector)
        changed = dict(enumerate(leaves)) | dict(zip(self.varied, moved, strict=True))
        return _smoothed_fields(structure.unflatten(changed.values()), lanes)

    def _fields_and_slopes(self, lanes: Lanes) -> tuple[Outcomes, jax.Array]:
        def simulate(vector: jax.Array) -> tuple[Outcomes, tuple[Outcomes, jax.Array]]:
            fields, failed = self._simulate(vector, lanes)
            return fields, (fields, failed)

        if self.varied:
            vector = ravel_pytree(self.varied_leaves())[0]
            slopes, (fields, failed) = jax.jacfwd(simulate, has_aux=True)(vector)
            fields = jax.tree.map(lambda value, slope: jnp.vstack([value, slope.T]), fields, slopes)
        else:
            fields, failed = _smoothed_fields(self, lanes)
        return jax.tree.map(jnp.atleast_2d, fields), failed

    def _add_in_threads(self, tally: Tally, lanes: Lanes) -> Tally:
        """A thread takes one derivative on one lane, which fills a GPU even with few lanes."""
        vector, count = ravel_pytree(self.varied_leaves())[0], len(lanes.stratum)

        def follow(thread: jax.Array) -> tuple[Outcomes, jax.Array]:
            point, lane = jnp.divmod(thread, count)
            direction = (jnp.arange(1, self.points) == point).astype(vector.dtype)
            simulate = functools.partial(self._simulate, lanes=lane_of(lanes, lane))
            fields, slopes, failed = jax.jvp(simulate, (vector,), (direction,), has_aux=True)
            # The controls get no slopes, as in reverse mode, so that both give the same numbers.
            slopes |= dict.fromkeys(self.controls, jnp.float32(0))
            return jax.tree.map(functools.partial(jnp.where, point == 0), fields, slopes), failed

        found = map_threads(follow, self.points * count)
        fields, failed = jax.tree.map(lambda x: x.reshape(self.points, count), found)
        return tally.plus(fields).failing(failed[0])

    def _add_in_reverse(self, tally: Tally, lanes: Lanes) -> Tally:
        """The first column takes the whole tile's slopes, so one failure spoils every column."""
        is_spare = _spare_lanes(lanes, len(tally.failed))

        def simulate(vector: jax.Array) -> tuple[jax.Array, tuple[Outcomes, jax.Array]]:
            fields, failed = self._simulate(vector, lanes)
            totals = [jnp.where(is_spare, 0, fields[name]).sum() for name in self.fields]
            return jnp.stack(totals), (fields, failed)

        vector = ravel_pytree(self.varied_leaves())[0]
        slopes, (fields, failed) = jax.jacrev(simulate, has_aux=True)(vector)
        sums = {name: x.at[0].add(tally.by_column(fields[name])) for name, x in tally.sums.items()}
        for name, slope in zip(self.fields, slopes, strict=True):
            sums[name] = sums[name].at[1:, 0].add(slope)
        return tally._replace(sums=sums, failed=tally.failed | failed.any())


def _spare_lanes(lanes: Lanes, width: int) -> jax.Array:
    """Those that only fill the tile. Each repeats the last lane before it of its own replicate."""
    first, second = (key.reshape(-1, width) for key in lanes.stream)
    shared: Any = lanes.shared
    is_with_first = (shared.first == shared.first[0]) & (shared.second == shared.second[0])
    replicates = jnp.append(is_with_first[1:width], True).argmax() + 1
    earlier = jnp.arange(width) - replicates
    repeats = (first == first[:, earlier]) & (second == second[:, earlier])
    return (repeats & (earlier >= 0)[None]).ravel()


def _is_reversible(simulation: SmoothedPassage) -> bool:
    """Reverse mode cannot pass through a step that holds a while loop."""
    traced = _one_step.trace(as_float32(simulation.detector), receivers_of(simulation.scenario))
    return not _has_loop(traced.jaxpr.jaxpr)


@functools.partial(jax.jit, static_argnums=1)
def _one_step(detector: Detector, receivers: int) -> Any:
    example = example_observation(detector.needs_iq, receivers)
    return advance(detector, initial_state(detector, example), example)


def _has_loop(jaxpr: core.Jaxpr) -> bool:
    return any(
        equation.primitive.name == "while"
        or any(map(_has_loop, core.jaxprs_in_params(equation.params)))
        for equation in jaxpr.eqns
    )


def _smoothed_fields(of: SmoothedPassage, lanes: Lanes) -> tuple[Outcomes, jax.Array]:
    """Each lane's fields and controls, and whether it failed."""
    bottom, top = of.threshold * jnp.exp(-of.smoothing), of.threshold * jnp.exp(of.smoothing)
    walk = Walk(of.detector, of.scenario, of.estimator, lanes, top)

    def gather(old: _Gathered, row: jax.Array, now: Paths) -> _Gathered:
        stop = now.time + row + 1
        inside = jnp.where((now.peak > bottom) & (now.peak < top), now.peak, bottom)
        place = fastmath.log(inside / bottom) / (2 * of.smoothing)
        ended = (now.peak >= top) | (stop > walk.horizon)
        unreached = jnp.where(ended, 0, 1 - place * place * (3 - 2 * place))
        surviving = jnp.where(stop < walk.horizon, unreached, 0)
        record = jax.tree.map(lambda values: values[None], now.record)
        stop = jnp.minimum(stop, walk.horizon)[None, None]
        new = walk.estimator.outcomes(record, stop, jnp.float32(1))
        if "gp" in old.fields and isinstance(of.penalties, Penalties):
            new["gp"] = of.penalties.total(new["dd"], new["dfa"])
        elif "gp" in old.fields:
            new["gp"] = of.penalties.costs(stop, walk.truth.change[None])
        # Reaching the horizon ends a run, but is no alarm.
        shares = {x: old.surviving - (unreached if x == "pfa" else surviving) for x in old.fields}
        return _Gathered(surviving, {x: old.fields[x] + shares[x] * new[x][0] for x in shares})

    def turn(carry: tuple[Paths, _Gathered]) -> tuple[Paths, _Gathered]:
        paths, gathered = walk.advance_block(*carry, gather)

        # A state that overflowed after its lane's end would turn the slope of 0 into NaN.
        def held(new: jax.Array, old: jax.Array, one_lane: jax.Array) -> jax.Array:
            has_ended = jnp.broadcast_to(paths.peak >= top, (*one_lane.shape, len(paths.peak)))
            return jnp.where(has_ended, old, new) if new.ndim > one_lane.ndim else new

        state = jax.tree.map(held, paths.state, carry[0].state, walk.first_state)
        return paths._replace(state=state, record=lax.stop_gradient(paths.record)), gathered

    ones = jnp.ones(lanes.stratum.shape, jnp.float32)
    first = _Gathered(ones, dict.fromkeys(of.fields + of.controls, 0 * ones))
    if of.levels:
        paths, gathered = reversible_while(
            lambda carry: walk.unfinished(carry[0]), turn, (walk.start(), first), of.levels
        )
    else:
        paths, gathered = walk.finish(first, gather)
    return jax.tree.map(lambda x: x * walk.truth.weight, gathered.fields), jnp.isnan(paths.peak)
