"""The delay at one threshold for a change at the start, a late one and the worst, and its law."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from ...detectors.contract import Detector
from ..models.scenarios import Scenario
from ..models.source import keyword, source_of
from ..montecarlo import driver
from ..montecarlo.moments import Estimate, unseen_error
from ..montecarlo.progress import Report
from ..montecarlo.runs import Run, joined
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
_MEMORIES, _TAIL_MEMORIES, _LATEST_IN_MEANS = 4, 16, 2
_PILOT_SEED = derived_seed(0, 70)
"""The same for every seed, so that runs with several seeds measure the same changes."""

Value = tuple[float, float]
"""An estimate and its standard error."""
_UNKNOWN = math.nan, math.nan


class Timed(ChangeAt):
    deadlines: np.ndarray = keyword(None)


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

        pilots = {0: self._pilot(threshold, 0, longest)}
        late = self._late_change(pilots[0], mtfa)
        has_means = not outlasts(pilots[0])
        for change in 2 ** np.arange(late.bit_length()) if has_means else [late]:
            pilots[int(change)] = self._pilot(threshold, int(change), longest)
        pilots = {n: law for n, law in pilots.items() if law.estimate["reached"][0] > 0.01}
        late, worst = max(pilots), _worst_change(pilots)
        has_means = not any(map(outlasts, pilots.values()))
        # A detector that never forgets has no steady state.
        typical = late if self.memory else worst
        deadlines = self._deadlines(pilots[typical], longest)
        reach = longest if has_means else int(deadlines.max())

        limits = self.limits if any(self.limits.values()) else _DEFAULT_LIMITS
        laws: dict[int, _Law] = {}
        for change in sorted({0, worst, typical} if has_means else {typical}):
            for earlier in laws.values():
                earlier.run.finished()
            laws[change] = self._law(threshold, change, reach, deadlines, seed=self.seed, **limits)
        has_means = has_means and not any(map(outlasts, laws.values()))
        means = {n: law.given_reached("dd") if has_means else _UNKNOWN for n, law in laws.items()}
        law = laws[typical]
        return Delays(
            zero_state=means.get(0, _UNKNOWN),
            steady_state=means[late] if self.memory else _UNKNOWN,
            worst_case=max(means.values()),
            quantiles=[_quantile(law, share) for share in self.quantiles],
            pd=law.within(0),
            run=joined([each.run for each in laws.values()]),
        )

    def _late_change(self, at_start: _Law, mtfa: float) -> int:
        """A power of two by which the start is forgotten, and which enough runs still reach."""
        settled = _LONGEST_UNBOUNDED
        if self.memory:
            memories = _TAIL_MEMORIES if self.memory.has_tail else _MEMORIES
            settled = max(memories * self.memory.samples, 2 * np.nan_to_num(at_start.quantile(0.5)))
        return 2 ** (int(min(settled, _LATEST_IN_MEANS * mtfa)).bit_length() - 1)

    def _deadlines(self, pilot: _Law, longest: int) -> np.ndarray:
        """The user's deadline, and then a few closely around each quantile."""
        found = [min(self.deadline or 1, longest)]
        for share in self.quantiles:
            ends = [pilot.quantile(share, errors) for errors in (4, -4)]
            low, high = np.nan_to_num([0.9 * ends[0] - 1, 1.1 * ends[1] + 1], nan=longest)
            found += [*np.geomspace(max(low, 1), high, (DEADLINES - 1) // len(self.quantiles))]
        return np.resize(np.round(found).clip(1, longest), DEADLINES)

    def _pilot(self, threshold: float, change: int, longest: int) -> _Law:
        deadlines = np.geomspace(1, longest, DEADLINES).round()
        budget = {"realizations": _PILOT_REALIZATIONS, "seed": _PILOT_SEED}
        law = self._law(threshold, change, longest, deadlines, **budget)
        law.run.finished()
        return law

    def _law(
        self, threshold: float, change: int, longest: int, deadlines: np.ndarray, **budget: Any
    ) -> _Law:
        def relative_error(estimate: Estimate, _realizations: int) -> float:
            delay, error = estimate.ratio("dd", "reached")
            return float(np.nan_to_num(error / delay, nan=1)[0])

        timed = Timed.of(self.scenario, change, change + longest).unchecked(deadlines=deadlines)
        simulation = FirstPassage(self.detector, timed, "delay", np.array([threshold]))
        label = f"{self.detector.name}, delays"
        estimate, run = driver.run(
            simulation, relative_error, progress=self.progress, label=label, **budget
        )
        return _Law(estimate, deadlines, run)


def _worst_change(pilots: dict[int, _Law]) -> int:
    """The first or the last change, unless one between them is clearly worse than both."""
    means = {change: law.given_reached("dd") for change, law in pilots.items()}
    worst, end = (max(x, key=lambda change: means[change]) for x in (means, (0, max(means))))
    return worst if means[worst][0] - means[end][0] > means[worst][1] else end


def _quantile(law: _Law, share: float) -> Value:
    low, middle, high = (law.quantile(share, errors) for errors in (1.96, 0, -1.96))
    return middle, max(middle - low, high - middle) / 1.96 if math.isfinite(high) else math.nan
