"""Advancing a detector and an estimator together over many lanes, a block of samples at a time."""

import copy
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from ...detectors.contract import (
    Detector,
    Extras,
    Observation,
    advance,
    example_observation,
    initial_state,
)
from ...detectors.support.checks import InputError
from ...detectors.support.jaxprs import hoisted
from ...detectors.support.processor import is_gpu
from ..kernels.lanes_last import map_lanes, settle, spread_like
from ..kernels.threads import can_fuse
from ..measures import Measure
from ..models.scenarios import Scenario, Sensed, Truth
from ..models.source import receivers_of, source_of
from ..montecarlo.simulation import Lanes, as_float32
from .estimators import ESTIMATORS, Outcomes, Record

BLOCK = 16
"""Samples between checks of whether every lane has finished."""

STRETCH = 1024
"""Samples between restarts of the record's sums, which keeps their digits in float32."""
_LARGEST_UNROLLED_STATE = 300

Notes = TypeVar("Notes")


class Paths(NamedTuple):
    """Every lane's progress after `time` samples."""

    time: jax.Array
    state: Any
    peak: jax.Array
    """The statistic's running maximum. It stands still from the lane's end: at the top threshold,
    at the horizon or at a NaN. What a detector does after that cannot touch a result."""
    record: Record
    extras: Extras


Note = Callable[[Notes, Any, Paths], Notes]
"""Called after each step with the notes so far, the step's place in its block, and the paths."""


def state_size(detector: Detector, scenario: Scenario) -> int:
    """The numbers that a step touches: the state, and a sample from each further receiver."""
    receivers = receivers_of(scenario)
    state = _first_state.eval_shape(as_float32(detector), receivers)
    return sum(leaf.size for leaf in jax.tree.leaves(state)) + receivers - 1


@functools.partial(jax.jit, static_argnums=1)
def _first_state(detector: Detector, receivers: int) -> object:
    return initial_state(detector, example_observation(detector.needs_iq, receivers))


def unrolls(detector: Detector, scenario: Scenario) -> bool:
    """Whether a block's steps are written out. A GPU then fuses them, and launches few kernels."""
    is_light = receivers_of(scenario) == 1 and not source_of(scenario).doppler
    return is_gpu() and is_light and state_size(detector, scenario) <= _LARGEST_UNROLLED_STATE


class Walk:
    """Runs one detector on the lanes of one tile until they pass `top` or reach the horizon."""

    def __init__(
        self,
        detector: Detector,
        scenario: Scenario,
        estimator: str,
        lanes: Lanes,
        top: jax.Array,
        extras: tuple[str, ...] = (),
        measure: Measure | None = None,
    ) -> None:
        self.measure = measure
        self.detector, self.scenario, self.top, self.extras = detector, scenario, top, extras
        self.horizon = jnp.asarray(scenario.horizon).astype(jnp.int32)
        self._estimator_kind = ESTIMATORS[estimator]
        example = example_observation(detector.needs_iq, receivers_of(scenario))
        self.first_state = initial_state(detector, example)
        self.step_lanes = map_lanes(
            lambda state, seen: _step(detector, state, seen, extras),
            self.first_state,
            jax.tree.map(jnp.asarray, example),
        )
        self._take(lanes, scenario.draw(lanes))

    def _take(self, lanes: Lanes, truth: Truth) -> None:
        self.lanes, self.truth = lanes, truth
        self.estimator = self._estimator_kind(self.scenario, truth)
        # A lane with a thread to itself need not wait for others.
        self.block = 1 if can_fuse() and len(lanes.stratum) == 1 else BLOCK
        # Noting extras at every step takes a GPU ten times as long to compile, if written out.
        self.unrolls = self.block == 1 or (
            unrolls(self.detector, self.scenario) and not self.extras
        )

    def of_lanes(self, choose: Callable[[Any], Any]) -> "Walk":
        """The same walk on the lanes that `choose` picks from a pytree of arrays."""
        chosen = copy.copy(self)
        chosen._take(*choose((self.lanes, self.truth)))
        return chosen

    def start(self) -> Paths:
        peak = jnp.full(self.lanes.stratum.shape, -jnp.inf, jnp.float32)
        rows = jnp.arange(1, 2 if self.unrolls else BLOCK + 1, dtype=jnp.int32)[:, None]
        self._sense_after = hoisted(
            lambda time: self.sense(time + rows), jnp.int32(0), largest=math.inf
        )
        state = settle(
            lambda state: self.step_lanes(state, self._sense_next(jnp.int32(0)).observation)[0],
            self.first_state,
        )
        extras = dict.fromkeys(self.extras, jnp.zeros_like(peak))
        paths = Paths(jnp.int32(0), state, peak, self.estimator.start(), extras)
        if self.unrolls:
            self._draw_and_step = hoisted(
                lambda old, row: self._step(old, row, self._sense_next(old.time + row)),
                paths,
                jnp.int32(0),
            )
        return paths

    def outcomes(self, record: Record, stop: jax.Array, alarmed: jax.Array) -> Outcomes:
        """The estimator's, and the user's measure if there is one."""
        found = self.estimator.outcomes(record, stop, alarmed)
        if self.measure is not None:
            found["measure"] = self.measure.costs(stop, self.truth.change[None])
        return found

    def finish(self, notes: Notes, note: Note[Notes]) -> tuple[Paths, Notes]:
        """Walk from the start until every lane has finished."""
        return lax.while_loop(
            lambda carry: self.unfinished(carry[0]),
            lambda carry: self.advance_block(*carry, note),
            (self.start(), notes),
        )

    def unfinished(self, paths: Paths) -> jax.Array:
        return (paths.time < self.horizon) & (paths.peak < self.top).any()

    def advance_block(self, paths: Paths, notes: Notes, note: Note[Notes]) -> tuple[Paths, Notes]:
        """Take BLOCK steps. `paths.time` moves on only at the end."""
        if self.unrolls:
            for row in range(self.block):
                paths = self._draw_and_step(paths, jnp.int32(row))
                notes = note(notes, row, paths)
        else:
            block = self._sense_after(paths.time)

            def step_and_note(row: jax.Array, carry: tuple[Paths, Notes]) -> tuple[Paths, Notes]:
                new = self._step(carry[0], row, sensed_in(block, row))
                return new, note(carry[1], row, new)

            paths, notes = lax.fori_loop(0, BLOCK, step_and_note, (paths, notes))
        return paths._replace(time=paths.time + self.block), notes

    def sense(self, index: jax.Array) -> Sensed:
        """The scenario's samples, in which each array is a table or else one number for all."""
        needs_iq, lanes = self.detector.needs_iq, len(self.lanes.stratum)
        block, evidence = self.scenario.sense(self.lanes, self.truth, index, needs_iq)
        block = block if needs_iq else block._replace(iq=None)
        # Only the posterior estimator reads the evidence, and what is dropped is never computed.
        evidence = evidence if self.estimator.controls else None

        def table(values: Any) -> jax.Array:
            dtype = jnp.complex64 if jnp.iscomplexobj(values) else jnp.float32
            shape = (*jnp.shape(values)[:-2], len(index), lanes) if jnp.ndim(values) else ()
            return jnp.broadcast_to(jnp.asarray(values, dtype), shape)

        return jax.tree.map(table, Sensed(block, evidence))

    def _sense_next(self, time: jax.Array) -> Sensed:
        seen, evidence = jax.tree.map(
            lambda x: x[..., 0, :] if x.ndim else x, self._sense_after(time)
        )
        # XLA fuses the drawing with the step only if it ends with an operation on the lanes' shape.
        is_spare = jnp.broadcast_to(self.lanes.stratum < 0, seen.energy.shape)
        return Sensed(seen._replace(energy=jnp.where(is_spare, 0, seen.energy)), evidence)

    def _step(self, old: Paths, row: jax.Array, sensed: Sensed) -> Paths:
        state, statistic, extras = spread_like(
            self.step_lanes(old.state, sensed.observation), (old.state, old.peak, old.extras)
        )
        running = old.peak < jnp.where(old.time + row < self.horizon, self.top, -jnp.inf)
        peak = jnp.maximum(old.peak, jnp.where(running, statistic, -jnp.inf))
        record = self.estimator.update(old.record, sensed)
        return Paths(old.time, state, peak, record, extras)


def sensed_in(block: Sensed, row: jax.Array) -> Sensed:
    return jax.tree.map(lambda values: row_of(values, row, -2) if values.ndim else values, block)


def row_of(tables: Any, row: jax.Array, axis: int = 0) -> Any:
    """One row of every array in a pytree."""
    return jax.tree.map(
        lambda rows: lax.dynamic_index_in_dim(
            rows, row, axis % rows.ndim, False, allow_negative_indices=False
        ),
        tables,
    )


def _step(
    detector: Detector, state: Any, observation: Observation, wanted: tuple[str, ...]
) -> tuple[Any, jax.Array, Extras]:
    new_state, statistic, extras = advance(detector, state, observation)
    for name in set(wanted) - extras.keys():
        raise InputError(f"{detector.name} must return the extra {name!r} from its step.")
    new_state = jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), new_state, state)
    return new_state, statistic, {name: jnp.asarray(extras[name], jnp.float32) for name in wanted}
