"""The mean time to a false alarm when no change ever comes."""

import dataclasses
import time
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...detectors.contract import Detector, check_detector
from ...detectors.support import checks
from ..methods import ESTIMATORS, implied_method
from ..models.scenarios import LONGEST_HORIZON, Appearance, Scenario
from ..models.source import source_of
from ..montecarlo import driver
from ..montecarlo.moments import Estimate
from ..montecarlo.progress import Report
from ..montecarlo.runs import Run, joined
from ..result import Result
from ..theory import markov
from .curve import check_thresholds, padded
from .exact import exact_precision, exact_run
from .first_passage import FirstPassage
from .noise_cases import NoiseCase, noise_cases

LONGEST_SIMULATED_MEAN = 300_000
"""Runs of this mean outlast the longest horizon about once in 10^14."""
_DEFAULT_PRECISION = 0.01
_PILOT_REALIZATIONS = 1000
_FIRST_HORIZON = 1024
_CONTENDING = 1.15
"""A pilot cannot tell a mean within this factor of the least from the least."""


@dataclasses.dataclass(frozen=True)
class FalseAlarmTimes(Result):
    """One value per threshold. An exact result's error is that of its discretisation."""

    axes: ClassVar = {"threshold": "thresholds"}
    in_samples: ClassVar = ("mtfa",)

    detector: str
    estimator: str
    thresholds: np.ndarray
    mtfa: np.ndarray
    """The mean time to false alarm, in samples."""
    mtfa_se: np.ndarray


def is_exact(method: str, available: bool, estimator: str = "auto") -> bool:
    """Resolve a method of "auto", "exact" or "simulation", which an estimator may also imply."""
    return (method := implied_method(method, estimator)) == "exact" or (
        method == "auto" and available
    )


def has_exact_times(case: NoiseCase) -> bool:
    return case.has_ideal_noise and case.detector.chain() is not None


def mean_time_to_false_alarm(
    detector: Detector,
    thresholds: Any,
    *,
    scenario: Scenario | None = None,
    method: str = "auto",
    estimator: str = "auto",
    realizations: int | float | None = None,
    precision: float | None = None,
    seed: int = 0,
    progress: bool | Report = True,
) -> FalseAlarmTimes:
    """The mean number of noise samples up to the first alarm, with no cap on a run's length.

    The noise is what `scenario` gives before its change: by default white, Gaussian and of the
    nominal power. If its power is uncertain, each time is that at the worse end of the range.

    It is exact for a detector with a Markov chain in white noise. Otherwise every simulated run
    goes on until it alarms, by default to a `precision` of 0.01, and a mean over 300,000 samples
    is refused.
    """
    check_detector(detector)
    levels = check_thresholds(thresholds, detector.scale)
    cases = noise_cases(detector, Appearance() if scenario is None else scenario)
    exact = is_exact(
        method, has_exact_times(cases[0]), checks.choice("estimator", estimator, ESTIMATORS)
    )
    if exact:
        mean, error, run = _solve(cases[0], levels, precision)
    else:
        if realizations is None and precision is None:
            precision = _DEFAULT_PRECISION
        driver.stopping_rule(realizations, precision)
        runs = RunLengths(cases, seed, progress)
        mean, error, run = runs.worst(levels, realizations=realizations, precision=precision)
    return FalseAlarmTimes(
        **vars(run),
        detector=detector.name,
        estimator="exact" if exact else "plain",
        thresholds=levels,
        mtfa=mean,
        mtfa_se=error,
        rate=source_of(scenario).rate,
    )


_Times = tuple[np.ndarray, np.ndarray, Run]


def _solve(case: NoiseCase, levels: np.ndarray, precision: float | None) -> _Times:
    started, detector = time.perf_counter(), case.detector
    if not case.has_ideal_noise:
        raise checks.InputError(
            "Exact times need white Gaussian noise at one receiver, which this "
            f"{type(case.scenario).__name__} does not state. Use method=auto."
        )
    solutions = [
        markov.extrapolate(
            lambda grid: np.array([markov.mean_steps_to_alarm(grid.step(1))]),
            markov.chain_of(detector),
            markov.log_threshold(detector, level),
            exact_precision(precision),
        )
        for level in levels
    ]
    mean = np.concatenate([each.values for each in solutions])
    error = np.concatenate([each.errors for each in solutions])
    return mean, error, exact_run(started, solutions)


class CappedTimes(NamedTuple):
    """The mean length of runs that end at a horizon, and the share that it cut short."""

    mean: np.ndarray
    error: np.ndarray
    censored: np.ndarray
    run: Run

    @property
    def uncapped(self) -> np.ndarray:
        """The mean with no horizon, if run lengths are exponential. Early on they often are not."""
        return self.mean / np.maximum(1 - self.censored, 1 / self.run.realizations)


@dataclasses.dataclass(frozen=True)
class RunLengths:
    """Runs on noise. The seed fixes the paths, so a longer horizon only continues them."""

    cases: list[NoiseCase]
    seed: int
    progress: bool | Report

    def worst(self, levels: np.ndarray, **limits: Any) -> _Times:
        """The least mean over the cases at each threshold."""
        mean, error, runs = np.full(len(levels), np.inf), np.zeros(len(levels)), []
        for case, contends in zip(self.cases, self._contenders(levels), strict=True):
            if contends.any():
                found = self._uncensored(case, levels[contends], limits)
                is_worse = found.mean < mean[contends]
                places = np.flatnonzero(contends)[is_worse]
                mean[places], error[places] = found.mean[is_worse], found.error[is_worse]
                runs.append(found.run)
                if np.isinf(mean).any():
                    found.run.finished()
                if found.run.interrupted:
                    break
        return mean, error, joined(runs)

    def pilots(self, levels: np.ndarray, horizon: int) -> list[CappedTimes]:
        """A short run of each case."""
        found = []
        for case in self.cases:
            found.append(self._capped(case, levels, horizon, realizations=_PILOT_REALIZATIONS))
            found[-1].run.finished()
        return found

    def _contenders(self, levels: np.ndarray) -> np.ndarray:
        """Where each case may be the worst. Elsewhere its runs could be too long to finish."""
        if len(self.cases) == 1:
            return np.ones((1, len(levels)), bool)
        horizon = _FIRST_HORIZON
        while True:
            pilots = self.pilots(levels, horizon)
            if np.min([each.censored for each in pilots], 0).max() < 0.5:
                means = np.array([each.mean for each in pilots])
                return means <= _CONTENDING * means.min(0)
            _refuse_if_too_long(levels, np.min([each.uncapped for each in pilots], 0), horizon)
            horizon = _longer(horizon, self.cases[0].detector)

    def _uncensored(
        self, case: NoiseCase, levels: np.ndarray, limits: dict[str, Any]
    ) -> CappedTimes:
        detector, horizon, is_pilot = case.detector, _FIRST_HORIZON, True
        while True:
            budget = {"realizations": _PILOT_REALIZATIONS} if is_pilot else limits
            found = self._capped(case, levels, horizon, **budget)
            if found.censored.any():
                found.run.finished()
                _refuse_if_too_long(levels, found.uncapped, horizon)
                horizon = _longer(horizon, detector)
            elif is_pilot and not found.run.interrupted:
                horizon, is_pilot = LONGEST_HORIZON if detector.bounded else horizon, False
            else:
                return found

    def _capped(
        self, case: NoiseCase, levels: np.ndarray, horizon: int, **limits: Any
    ) -> CappedTimes:
        estimate, run = driver.run(
            FirstPassage(case.detector, case.silence(horizon), "run_length", padded(levels)),
            _relative_error,
            seed=self.seed,
            progress=self.progress,
            label=case.detector.name,
            **limits,
        )
        found = estimate.at(slice(len(levels)))
        return CappedTimes(found["length"], found.error("length"), found["censored"], run)


def _longer(horizon: int, detector: Detector) -> int:
    return min(horizon * (4 if detector.bounded else 2), LONGEST_HORIZON)


def _relative_error(estimate: Estimate, _realizations: int) -> float:
    return float(np.max(estimate.error("length") / estimate["length"]))


def _refuse_if_too_long(levels: np.ndarray, guesses: np.ndarray, horizon: int) -> None:
    if horizon >= 2**14 and (guesses.max() > LONGEST_SIMULATED_MEAN or horizon == LONGEST_HORIZON):
        raise checks.InputError(
            f"At the threshold {levels[guesses.argmax()]:g} the mean time to false alarm is over "
            f"{LONGEST_SIMULATED_MEAN:,} samples, which is too long to simulate. Lower the "
            "threshold, or use cusum or shiryaev, whose times in white noise are exact."
        )
