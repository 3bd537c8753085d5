"""The mean time to a false alarm when no change ever comes."""

import dataclasses
import time
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ...detectors.contract import Detector, check_detector
from ...detectors.support import checks
from ..display.listing import Layout
from ..methods import ESTIMATORS, implied_method
from ..models.scenarios import Appearance, Scenario
from ..models.source import source_of
from ..montecarlo import driver
from ..montecarlo.progress import Report
from ..result import Result
from ..sequential.curve import check_thresholds
from ..sequential.exact import exact_precision, exact_run
from ..sequential.noise_cases import NoiseCase, noise_cases
from ..theory import markov
from . import figures
from .plain import Times
from .rare import METHODS
from .simulated import RunLengths

if TYPE_CHECKING:
    from matplotlib.axes import Axes


RUN_LENGTH_ESTIMATORS = (*ESTIMATORS, *METHODS)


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

    def plot(self, ax: "Axes | None" = None, *, label: str | None = None, **line: Any) -> "Axes":
        """Draw the mean time to false alarm against the threshold."""
        return figures.false_alarm_times(self.to_table(), self.detector).plot(
            ax, label, line, self.rate
        )

    def _layout(self) -> Layout:
        return Layout(subject=self.detector, run=self)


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

    It is exact for a detector with a Markov chain in white noise. Otherwise short means come from
    runs that go on until they alarm, and long ones, up to 10^13, from importance sampling or
    splitting. Those need a detector that forgets, and are refused where their own tests fail.
    `estimator` may name one of "plain", "importance" and "splitting". The default `precision` is
    0.01, or 0.02 for splitting and for a detector with a long memory.
    """
    check_detector(detector)
    levels = check_thresholds(thresholds, detector.scale)
    cases = noise_cases(detector, Appearance() if scenario is None else scenario)
    checks.choice("estimator", estimator, RUN_LENGTH_ESTIMATORS)
    if is_exact(method, has_exact_times(cases[0]), estimator):
        (mean, error, run), used = _solve(cases[0], levels, precision), "exact"
    else:
        driver.stopping_rule(realizations, precision)
        runs = RunLengths(cases, estimator, seed, progress, realizations, precision)
        (mean, error, run), used = runs.worst(levels)
    return FalseAlarmTimes(
        **vars(run),
        detector=detector.name,
        estimator=used,
        thresholds=levels,
        mtfa=mean,
        mtfa_se=error,
        rate=source_of(scenario).rate,
    )


def _solve(case: NoiseCase, levels: np.ndarray, precision: float | None) -> Times:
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
    return Times(mean, error, exact_run(started, solutions))
