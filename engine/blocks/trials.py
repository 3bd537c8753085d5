"""How often a block detector's statistic reaches each of many thresholds."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from ...detectors.block.contract import BlockDetector, check_block_detector, evaluate_statistic
from ...detectors.contract import not_a_number
from ...detectors.support import checks
from ...detectors.support.processor import is_gpu, map_trials, stored
from ..kernels.lanes_last import map_lanes
from ..models.fading import clarke_scratch
from ..models.source import source_of
from ..montecarlo import driver
from ..montecarlo.moments import Estimate
from ..montecarlo.runs import Run, joined
from ..montecarlo.simulation import Lanes, Simulation, Tally, Workload
from ..montecarlo.streams import Stream
from .scenario import BlockScenario

GRID, _FEW = 128, 8
"""Thresholds are padded to a few, or to a multiple of GRID, to share compiled code."""
_EXAMPLES = {
    "block": "a single-receiver detector, such as energy",
    "receivers": "a fusion rule, such as k_out_of_n",
    "pilots": "a relay detector, such as laplace",
}
_SCENARIOS = {"block": "band", "receivers": "cooperative", "pilots": "relay"}


def check_pair(detector: BlockDetector, scenario: BlockScenario) -> None:
    check_block_detector(detector)
    checks.instance("The scenario", scenario, BlockScenario, "engine.Band(snr_db=-10)")
    if detector.observes != scenario.observed:
        raise checks.InputError(
            f"This scenario needs {_EXAMPLES[scenario.observed]}, which {detector.name} is not. "
            f"Change the detector, or use scenario={_SCENARIOS[detector.observes]}."
        )


Lane = tuple[Stream, jax.Array]
"""One realization's stream and stratum."""


def observed(scenario: BlockScenario, lane: Lane, needs_iq: bool, always: jax.Array) -> Any:
    """One realization's observation. `always` is a traced truth."""
    draw = functools.partial(scenario.draw, *lane, needs_iq)
    return stored(draw, always) if scenario.draws_iq(needs_iq) else draw()


def map_blocks(
    trial: Callable[[Any], jax.Array],
    inputs: Any,
    scenario: BlockScenario,
    needs_iq: bool,
    in_lockstep: bool,
    always: jax.Array,
) -> jax.Array:
    """Map `trial` over the first axis of `inputs`, and return its vectors as columns."""
    if scenario.draws_iq(needs_iq):
        return map_trials(trial, inputs, scenario.size, in_lockstep).T
    mapped = map_lanes(trial, jax.tree.map(lambda x: x[0], inputs))
    return stored(lambda: mapped(jax.tree.map(lambda x: x.T, inputs)), always)


def _drawn_size(scenario: BlockScenario, needs_iq: bool) -> int:
    is_short = scenario.observed != "pilots" and not scenario.draws_iq(needs_iq)
    return 16 if is_short else scenario.size


def numbers_per_trial(detector: BlockDetector, scenario: BlockScenario, needs_iq: bool) -> int:
    """About how many numbers one trial keeps in memory."""
    size, source = _drawn_size(scenario, needs_iq), source_of(scenario)
    fading = source.receivers * clarke_scratch(source.doppler, size // source.receivers)
    return 16 * size + detector.scratch(size) + fading


def workload_of(
    detector: BlockDetector, scenario: BlockScenario, points: int, needs_iq: bool
) -> Workload:
    # A tile of blocks is mapped in parts that fit the cache, and a wider one spreads the cost
    # of making its keys. Relay detectors keep far more than they observe.
    parts = 1 if scenario.observed == "pilots" else 8
    state = math.ceil(_drawn_size(scenario, needs_iq) / parts)
    numbers = numbers_per_trial(detector, scenario, needs_iq) + (1 if is_gpu() else 8) * points
    # Trials that run one by one would pay for a tile's spare lanes.
    return Workload(state, 32 * parts, numbers, whole_replicate=not detector.in_lockstep)


def blame_not_a_number(detector: str, scenario: BlockScenario) -> Exception:
    """The error for a statistic that is NaN, unless a part of the scenario is at fault."""
    source_of(scenario).check_parts()
    return not_a_number(detector)


def statistics(
    detector: BlockDetector, scenario: BlockScenario, lanes: Lanes, needs_iq: bool
) -> jax.Array:
    """Two rows: each lane's statistic, and whether it was cut short."""
    always = lanes.stratum[0] >= 0

    def trial(lane: Lane) -> jax.Array:
        observation = observed(scenario, lane, needs_iq, always)
        statistic, is_capped = evaluate_statistic(detector, observation)
        return jnp.stack([jnp.clip(statistic, -1e30, 1e30), is_capped])

    inputs = lanes.stream, lanes.stratum
    return map_blocks(trial, inputs, scenario, needs_iq, detector.in_lockstep, always)


class Exceedances(Simulation):
    """Points are the thresholds, and then two more: the statistic itself, and being capped."""

    detector: BlockDetector
    scenario: BlockScenario
    thresholds: np.ndarray

    def workload(self) -> Workload:
        return workload_of(
            self.detector, self.scenario, len(self.thresholds), self.detector.needs_iq
        )

    @property
    def fields(self) -> tuple[str, ...]:
        return ("value",)

    @property
    def points(self) -> int:
        return len(self.thresholds) + 2

    def add_tile(self, tally: Tally, lanes: Lanes) -> Tally:
        found = statistics(self.detector, self.scenario, lanes, self.detector.needs_iq)
        reached = found[:1] >= jnp.asarray(self.thresholds)[:, None]
        values = jnp.concatenate([reached.astype(jnp.float32), found])
        return tally.plus({"value": values}).failing(jnp.isnan(found[0]))

    def retry(self) -> Self:
        raise blame_not_a_number(self.detector.name, self.scenario)


class Tails(NamedTuple):
    """P(statistic >= threshold) at each threshold."""

    value: np.ndarray
    error: np.ndarray
    mean: float = np.nan
    spread: float = np.nan
    """The statistic's mean and standard deviation, roughly."""
    capped: float = 0.0
    realizations: int = 0
    """Those of plain simulation."""

    @classmethod
    def of(cls, estimate: Estimate, count: int, thresholds: int) -> "Tails":
        *_, mean, capped = estimate["value"]
        spread = estimate.error("value")[-2] * count**0.5
        # A count of a few events understates its own spread.
        tails = estimate.at(slice(thresholds)).with_unseen({"value": 1}, count)
        return cls(tails["value"].clip(0, 1), tails.error("value"), mean, spread, capped, count)

    def at(self, places: Any) -> "Tails":
        return self._replace(value=self.value[places], error=self.error[places])

    @classmethod
    def worst(cls, of: list["Tails"], is_occupied: bool) -> "Tails":
        """At each threshold, the fewest detections or the most false alarms."""
        values, errors = (np.array([getattr(x, name) for x in of]) for name in ("value", "error"))
        chosen = (values.argmin if is_occupied else values.argmax)(0), np.arange(values.shape[1])
        return of[0]._replace(value=values[chosen], error=errors[chosen])


def simulate(
    detector: BlockDetector,
    scenario: BlockScenario,
    thresholds: np.ndarray,
    error: Callable[[Tails, int], float] = lambda *_: np.inf,
    **options: Any,
) -> tuple[Tails, Run]:
    """Run the driver, until `error(tails, realizations)` meets the precision if there is one."""
    padded = np.pad(
        thresholds, (0, -len(thresholds) % (_FEW if len(thresholds) <= _FEW else GRID)), "edge"
    )
    found, runs = [], []
    for extreme in scenario.extremes():
        estimate, run = driver.run(
            Exceedances(detector, extreme, padded),
            lambda estimate, count: error(Tails.of(estimate, count, len(thresholds)), count),
            label=f"{detector.name}, {'signal' if scenario.is_occupied else 'no signal'}",
            **options,
        )
        found.append(Tails.of(estimate, run.realizations, len(thresholds)))
        runs.append(run)
        if run.interrupted:
            options["realizations"] = 1
    return Tails.worst(found, scenario.is_occupied), joined(runs)
