"""Advancing a detector and an estimator together over many lanes, a block of samples at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from ..detectors.checks import InputError
from ..detectors.contract import (
    Detector,
    Extras,
    Observation,
    advance,
    example_observation,
    initial_state,
)
from .estimators import ESTIMATORS, Record
from .lanes_last import map_lanes, settle, spread_like
from .scenarios import Scenario
from .simulation import Lanes

BLOCK = 16
"""Samples between checks of whether every lane has finished."""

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


Note = Callable[[Notes, jax.Array, Paths], Notes]
"""Called after each step with the notes so far, the step's place in its block, and the paths."""


class Walk:
    """Runs one detector on the lanes of one tile until they pass `top` or reach the horizon."""

    def __init__(
        self,
        detector: Detector,
        scenario: Scenario,
        estimator: str,
        lanes: Lanes,
        top: jax.Array,
        platform: str,
        extras: tuple[str, ...] = (),
    ) -> None:
        self.extras = extras
        self.detector, self.scenario, self.lanes, self.top = detector, scenario, lanes, top
        self.horizon = jnp.asarray(scenario.horizon).astype(jnp.int32)
        self.truth = scenario.draw(lanes)
        self.estimator = ESTIMATORS[estimator](scenario, self.truth)
        # A GPU pays a kernel launch for every step that is not fused with its neighbours.
        self.unroll = platform != "cpu"
        example = example_observation(detector.needs_iq)
        self.first_state = initial_state(detector, example)
        self.step_lanes = map_lanes(
            lambda state, energy, iq: _step(detector, state, Observation(energy, iq=iq), extras),
            self.first_state,
            example.energy,
            example.iq,
        )

    def start(self) -> Paths:
        peak = jnp.full(self.lanes.stratum.shape, -jnp.inf, jnp.float32)
        iq = peak.astype(jnp.complex64) if self.detector.needs_iq else None
        state = settle(lambda state: self.step_lanes(state, peak, iq)[0], self.first_state)
        extras = dict.fromkeys(self.extras, jnp.zeros_like(peak))
        return Paths(jnp.int32(0), state, peak, self.estimator.start(), extras)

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
        index = paths.time + jnp.arange(1, BLOCK + 1, dtype=jnp.int32)
        block = self.scenario.observe(
            self.lanes, self.truth, index[:, None], self.detector.needs_iq
        )

        def step(row: jax.Array, carry: tuple[Paths, Notes]) -> tuple[Paths, Notes]:
            old, notes = carry
            energy, iq = row_of((block.energy, block.iq), row)
            state, statistic, extras = spread_like(
                self.step_lanes(old.state, energy, iq), (old.state, old.peak, old.extras)
            )
            running = old.peak < jnp.where(paths.time + row < self.horizon, self.top, -jnp.inf)
            peak = jnp.maximum(old.peak, jnp.where(running, statistic, -jnp.inf))
            record = self.estimator.update(old.record, Observation(energy))
            new = Paths(old.time, state, peak, record, extras)
            return new, note(notes, row, new)

        paths, notes = lax.fori_loop(0, BLOCK, step, (paths, notes), unroll=self.unroll)
        return paths._replace(time=paths.time + BLOCK), notes


def row_of(tables: Any, row: jax.Array) -> Any:
    """One row of every array in a pytree."""
    return jax.tree.map(
        lambda rows: lax.dynamic_index_in_dim(rows, row, 0, False, allow_negative_indices=False),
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
