"""The lowest threshold that meets a limit on false alarms."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy

from ..detectors import checks
from ..detectors.contract import Detector, check_detector
from ..engine.curve import LARGEST_THRESHOLD, delay_curve
from ..engine.driver import Run, stopping_rule
from ..engine.exact import exact_curve, has_fixed_snr
from ..engine.false_alarms import LONGEST_SIMULATED_MEAN, is_exact, mean_time_to_false_alarm
from ..engine.progress import Report
from ..engine.scenarios import Scenario
from ..engine.simulation import REPLICATE
from ..engine.streams import derived_seed
from .grid import PILOT_REALIZATIONS, SMALLEST_THRESHOLD, between, coarse_grid

_DEFAULT_PRECISION = 0.01
_EXACT_PRECISION = 0.001
_DEFAULT_MOST_REALIZATIONS = 10**6
_WORST_RESOLVED = 0.2
_PILOT = 3


@dataclasses.dataclass(frozen=True)
class TargetThreshold(Run):
    """A threshold at which `measure` equals `target`."""

    measure: str
    target: float
    estimator: str
    threshold: float
    threshold_se: float
    target_se: float
    """The error of the measure at this threshold, from which the threshold's own follows."""


class _Rarity(NamedTuple):
    """The log of a measure over its target at ascending thresholds, signed so that it rises."""

    thresholds: np.ndarray
    excess: np.ndarray
    error: np.ndarray
    result: Any


Measure = Callable[..., _Rarity]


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

    Give one of `dfa`, `pfa` and `mtfa`; only the last needs no scenario. `method` is "exact",
    "simulation", or "auto" for the first that is possible. A simulation stops by default when the
    measure is within 1%, or at 10^6 realizations. A target that no threshold meets, or that the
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
    if name != "mtfa":
        checks.instance("The scenario", scenario, Scenario, "engine.Appearance(snr_db=0)")
    setting: Any = scenario
    exact = is_exact(
        method, detector.chain() is not None and (name == "mtfa" or has_fixed_snr(setting))
    )
    if name == "mtfa" and not exact and target > LONGEST_SIMULATED_MEAN / 3:
        raise checks.InputError(
            f"mtfa = {target:g} is too long to simulate; the limit is "
            f"{LONGEST_SIMULATED_MEAN // 3:,}. Use cusum or shiryaev, whose times are exact."
        )

    def measure(thresholds: Any, **limits: Any) -> _Rarity:
        if name == "mtfa":
            how = "exact" if exact else "simulation"
            result = mean_time_to_false_alarm(
                detector, thresholds, method=how, progress=progress, **limits
            )
        elif exact:
            result = exact_curve(detector, setting, thresholds, precision_of=name, **limits)
        else:
            result = delay_curve(
                detector,
                setting,
                thresholds,
                precision_of=name,
                estimator=estimator,
                progress=progress,
                **limits,
            )
        value = np.maximum(getattr(result, name), 1e-300)
        excess = np.log(value / target) * (1 if name == "mtfa" else -1)
        return _Rarity(result.thresholds, excess, getattr(result, f"{name}_se") / value, result)

    goal = _Goal(name, target, detector.scale)
    if exact:
        return goal.solve(measure, _EXACT_PRECISION if precision is None else precision)
    if realizations is None and precision is None:
        realizations, precision = _DEFAULT_MOST_REALIZATIONS, _DEFAULT_PRECISION
    most, precision = stopping_rule(realizations, precision)
    return goal.simulate(measure, seed, most * REPLICATE, precision)


class _Goal(NamedTuple):
    name: str
    target: float
    scale: str

    def solve(self, measure: Measure, precision: float | None) -> TargetThreshold:
        @functools.cache
        def excess(threshold: float, precision: float | None = precision) -> float:
            return measure(threshold, precision=precision).excess[0]

        if (at_lowest := excess(SMALLEST_THRESHOLD)) > 0:
            raise self._too_loose(at_lowest)
        low, top = SMALLEST_THRESHOLD, 1.0
        while (shortfall := -excess(top)) > 0:
            low, top = top, self._raised(top, shortfall)
        root: Any = scipy.optimize.brentq(
            lambda x: excess(math.exp(x)), math.log(low), math.log(top), xtol=1e-4
        )
        return self._read(measure(math.exp(root) * np.array([0.999, 1.001]), precision=precision))

    def simulate(
        self, measure: Measure, seed: int, realizations: int, precision: float | None
    ) -> TargetThreshold:
        top, pilot_count = 1.0, min(PILOT_REALIZATIONS, realizations)
        while True:
            pilot = measure(
                coarse_grid(self.scale, top),
                realizations=pilot_count,
                seed=derived_seed(seed, _PILOT),
            )
            if pilot.result.stopped == "interrupted":
                raise KeyboardInterrupt
            if pilot.excess[-1] > 0.2 or (pilot.excess[-1] > 0 and top == LARGEST_THRESHOLD):
                break
            top = self._raised(top, -pilot.excess[-1])
        if pilot.excess[0] > 0:
            raise self._too_loose(pilot.excess[0])
        last = int(np.argmax(pilot.excess > min(0.2, pilot.excess[-1] / 2)))
        first = max(np.flatnonzero(pilot.excess <= -0.2), default=0)
        low, high = pilot.thresholds[[first, last]]
        thresholds = between(pilot.thresholds, int(first), last)
        # The pilot sees too few rare alarms to be sure of the range.
        for _ in range(8):
            close = measure(thresholds, realizations=realizations, precision=precision, seed=seed)
            if close.excess[0] <= 0 <= close.excess[-1]:
                return self._read(close)
            if close.result.stopped == "interrupted":
                raise KeyboardInterrupt
            if close.excess[0] > 0:
                low, high = pilot.thresholds[first := max(first - 8, 0)], low
            else:
                low, high = high, self._raised(max(high, 1), -close.excess[-1])
            thresholds = (np.geomspace if low > 0 else np.linspace)(low, high, len(thresholds))
        raise self._unresolved(realizations)

    def _raised(self, top: float, shortfall: float) -> float:
        """A higher threshold. Alarms get about e times rarer per nat, so this seldom overshoots."""
        if top == LARGEST_THRESHOLD:
            raise checks.InputError(
                f"No threshold up to {top:g} brings {self.name} to {self.target:g}."
            )
        nats = min(max(0.6 * shortfall, 0.5), 6)
        raised = (
            top * math.exp(nats) if self.scale == "linear" else top + max(min(nats, top), top / 20)
        )
        return min(raised, LARGEST_THRESHOLD)

    def _read(self, near: _Rarity) -> TargetThreshold:
        """Interpolate to the target, and carry the measure's error over by the slope there."""
        result, excess = near.result, near.excess
        above = max(int(np.argmax(excess >= 0)), 1)
        pair = slice(above - 1, above + 1)
        error = float(near.error[pair].max())
        if error > _WORST_RESOLVED:
            raise self._unresolved(result.realizations)
        rises = np.diff(excess)
        neighbours = np.delete(rises, above - 1)[max(above - 2, 0) : above]
        if result.realizations and rises[above - 1] > 6 * error + 8 * neighbours.max(initial=0):
            sign = 1 if self.name == "mtfa" else -1
            values = " to ".join(f"{self.target * math.exp(sign * x):.4g}" for x in excess[pair])
            raise checks.InputError(
                f"No threshold gives {self.name} = {self.target:g}: it jumps from {values} at the "
                f"threshold {near.thresholds[above]:.4g}. Choose a target outside that range."
            )
        rising = np.maximum.accumulate(excess)
        reach = max(min(5 * error + 0.02, -rising[0], rising[-1]), 1e-12)
        low, threshold, high = np.interp([-reach, 0, reach], rising, near.thresholds)
        run = {field.name: getattr(result, field.name) for field in dataclasses.fields(Run)}
        return TargetThreshold(
            **run,
            measure=self.name,
            target=self.target,
            estimator=result.estimator,
            threshold=float(threshold),
            threshold_se=float(error * (high - low) / (2 * reach)),
            target_se=error * self.target,
        )

    def _too_loose(self, excess: float) -> checks.InputError:
        word, sign = ("above", 1) if self.name == "mtfa" else ("below", -1)
        return checks.InputError(
            f"No threshold gives {self.name} = {self.target:g}: even the lowest gives "
            f"{self.target * math.exp(sign * excess):.4g}. Choose a target {word} that."
        )

    def _unresolved(self, realizations: int) -> checks.InputError:
        remedy = "Raise realizations" if realizations else "Lower precision"
        return checks.InputError(
            f"{self.name} = {self.target:g} is too rare to resolve within {_WORST_RESOLVED:.0%} "
            f"with {realizations:,} realizations. {remedy}, or choose a looser target."
        )
