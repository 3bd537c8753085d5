"""The delay at one threshold for a change at the start, a late one and the worst, and its law."""

import dataclasses
import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ...detectors.contract import Detector
from ..models.parts import Draws
from ..models.scenarios import Scenario, Truth
from ..models.source import keyword, source_of
from ..montecarlo import driver
from ..montecarlo.moments import Estimate, unseen_error
from ..montecarlo.progress import Report
from ..montecarlo.runs import Run, joined
from ..montecarlo.simulation import Lanes
from ..montecarlo.streams import derived_seed
from ..sequential.estimators import DEADLINES
from ..sequential.first_passage import FirstPassage
from ..sequential.noise_cases import ChangeAt
from ..sequential.rare_alarms import is_rare
from .memory import Memory

LONGEST_DELAY = 2**17
MOST_QUANTILES = 5
_LONGEST_UNBOUNDED = 2**12
_DEFAULT_LIMITS = {"precision": 0.005, "realizations": 10**6}
_PILOT_REALIZATIONS = 2000
_PHASES = 32
_MEMORIES, _TAIL_MEMORIES, _LATEST_IN_MEANS = 4, 16, 2
_PILOT_SEED = derived_seed(0, 70)
"""The same for every seed, so that runs with several seeds measure the same changes."""

Value = tuple[float, float]
"""An estimate and its standard error."""
_UNKNOWN = math.nan, math.nan


class Timed(ChangeAt):
    """A change at any of `phases` samples from `change` on, and deadlines after it."""

    phases: float = keyword(1)
    deadlines: np.ndarray = keyword(None)
    longest: float = keyword(1)
    """No delay counts for more."""

    def draw(self, lanes: Lanes) -> Truth:
        truth, share = super().draw(lanes), Draws(lanes.stream).fork("phase").uniform()
        phase = jnp.minimum(share * self.phases, self.phases - 1).astype(jnp.int32)
        return truth._replace(change=truth.change + phase)


class _Change(NamedTuple):
    first: int
    phases: int = 1


_START = _Change(0)


class Delays(NamedTuple):
    zero_state: Value
    steady_state: Value
    worst_case: Value
    quantiles: list[Value]
    pd: Value
    run: Run


class _Law(NamedTuple):
    """The delays of the runs that reach one change."""

    estimate: Estimate
    deadlines: np.ndarray
    run: Run

    def given_reached(self, field: str) -> Value:
        value, error = self.estimate.ratio(field, "reached")
        return float(value[0]), float(error[0])

    def within(self, place: int) -> Value:
        """The chance of an alarm by one deadline."""
        chance, error = self.given_reached(f"by_{place}")
        count = max(self.run.realizations * self.estimate["reached"][0], 1)
        is_seldom = is_rare(np.minimum(chance, 1 - chance), count)
        return min(chance, 1), math.hypot(error, unseen_error(count) * is_seldom)

    def quantile(self, share: float, errors: float = 0) -> float:
        """The first delay whose chance, plus so many of its errors, is `share`. NaN if none is."""
        deadlines, places = np.unique(self.deadlines, True)
        chances, spread = np.array([(0, 0), *map(self.within, places)]).T
        chances, deadlines = np.maximum.accumulate(chances + errors * spread), [0, *deadlines]
        if not chances[-1] >= share:
            return math.nan
        pair = slice((above := int(chances.searchsorted(share))) - 1, above + 1)
        return math.ceil(np.interp(share, chances[pair], deadlines[pair]))


@dataclasses.dataclass(frozen=True)
class DelayRuns:
    detector: Detector
    scenario: Scenario
    memory: Memory | None
    quantiles: np.ndarray
    deadline: int | None
    limits: dict[str, Any]
    seed: int
    progress: bool | Report

    def at(self, threshold: float, mtfa: float) -> Delays:
        """If some run never alarms, the mean delays are unknown, and NaN."""
        duration = source_of(self.scenario).duration
        longest = LONGEST_DELAY if self.detector.bounded else _LONGEST_UNBOUNDED
        longest = min(duration or longest, longest)

        def outlasts(law: _Law) -> bool:
            return longest != duration and law.estimate["censored"][0] > 0

        pilots = {_START: self._pilot(threshold, _START, longest)}
        changes = self._changes(pilots[_START], mtfa)
        for change in changes[-1:] if outlasts(pilots[_START]) else changes:
            pilots[change] = self._pilot(threshold, change, longest)
        pilots = {n: law for n, law in pilots.items() if law.estimate["reached"][0] > 0.01}
        late, worst = list(pilots)[-1], _worst_change(pilots)
        has_means = not any(map(outlasts, pilots.values()))
        # A detector that never forgets has no steady state.
        typical = late if self.memory else worst
        deadlines = self._deadlines(pilots[typical], longest)
        reach = longest if has_means else int(deadlines.max())

        limits = self.limits if any(self.limits.values()) else _DEFAULT_LIMITS
        laws: dict[_Change, _Law] = {}
        for change in sorted({_START, worst, typical} if has_means else {typical}):
            for earlier in laws.values():
                earlier.run.finished()
            laws[change] = self._law(threshold, change, reach, deadlines, seed=self.seed, **limits)
        has_means = has_means and not any(map(outlasts, laws.values()))
        means = {n: law.given_reached("dd") if has_means else _UNKNOWN for n, law in laws.items()}
        law = laws[typical]
        return Delays(
            zero_state=means.get(_START, _UNKNOWN),
            steady_state=means[late] if self.memory else _UNKNOWN,
            worst_case=max(means.values()),
            quantiles=[_quantile(law, share) for share in self.quantiles],
            pd=law.within(0),
            run=joined([each.run for each in laws.values()]),
        )

    def _changes(self, at_start: _Law, mtfa: float) -> list[_Change]:
        """Those to try. By the last the start is forgotten, and enough runs still reach it.

        If the detector works in blocks, that one comes anywhere within a block.
        """
        settled = _LONGEST_UNBOUNDED
        if self.memory:
            memories = _TAIL_MEMORIES if self.memory.has_tail else _MEMORIES
            settled = max(memories * self.memory.samples, 2 * np.nan_to_num(at_start.quantile(0.5)))
        times = [2**n for n in range(int(min(settled, _LATEST_IN_MEANS * mtfa)).bit_length())]
        period = self.memory.period if self.memory else 1
        within = sorted({times[-1] + n * period // _PHASES for n in range(_PHASES)})
        return list(dict.fromkeys([*map(_Change, times + within), _Change(times[-1], period)]))

    def _deadlines(self, pilot: _Law, longest: int) -> np.ndarray:
        """The user's deadline, and then a few closely around each quantile."""
        found = [min(self.deadline or 1, longest)]
        for share in self.quantiles:
            ends = [pilot.quantile(share, errors) for errors in (4, -4)]
            low, high = np.nan_to_num([0.9 * ends[0] - 1, 1.1 * ends[1] + 1], nan=longest)
            found += [*np.geomspace(max(low, 1), high, (DEADLINES - 1) // len(self.quantiles))]
        return np.resize(np.round(found).clip(1, longest), DEADLINES)

    def _pilot(self, threshold: float, change: _Change, longest: int) -> _Law:
        deadlines = np.geomspace(1, longest, DEADLINES).round()
        budget = {"realizations": _PILOT_REALIZATIONS, "seed": _PILOT_SEED}
        law = self._law(threshold, change, longest, deadlines, **budget)
        law.run.finished()
        return law

    def _law(
        self, threshold: float, change: _Change, longest: int, deadlines: np.ndarray, **budget: Any
    ) -> _Law:
        def relative_error(estimate: Estimate, _realizations: int) -> float:
            delay, error = estimate.ratio("dd", "reached")
            return float(np.nan_to_num(error / delay, nan=1)[0])

        timed = Timed.of(self.scenario, change.first, sum(change) - 1 + longest)
        timed = timed.unchecked(phases=change.phases, deadlines=deadlines, longest=longest)
        simulation = FirstPassage(self.detector, timed, "delay", np.array([threshold]))
        label = f"{self.detector.name}, delays"
        estimate, run = driver.run(
            simulation, relative_error, progress=self.progress, label=label, **budget
        )
        return _Law(estimate, deadlines, run)


def _worst_change(pilots: dict[_Change, _Law]) -> _Change:
    """The first or the last change, unless one between them is clearly worse than both."""
    means = {change: law.given_reached("dd") for change, law in pilots.items()}
    worst, end = (
        max(x, key=lambda change: means[change]) for x in (means, (_START, list(means)[-1]))
    )
    return worst if means[worst][0] - means[end][0] > means[worst][1] else end


def _quantile(law: _Law, share: float) -> Value:
    low, middle, high = (law.quantile(share, errors) for errors in (1.96, 0, -1.96))
    return middle, max(middle - low, high - middle) / 1.96 if math.isfinite(high) else math.nan
