"""The mean time to a false alarm when no change ever comes."""

import dataclasses
import time
from typing import Any, ClassVar

import numpy as np

from ..detectors import checks
from ..detectors.contract import Detector, check_detector
from . import driver, markov
from .curve import check_thresholds, padded
from .exact import exact_precision, exact_run
from .first_passage import FirstPassage
from .moments import Estimate
from .progress import Report
from .result import Result
from .scenarios import LONGEST_HORIZON, FixedChange

LONGEST_SIMULATED_MEAN = 300_000
"""Runs of this mean outlast the longest horizon about once in 10^14."""
_DEFAULT_PRECISION = 0.01
_PILOT_REALIZATIONS = 1000


@dataclasses.dataclass(frozen=True)
class FalseAlarmTimes(Result):
    """One value per threshold. An exact result's error is that of its discretisation."""

    axes: ClassVar = {"threshold": "thresholds"}

    detector: str
    estimator: str
    thresholds: np.ndarray
    mtfa: np.ndarray
    """The mean time to false alarm, in samples."""
    mtfa_se: np.ndarray


def is_exact(method: str, available: bool) -> bool:
    """Resolve a method of "auto", "exact" or "simulation"."""
    checks.choice("method", method, ("auto", "exact", "simulation"))
    return method == "exact" or (method == "auto" and available)


def mean_time_to_false_alarm(
    detector: Detector,
    thresholds: Any,
    *,
    method: str = "auto",
    realizations: int | float | None = None,
    precision: float | None = None,
    seed: int = 0,
    progress: bool | Report = True,
) -> FalseAlarmTimes:
    """The mean number of noise samples up to the first alarm, with no cap on a run's length.

    It is exact for a detector with a Markov chain. Otherwise every simulated run goes on until it
    alarms, by default to a `precision` of 0.01, and a mean over 300,000 samples is refused.
    """
    check_detector(detector)
    levels = check_thresholds(thresholds, detector.scale)
    if is_exact(method, detector.chain() is not None):
        started = time.perf_counter()
        mean, error = np.transpose([_solve(detector, level, precision) for level in levels])
        return FalseAlarmTimes(
            **vars(exact_run(started)),
            detector=detector.name,
            estimator="exact",
            thresholds=levels,
            mtfa=mean,
            mtfa_se=error,
        )

    if realizations is None and precision is None:
        precision = _DEFAULT_PRECISION
    driver.stopping_rule(realizations, precision)

    def simulate(
        horizon: int, **limits: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, driver.Run]:
        silence = FixedChange(change=horizon, horizon=horizon)
        simulation = FirstPassage(detector, silence, "run_length", padded(levels))
        estimate, run = driver.run(
            simulation, _relative_error, seed=seed, progress=progress, label=detector.name, **limits
        )
        mean, censored = estimate.mean[: len(levels)].T
        return mean, estimate.error(np.array([1, 0]))[: len(levels)], censored, run

    # The same seed gives the same paths, so a longer horizon only continues them.
    horizon, is_pilot = 1024, True
    while True:
        limits = (_PILOT_REALIZATIONS, None) if is_pilot else (realizations, precision)
        mean, error, censored, run = simulate(horizon, realizations=limits[0], precision=limits[1])
        if censored.any():
            if run.stopped == "interrupted":
                raise KeyboardInterrupt
            _refuse_if_too_long(
                levels, mean / np.maximum(1 - censored, 1 / run.realizations), horizon
            )
            horizon = min(horizon * (4 if detector.bounded else 2), LONGEST_HORIZON)
        elif is_pilot and run.stopped != "interrupted":
            horizon, is_pilot = LONGEST_HORIZON if detector.bounded else horizon, False
        else:
            return FalseAlarmTimes(
                **vars(run),
                detector=detector.name,
                estimator="plain",
                thresholds=levels,
                mtfa=mean,
                mtfa_se=error,
            )


def _solve(detector: Detector, threshold: float, precision: float | None) -> tuple[float, float]:
    tolerance = exact_precision(precision)
    solution = markov.extrapolate(
        lambda grid: np.array([markov.mean_steps_to_alarm(grid.step(1))]),
        markov.chain_of(detector),
        markov.log_threshold(detector, threshold),
        lambda solution: solution.errors[0] <= tolerance * solution.values[0],
    )
    return solution.values[0], solution.errors[0]


def _relative_error(estimate: Estimate, _realizations: int) -> float:
    return float(np.max(estimate.error(np.array([1, 0])) / estimate.mean[:, 0]))


def _refuse_if_too_long(levels: np.ndarray, guesses: np.ndarray, horizon: int) -> None:
    """`guesses` are the means if run lengths are exponential. Early on they often are not."""
    if horizon >= 2**14 and (guesses.max() > LONGEST_SIMULATED_MEAN or horizon == LONGEST_HORIZON):
        raise checks.InputError(
            f"At the threshold {levels[guesses.argmax()]:g} the mean time to false alarm is over "
            f"{LONGEST_SIMULATED_MEAN:,} samples, which is too long to simulate. Lower the "
            "threshold, or use cusum or shiryaev, whose times are exact."
        )
