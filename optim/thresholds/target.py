"""The lowest threshold that meets a limit on false alarms."""

import functools
from typing import Any

import numpy as np

from ...detectors.contract import Detector, check_detector
from ...detectors.support import checks
from ...engine.methods import ESTIMATORS
from ...engine.models.scenarios import Appearance, Scenario
from ...engine.montecarlo.driver import stopping_rule
from ...engine.montecarlo.progress import Report
from ...engine.montecarlo.runs import joined
from ...engine.montecarlo.simulation import REPLICATE
from ...engine.montecarlo.streams import derived_seed
from ...engine.result import Result
from ...engine.run_lengths.mean_time import (
    RUN_LENGTH_ESTIMATORS,
    has_exact_times,
    is_exact,
    mean_time_to_false_alarm,
)
from ...engine.run_lengths.simulated import RunLengths
from ...engine.sequential.curve import delay_curve
from ...engine.sequential.exact import exact_curve, has_fixed_snr
from ...engine.sequential.noise_cases import NoiseCase, noise_cases
from .exact_search import ChainAxis
from .run_length_search import meet_mean_time
from .survey import PILOT_REALIZATIONS
from .target_search import Goal, LogRatioToTarget, TargetThreshold

_DEFAULT_PRECISION = 0.01
_EXACT_PRECISION = 0.001
_DEFAULT_MOST_REALIZATIONS = 10**6
_PILOT = 3
_CLEARLY_WORSE = 0.005


def threshold_for(
    detector: Detector,
    scenario: Scenario | None = None,
    *,
    dfa: float | None = None,
    pfa: float | None = None,
    mtfa: float | None = None,
    method: str = "auto",
    realizations: int | float | None = None,
    precision: float | None = None,
    seed: int = 0,
    estimator: str = "auto",
    progress: bool | Report = True,
) -> TargetThreshold:
    """The threshold with a given false-alarm duration, probability or mean time to false alarm.

    Give one of `dfa`, `pfa` and `mtfa`; only the last needs no scenario. If the scenario's noise
    power is uncertain, the target is met at the worse end of its range. `method` is "exact",
    "simulation", or "auto" for the first that is possible. A simulation stops by default when the
    measure is within 1%, or at 10^6 realizations. `mtfa` reaches 10^12, by the methods and at the
    precision of `engine.mean_time_to_false_alarm`. A target that no threshold meets, or that the
    simulation cannot resolve, raises `InputError`.
    """
    given = {name: x for name, x in {"dfa": dfa, "pfa": pfa, "mtfa": mtfa}.items() if x is not None}
    if len(given) != 1:
        raise checks.InputError(f"Give exactly one target of dfa, pfa and mtfa, not {len(given)}.")
    ((name, target),) = given.items()
    target = checks.number(
        name, target, 1 if name == "mtfa" else 1e-25, 1 if name == "pfa" else 1e25
    )
    check_detector(detector)
    setting: Any = Appearance() if scenario is None and name == "mtfa" else scenario
    cases, goal = noise_cases(detector, setting), Goal(name, target, detector.scale)
    estimators = RUN_LENGTH_ESTIMATORS if name == "mtfa" else (*ESTIMATORS, "posterior")
    checks.choice("estimator", estimator, estimators)
    has_theory = has_exact_times(cases[0]) and (name == "mtfa" or has_fixed_snr(cases[0].scenario))
    times = functools.partial(
        mean_time_to_false_alarm, detector, scenario=setting, seed=seed, progress=progress
    )

    if is_exact(method, has_theory, estimator):
        precision = _EXACT_PRECISION if precision is None else precision

        def solve(levels: np.ndarray) -> LogRatioToTarget:
            if name == "mtfa":
                return _worst(goal, [times(levels, method="exact", precision=precision)])
            problem = cases[0].detector, cases[0].scenario, levels
            return _worst(
                goal,
                [exact_curve(*problem, precision=precision, precision_of=name, progress=False)],
            )

        return goal.solve(solve, ChainAxis.of(detector))

    if name == "mtfa":
        stopping_rule(realizations, precision)
        runs = RunLengths(cases, estimator, seed, progress, realizations, precision)
        return meet_mean_time(goal, runs)
    if realizations is None and precision is None:
        realizations, precision = _DEFAULT_MOST_REALIZATIONS, _DEFAULT_PRECISION
    most, precision = stopping_rule(realizations, precision)
    limits: dict[str, Any] = {"realizations": most * REPLICATE, "precision": precision}
    options = {"precision_of": name, "estimator": estimator, "progress": progress}
    return _simulate_curves(goal, cases, seed, options, limits)


def _simulate_curves(
    goal: Goal, cases: list[NoiseCase], seed: int, options: dict[str, Any], limits: dict[str, Any]
) -> TargetThreshold:
    def measure(cases: list[NoiseCase], levels: np.ndarray, **budget: Any) -> LogRatioToTarget:
        curves = []
        for case in cases:
            if curves:
                curves[-1].finished()
            curves.append(delay_curve(*case, levels, **options, **budget))
        return _worst(goal, curves)

    def pilot(levels: np.ndarray, cases: list[NoiseCase] = cases) -> LogRatioToTarget:
        count = min(PILOT_REALIZATIONS, limits["realizations"])
        found = measure(cases, levels, realizations=count, seed=derived_seed(seed, _PILOT))
        found.run.finished()
        return found

    thresholds, contenders = goal.bracket(pilot), cases
    if len(contenders) > 1:
        # False alarms at the better end may be too rare ever to reach the precision.
        louder, quieter = (pilot(thresholds, [each]).excess for each in contenders)
        if np.all(quieter > louder - _CLEARLY_WORSE):
            contenders = contenders[:1]
        elif np.all(louder > quieter - _CLEARLY_WORSE):
            contenders = contenders[1:]
    return goal.simulate(functools.partial(measure, contenders, seed=seed, **limits), thresholds)


def _worst(goal: Goal, results: list[Result]) -> LogRatioToTarget:
    """At each threshold, the result whose false alarms are the most frequent."""
    values = np.maximum([getattr(each, goal.name) for each in results], 1e-300)
    errors = np.array([getattr(each, f"{goal.name}_se") for each in results]) / values
    excess = goal.sign * np.log(values / goal.target)
    worst = excess.argmin(0), np.arange(excess.shape[1])
    first: Any = results[0]
    return LogRatioToTarget(
        first.thresholds, excess[worst], errors[worst], joined(results), first.estimator
    )
