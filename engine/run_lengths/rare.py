"""Run lengths too long for plain simulation: choosing a method, and testing that it holds."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ..models.parts import doubt_about_tails
from ..models.source import source_of
from ..montecarlo import driver
from ..montecarlo.moments import Estimate
from ..montecarlo.progress import Report
from ..montecarlo.runs import Run, joined
from ..montecarlo.simulation import REPLICATE, Simulation
from ..montecarlo.streams import derived_seed
from ..sequential.curve import padded
from ..sequential.estimators import PROPOSAL_SNRS
from ..sequential.first_passage import FirstPassage
from ..sequential.noise_cases import NoiseCase
from .hazard import Hazard, hazard_of
from .innovations import Innovations, Unresolved, innovations_of
from .memory import Memory, memory_of
from .plain import DEFAULT_PRECISION, LONGEST_PLAIN_MEAN, PlainRuns
from .recorded import is_refuted, shortness_error
from .splitting import POPULATION, Splitting
from .tilting import Tilted

METHODS = ("importance", "splitting")
_PILOT_PRECISION = 0.15
_HEAVIEST, _LIGHT_ENOUGH = {"importance": 4.0, "splitting": 1.0}, 0.08
"""The variance of a pilot's replicate over its squared mean. Past the first, the mean rests on its
few largest values, and larger ones may be missing. Under the second, no other setting is tried."""
_CLIMBS_PER_NAT = (0, 0.15, 0.5)
_HEAVIER_LATER = 2
_RUNGS = 16
_SELDOM = 0.1
_LONGEST_IN_UNKNOWN_TAILS = 1e6
_RAREST_SPLIT_IMPULSE = 1e-4
_SLOW_PRECISION = 0.02
_MOST_STEPS = {"importance": 2e10, "splitting": 5e9}
"""A run with no limits of its own stops here, after a minute or two on a CPU."""
_FIRST_MEMORIES, _MOST_MEMORIES, _LONGEST_HORIZON = 4, 256, 2**20
_TAIL_SAMPLES = 120
"""An unwindowed GLR's hazard is short of its limit by at most this over the horizon."""
_BREAK_EVEN_HORIZONS = {"importance": 3, "splitting": 100}
_PART_PRECISION, _WORST_RECORDING_ERROR = 0.05, 0.5
_PILOT, _PART = 60, 61


class Found(NamedTuple):
    """One value per threshold. Where no method holds, `mean` is a guess and may be far too long."""

    mean: np.ndarray
    relative_error: np.ndarray
    method: np.ndarray
    """The name of the method that holds, or else ""."""
    run: Run


class RareRuns:
    """The runs of one detector in one noise. Each method keeps the horizon that it has needed."""

    def __init__(
        self, case: NoiseCase, estimator: str, seed: int, progress: bool | Report, precision: Any
    ) -> None:
        self.case, self.seed, self.progress = case, seed, progress
        self.estimator, self.precision = estimator, precision
        self.horizons: dict[str, int] = {}
        self.settings: dict[str, float] = {}
        self.piloted: dict[str, int] = {}
        self.failure = "its alarms are too rare or too abrupt for any rare-event method"

    @functools.cached_property
    def innovations(self) -> Innovations:
        return innovations_of(self.case)

    @functools.cached_property
    def memory(self) -> Memory:
        if (memory := memory_of(self.innovations.case)) is None:
            name = self.case.detector.name
            raise Unresolved(f"{name} never forgets its start, or has blocks of over 4096 samples")
        return memory

    @functools.cached_property
    def methods(self) -> list[str]:
        """Those to try, in order. I/Q or single receivers may alarm with no rise in power."""
        try:
            self.horizons = dict.fromkeys(METHODS, _FIRST_MEMORIES * self.memory.samples)
        except Unresolved as reason:
            self.failure = str(reason)
            return []
        detector, source = self.innovations.case.detector, self.innovations.source
        if self.innovations.parts:
            self.failure += ", or the recording is too short to hold what sets it off"
        elif self.memory.period > 1:
            self.failure += " (if it judges each block alone, roc gives the rate of those)"
        methods = METHODS
        if source is None or detector.needs_iq or (detector.per_receiver and source.receivers > 1):
            methods = ["splitting"]
            if self.estimator == "importance":
                self.failure = (
                    "it needs summed energies, in Gaussian noise with or without impulses"
                )
        if 0 < source_of(self.case.scenario).impulse_probability < _RAREST_SPLIT_IMPULSE:
            self.failure = "its impulses are too rare for splitting to meet them"
            methods = [name for name in methods if name != "splitting"]
        return [name for name in methods if self.estimator in ("auto", name)]

    def plain_reach(self, method: str) -> float:
        """Up to this mean, plain simulation is sooner done. A recording is also best replayed."""
        if self.estimator != "auto":
            return 0
        sooner = _BREAK_EVEN_HORIZONS[method] * self._full_horizon(method)
        return min(np.inf if self.innovations.parts else sooner, LONGEST_PLAIN_MEAN / 2)

    def _full_horizon(self, method: str) -> int:
        """Long enough for what a long memory adds later to be small beside the precision."""
        tail = 2 * _TAIL_SAMPLES / (self.precision or _SLOW_PRECISION) * self.memory.has_tail
        first = _FIRST_MEMORIES * self.memory.samples
        return max(self.horizons[method], first * math.ceil(min(tail, _LONGEST_HORIZON) / first))

    def pilot(self, levels: np.ndarray, longest: Any) -> Found:
        """Rough means. Those over `longest` are not worth a longer horizon or another method."""
        best = None
        for method in self.methods:
            found, is_short = self._best_setting(method, levels, longest)
            best = found if best is None else _better(best, found)
            is_open = (best.method == "") & ~is_short
            if not np.any(is_open & ((best.mean <= longest) | np.all(best.method == ""))):
                break
        assert best is not None
        return best

    def _best_setting(
        self, method: str, levels: np.ndarray, longest: Any
    ) -> tuple[Found, np.ndarray]:
        """Pilot the method's settings until one is good, and keep the best for later runs."""
        seed, trials, horizon = derived_seed(self.seed, _PILOT), [], self.horizons[method]
        budget = {"realizations": None, "precision": _PILOT_PRECISION, "seed": seed}
        for setting in self._settings_of(method):
            self.settings[method], self.horizons[method] = setting, horizon
            found, is_short = self._settled(method, levels, longest, _HEAVIEST[method], budget)
            found.run.finished()
            is_wanted = ~is_short & (found.mean <= longest)
            errors = found.relative_error[is_wanted if is_wanted.any() else ~is_short]
            variance = found.run.realizations / REPLICATE * errors.max(initial=0) ** 2
            variance += _HEAVIEST[method] * np.any(is_wanted & (found.method == ""))
            trials.append((variance, setting, self.horizons[method], found, is_short))
            # Heavy weights may have lengthened it in vain.
            horizon = self.horizons[method] if variance <= _HEAVIEST[method] else horizon
            # Splitting's finer setting costs many times as much.
            if variance <= (_LIGHT_ENOUGH if method == "importance" else _HEAVIEST[method] / 2):
                break
        _, *best = min(trials, key=lambda trial: trial[0])
        self.settings[method], self.horizons[method], found, is_short = best
        self.piloted[method] = found.run.realizations
        return found, is_short

    def _settings_of(self, method: str) -> list[float]:
        """Climbs per nat or samples between rankings, of which the last choice comes first."""
        interval = 2 if self.memory.has_tail else min(max(self.memory.samples // 128, 1), 16)
        interval = math.gcd(interval, self.memory.samples // 2)
        choices = _CLIMBS_PER_NAT if method == "importance" else (interval, 1)
        return list(dict.fromkeys([self.settings.get(method, choices[0]), *choices]))

    def measure(self, method: str, levels: np.ndarray, realizations: Any) -> Found:
        """Means to the precision, on samples that had no part in choosing the method."""
        if method not in self.settings:
            self._best_setting(method, levels, np.inf)
        precision, self.horizons[method] = self.precision, self._full_horizon(method)
        if realizations is None and precision is None:
            is_quick = method == "importance" and not self.memory.has_tail
            precision = DEFAULT_PRECISION if is_quick else _SLOW_PRECISION
            runs = 1 if method == "importance" else POPULATION / REPLICATE
            realizations = math.ceil(_MOST_STEPS[method] / self.horizons[method] / runs)
        # Fewer replicates would not show how heavy the weights are.
        realizations = realizations and max(realizations, self.piloted[method])
        budget = {"realizations": realizations, "precision": precision, "seed": self.seed}
        found, _ = self._settled(method, levels, np.inf, _HEAVIER_LATER * _HEAVIEST[method], budget)
        tail = self.memory.has_tail * _TAIL_SAMPLES / self.horizons[method] / 2
        found = found._replace(relative_error=np.hypot(found.relative_error, tail))
        return self._of_recording(found, levels) if self.innovations.parts else found

    def _settled(
        self, method: str, levels: np.ndarray, longest: Any, heaviest: float, budget: dict[str, Any]
    ) -> tuple[Found, np.ndarray]:
        """Lengthen the horizon until the hazard is constant. Also say which means are short."""
        most = min(_MOST_MEMORIES * self.memory.samples, _LONGEST_HORIZON)
        while True:
            horizon = self.horizons[method]
            hazard, is_light, run = self._run(
                method, self.innovations.case, levels, longest, heaviest, budget
            )
            # Too short a horizon also makes weights heavy, as alarms must then come in a rush.
            is_rising = np.where(is_light, hazard.drifts, hazard.rise > 0.75)
            is_rising &= ~hazard.is_short & (hazard.mean <= longest) & np.isfinite(hazard.mean)
            if not is_rising.any() or 2 * horizon > most or run.interrupted:
                break
            self.horizons[method] = 2 * horizon
        if np.any(is_rising & is_light):
            self.failure = f"its rate of alarms has not settled after {horizon:,} samples"
        holds = is_light & ~hazard.drifts & ~hazard.is_short
        if (owner := self.innovations.unknown_tails) and np.any(
            is_beyond := holds & (hazard.mean > _LONGEST_IN_UNKNOWN_TAILS)
        ):
            holds &= ~is_beyond
            self.failure = doubt_about_tails(owner)
        found = Found(hazard.mean, hazard.relative_error, np.where(holds, method, ""), run)
        return found, hazard.is_short

    def _run(
        self,
        method: str,
        case: NoiseCase,
        levels: np.ndarray,
        longest: Any,
        heaviest: float,
        budget: Any,
    ) -> tuple[Hazard, np.ndarray, Run]:
        """The hazard, and where its weights are light enough for its error to be trusted.

        A way to an alarm that the method does not seek is met only by chance, and so only at lower
        thresholds, with a heavy weight. So the weights must be light on a ladder of those too.
        """
        horizon, top = self.horizons[method], levels.max()
        bottom = min(self.memory.low_threshold, top)
        even = np.geomspace if case.detector.scale == "linear" and bottom > 0 else np.linspace
        thresholds = np.append(levels, even(bottom, top, _RUNGS + 2)[1:-1])

        def judged(estimate: Estimate, realizations: int) -> tuple[Hazard, np.ndarray]:
            estimate = estimate.at(slice(len(thresholds)))
            hazard = hazard_of(estimate, horizon)
            is_heavy = hazard.relative_error**2 * realizations / REPLICATE > heaviest
            lowest = thresholds[is_heavy & (_alarming(estimate) < _SELDOM)].min(initial=np.inf)
            is_light = ~is_heavy & (thresholds < lowest) & ~_answers_to_falls(estimate)
            return Hazard(*(x[: len(levels)] for x in hazard)), is_light[: len(levels)]

        def relative_error(estimate: Estimate, realizations: int) -> float:
            hazard, is_light = judged(estimate, realizations)
            counts = is_light & (hazard.mean <= longest)
            is_wasted = np.any(counts & hazard.drifts)
            return 0 if is_wasted else float(hazard.relative_error[counts].max(initial=0))

        estimate, run = driver.run(
            self._simulation(method, case, padded(thresholds, 2 * _RUNGS), horizon),
            relative_error,
            progress=self.progress,
            label=f"{case.detector.name}, {method}",
            **budget,
        )
        hazard, is_light = judged(estimate, run.realizations)
        return hazard, is_light & (hazard.relative_error <= 2 * _PILOT_PRECISION), run

    def _simulation(
        self, method: str, case: NoiseCase, levels: np.ndarray, horizon: int
    ) -> Simulation:
        if method == "splitting":
            interval = int(self.settings[method])
            return Splitting(case.detector, case.silence(horizon), "plain", levels, interval)
        assert self.innovations.source is not None
        noise = Tilted.of(self.innovations.source, horizon, self.settings[method])
        return FirstPassage(case.detector, noise, "hazard", levels)

    def _of_recording(self, found: Found, levels: np.ndarray) -> Found:
        """Add the error of the recording's shortness, and hold the fit against the recording."""
        found.run.finished()
        count, means = self.innovations.recorded_samples, []
        budget = {"realizations": found.run.realizations, "precision": _PART_PRECISION}
        for number, part in enumerate(self.innovations.parts):
            budget["seed"] = derived_seed(derived_seed(self.seed, _PART), number)
            hazard, _, run = self._run("splitting", part, levels, np.inf, np.inf, budget)
            means.append(hazard.mean)
            run.finished()
        error = np.hypot(found.relative_error, shortness_error(found.mean, means))
        if (is_vague := error > _WORST_RECORDING_ERROR).any():
            self.failure = f"{count:,} samples of recorded noise are too few to tell so long a mean"
        replays = PlainRuns([self.case], self.seed, self.progress)
        if (is_wrong := is_refuted(found.mean, levels, replays, count)).any():
            self.failure = "the recorded noise itself sets it off sooner than any fit to it does"
        method = np.where(is_vague | is_wrong, "", found.method)
        return found._replace(relative_error=error, method=method)


def _alarming(estimate: Estimate) -> np.ndarray:
    """The chance of an alarm within the horizon."""
    return estimate.total({"early": 1, "settling": 1, "late": 1})


def _answers_to_falls(estimate: Estimate) -> Any:
    """Importance sampling draws too few falls in power to weigh them."""
    if "fallen" not in estimate.fields:
        return np.False_
    return PROPOSAL_SNRS * estimate["fallen"] > _SELDOM + 2 * _alarming(estimate)


def _better(first: Found, second: Found) -> Found:
    """A method that fails misses alarms, so of two guesses the shorter is the better."""
    is_first = (first.method != "") | ((second.method == "") & (first.mean <= second.mean))
    columns = (np.where(is_first, x, y) for x, y in zip(first[:3], second[:3], strict=True))
    return Found(*columns, joined([first.run, second.run]))  # pyright: ignore[reportCallIssue]
