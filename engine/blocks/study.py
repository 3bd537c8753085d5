"""The runs behind a ROC curve: which method serves each hypothesis, and when each stops."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from ...detectors.block.contract import BlockDetector
from ...detectors.support import checks
from ..methods import ESTIMATORS, implied_method
from ..montecarlo.driver import MOST_REALIZATIONS, stopping_rule
from ..montecarlo.progress import Report
from ..montecarlo.runs import Run
from ..montecarlo.simulation import REPLICATE
from ..montecarlo.streams import check_seed, derived_seed
from . import calibration, rare_rates
from .calibration import exact_tails
from .scenario import BlockScenario
from .splitting import SplittingFailed
from .trials import Tails, simulate

DEFAULT_MAX_SE = 0.005
DEFAULT_RATE_PRECISION = 0.1
_DEFAULT_MOST_REALIZATIONS = 10**6
_COARSE_TAIL = 0.1
# Counting gives way to splitting if this many blocks show fewer alarms than this.
_PROBED_BLOCKS, _PROBED_EVENTS = 10**5, 10

Error = Callable[[Tails, int], float]
"""What a study's precision bounds, from tails and their count of realizations."""


class Case(NamedTuple):
    row: int
    detector: BlockDetector
    present: BlockScenario


@dataclasses.dataclass
class Study:
    """The settings of an evaluation, and what its runs have been so far."""

    method: str
    estimator: str
    realizations: int | None
    precision: float | None
    is_relative: bool
    """Whether `precision` bounds an error over its estimate, or the error itself."""
    is_limited: bool
    seed: int
    progress: bool | Report
    finest_tail: float = _COARSE_TAIL
    """An error counts for more as Pd comes nearer to 0 or 1, until it is this near."""
    runs: list[Run] = dataclasses.field(default_factory=list)
    capped: float = 0.0
    interrupted: bool = False
    estimators: set[str] = dataclasses.field(default_factory=set)
    """Those that have served on noise."""

    @classmethod
    def of(
        cls,
        method: str,
        estimator: str,
        realizations: Any,
        precision: Any,
        max_se: Any,
        seed: int,
        progress: bool | Report,
    ) -> Self:
        if precision is not None and max_se is not None:
            raise checks.InputError("precision and max_se are both set. Drop one.")
        if max_se is not None:
            max_se = checks.number("max_se", max_se, 1e-6, 0.5)
        is_limited = (realizations, precision, max_se) != (None, None, None)
        checks.choice("estimator", estimator, (*ESTIMATORS, "splitting"))
        method = implied_method(method, estimator)
        if method == "auto" and is_limited:
            method = "simulation"
        bound = (max_se or precision) if is_limited else DEFAULT_MAX_SE
        most, bound = stopping_rule(realizations, bound)
        limit = None if realizations is None else most * REPLICATE
        is_relative = precision is not None
        return cls(
            method, estimator, limit, bound, is_relative, is_limited, check_seed(seed), progress
        )

    def error(self, value: np.ndarray, error: np.ndarray) -> float:
        """What `precision` bounds. A rate too low to have been seen has no relative error."""
        if self.is_relative:
            return (error[value > 0] / value[value > 0]).max(initial=0)
        tail = np.maximum(np.minimum(value, 1 - value), self.finest_tail)
        return (error * np.maximum(_COARSE_TAIL / tail, 1)).max(initial=0)

    def rate_precision(self, rate: float) -> float | None:
        """The relative error of Pfa that costs Pd about half its allowed variance."""
        if self.precision is None:
            return None
        # The steepest that Pd is against ln(Pfa), for a shift of a normal statistic.
        slope = 0.4 / max(-scipy.special.ndtri(rate), 1)
        allowed = self.precision * (0.5 if self.is_relative else 1)
        return min(allowed / math.sqrt(2) / slope, 0.05 if not self.is_limited else 0.1)

    @property
    def most_blocks(self) -> float:
        """That splitting may evaluate."""
        usual = MOST_REALIZATIONS if self.is_limited else rare_rates.DEFAULT_MOST_BLOCKS
        return self.realizations or usual

    def tails(
        self, detector: BlockDetector, scenario: BlockScenario, grid: np.ndarray, error: Error
    ) -> Tails:
        if self.method != "simulation" and (exact := exact_tails(detector, scenario, grid)):
            return exact
        self.refuse_if_exact(detector)
        return self.simulate(detector, scenario, grid, error)

    def alarms(
        self,
        detector: BlockDetector,
        absent: BlockScenario,
        grid: np.ndarray,
        watched: np.ndarray,
        error: Error,
        rate_precision: float | None,
        may_split: bool,
    ) -> Tails:
        """False-alarm rates at given thresholds. Splitting finds any `watched` that are rare."""
        may_split &= self.estimator == "auto" and not self.interrupted

        def is_rare(tails: Tails) -> bool:
            return tails.value[watched].min() * _PROBED_BLOCKS < _PROBED_EVENTS

        def counting_error(tails: Tails, count: int) -> float:
            if not may_split:
                return error(tails, count)
            if count >= _PROBED_BLOCKS and is_rare(tails):
                return 0
            events = max(tails.value[watched].min() * count, 1e-3)
            ahead = math.sqrt(min(1 / events / DEFAULT_RATE_PRECISION**2, 25))
            return max(error(tails, count), (self.precision or 0) * ahead)

        counted = None
        if self.estimator != "splitting":
            counted = self.tails(detector, absent, grid, counting_error)
            is_exact = not counted.realizations
            if is_exact or not may_split or self.interrupted or not is_rare(counted):
                self.estimators.add("exact" if is_exact else "plain")
                return counted
        limits = rate_precision, self.most_blocks, self.seed, self.progress
        try:
            found, run = rare_rates.rare_tails(detector, absent, grid, watched, *limits)
        except SplittingFailed:
            if counted is None:
                raise
            # The count stands, with an error that says how little it knows.
            self.runs[-1] = dataclasses.replace(self.runs[-1], stopped="realizations")
            self.estimators.add("plain")
            return counted
        self.estimators.add("splitting")
        self.record(found, run)
        if counted is None:
            return found
        value = np.where(found.error < counted.error, found.value, counted.value)
        return Tails(value, np.minimum(found.error, counted.error))

    def splits(self, rates: np.ndarray) -> bool:
        """Whether splitting should set the thresholds of a statistic that has no exact law."""
        if self.estimator != "auto":
            return self.estimator == "splitting"
        return calibration.is_too_rare(rates.min(), self.realizations)

    def refuse_if_exact(self, detector: BlockDetector) -> None:
        if self.method == "exact":
            raise checks.InputError(
                f"{detector.name} has no exact law in this scenario. Use method=auto."
            )

    def seed_of(self, scenario: BlockScenario) -> int:
        return self.seed if scenario.is_occupied else derived_seed(self.seed, 0)

    def simulate(
        self,
        detector: BlockDetector,
        scenario: BlockScenario,
        grid: np.ndarray,
        error: Error,
        fewest: int = 0,
    ) -> Tails:
        """After Ctrl-C, each run that is still needed for an answer is as short as it can be."""
        limit = self.realizations if self.is_limited else max(_DEFAULT_MOST_REALIZATIONS, fewest)
        tails, run = simulate(
            detector,
            scenario,
            grid,
            error,
            realizations=1 if self.interrupted else limit,
            precision=self.precision,
            seed=self.seed_of(scenario),
            progress=self.progress,
        )
        self.record(tails, run)
        return tails

    def record(self, tails: Tails, run: Run) -> None:
        self.runs.append(run)
        self.interrupted |= run.interrupted
        self.capped = max(self.capped, tails.capped)
