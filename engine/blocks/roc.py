"""Detection against false alarms, for block detectors."""

import dataclasses
import math
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...detectors.block.contract import BlockDetector
from ...detectors.support import checks
from ..methods import ESTIMATORS, implied_method
from ..models.source import source_of
from ..montecarlo.checkpoints import run_key
from ..montecarlo.driver import stopping_rule
from ..montecarlo.progress import Report, parts, stage
from ..montecarlo.runs import Run, joined, until_interrupted
from ..montecarlo.simulation import REPLICATE, as_float32
from ..montecarlo.streams import check_seed, derived_seed
from ..result import Result
from ..sequential.curve import check_thresholds
from ..sequential.exact import exact_run
from . import calibration
from .calibration import exact_tails, read_at_rates
from .scenario import Band, BlockScenario
from .trials import Tails, check_pair, simulate

DEFAULT_MAX_SE = 0.005
_MOST_SNRS = 1024
_PILOT_SHARE = 0.05
_DEFAULT_MOST_REALIZATIONS = 10**6

Design = Callable[[Any], BlockDetector]
Columns = dict[str, np.ndarray]


@dataclasses.dataclass(frozen=True)
class Roc(Result):
    """Every estimate has a row for each SNR, and a column for each rate or threshold."""

    detector: str
    given: str
    """Which of "pfa" and "threshold" was set. Its error is 0, and it labels the columns."""
    snr_db: np.ndarray
    pfa: np.ndarray
    pfa_se: np.ndarray
    threshold: np.ndarray
    threshold_se: np.ndarray
    pd: np.ndarray
    pd_se: np.ndarray
    """It includes the error of calibrating the threshold."""
    pe: np.ndarray
    """The probability of a wrong decision, at the scenario's prior."""
    pe_se: np.ndarray
    pd_theory: np.ndarray
    """NaN where there is none."""
    capped: float
    """The largest share of any run in which the detector hit a limit on its steps or room."""

    @property
    def axes(self) -> dict[str, str]:  # pyright: ignore[reportIncompatibleVariableOverride]
        return {"snr_db": "snr_db", self.given: self.given}

    def _fields(self) -> dict[str, Any]:
        fields = vars(self) | {self.given: getattr(self, self.given)[0]}
        return {name: x for name, x in fields.items() if name != f"{self.given}_se"}


def roc(
    detector: BlockDetector | Design,
    scenario: BlockScenario,
    pfa: Any = None,
    *,
    thresholds: Any = None,
    snr_db: Any = None,
    worst_case: bool = False,
    method: str = "auto",
    estimator: str = "auto",
    realizations: int | float | None = None,
    precision: float | None = None,
    max_se: float | None = None,
    seed: int = 0,
    progress: bool | Report = True,
) -> Roc:
    """Find Pd at each false-alarm rate, or both rates at each threshold.

    Args:
        detector: A block detector, or a function that designs one for a scenario at each SNR.
        pfa: Rates at which to set the threshold: by the exact law if there is one, or else by
            simulation. With neither this nor `thresholds`, a Bayesian rule takes its own.
        snr_db: SNRs to use in place of the scenario's.
        worst_case: Whether Pfa and Pd are each taken at the worse end of the scenario's
            `noise_uncertainty_db`, in place of their means over it. That shows the SNR wall.
        method: "exact" or "simulation". "auto" is exact if theory allows and no limit is given.
        realizations: The most under each hypothesis.
        precision: Stop once every `pd_se / pd` is at most this.
        max_se: Or once every `pd_se` is. With no limit given, it is 0.005.
    """
    started = time.perf_counter()
    checks.instance("The scenario", scenario, BlockScenario, "engine.Band(snr_db=-10)")
    snrs = checks.number_list(
        "snr_db", scenario.snr_db if snr_db is None else snr_db, *checks.SNR_LIMITS_DB, _MOST_SNRS
    )
    if pfa is not None and thresholds is not None:
        raise checks.InputError(
            "pfa and thresholds are both set, but one fixes the other. Drop one."
        )
    if precision is not None and max_se is not None:
        raise checks.InputError("precision and max_se are both set. Drop one.")
    checks.instance("worst_case", worst_case, bool, "True")
    if worst_case and not (isinstance(scenario, Band) and scenario.noise_uncertainty_db):
        raise checks.InputError(
            "worst_case is over the noise's uncertainty, but this scenario has none. Set "
            "noise_uncertainty_db of a Band."
        )
    if max_se is not None:
        max_se = checks.number("max_se", max_se, 1e-6, 0.5)
    is_limited = (realizations, precision, max_se) != (None, None, None)
    method = implied_method(method, checks.choice("estimator", estimator, ESTIMATORS))
    if method == "auto" and is_limited:
        method = "simulation"
    bound = (max_se or precision) if is_limited else DEFAULT_MAX_SE
    most, bound = stopping_rule(realizations, bound)
    limit = None if realizations is None else most * REPLICATE
    study = _Study(
        method, limit, bound, precision is not None, is_limited, check_seed(seed), progress
    )

    groups: dict[str, list[_Case]] = defaultdict(list)
    for row, snr in enumerate(snrs):
        present = scenario.replace(snr_db=snr)
        designed = detector(present) if callable(detector) else detector
        check_pair(designed, present)
        present = present.replace(at_worst=True) if worst_case else present
        groups[run_key(as_float32((designed, present.absent())))].append(
            _Case(row, designed, present)
        )
    first = next(iter(groups.values()))[0].detector
    if pfa is None and thresholds is None and (thresholds := first.own_threshold) is None:
        raise checks.InputError(f"{first.name} has no threshold of its own. Set pfa or thresholds.")
    given = "threshold" if pfa is None else "pfa"
    points = check_thresholds(thresholds, "log") if pfa is None else calibration.check_rates(pfa)

    evaluate = study.at_thresholds if pfa is None else study.at_rates
    found, interrupted = until_interrupted(
        groups.values(), lambda cases: evaluate(cases, points), lambda _: study, progress
    )
    fixed = {given: points, f"{given}_se": 0 * points}
    rows = {row: columns | fixed for group in found for row, columns in group.items()}
    done = sorted(rows)
    fields: dict[str, Any] = {x: np.array([rows[row][x] for row in done]) for x in rows[done[0]]}
    fields |= vars(joined(study.runs or [exact_run(started)], interrupted, started))
    fields |= {"seed": study.seed, "capped": study.capped, "rate": source_of(scenario).rate}
    return Roc(**fields, detector=first.name, given=given, snr_db=snrs[done])


class _Case(NamedTuple):
    row: int
    detector: BlockDetector
    present: BlockScenario


@dataclasses.dataclass
class _Study:
    """Evaluates cases that share their detector and their hypothesis of absence."""

    method: str
    realizations: int | None
    precision: float | None
    is_relative: bool
    """Whether `precision` bounds Pd's error over Pd, or the error itself."""
    is_limited: bool
    seed: int
    progress: bool | Report
    runs: list[Run] = dataclasses.field(default_factory=list)
    capped: float = 0.0
    interrupted: bool = False

    def at_thresholds(self, cases: list[_Case], levels: np.ndarray) -> dict[int, Columns]:
        with stage(0, 1 / (len(cases) + 1)):
            alarms = self._tails(cases[0].detector, cases[0].present.absent(), levels, _worst)
        rows = {}
        for done, (row, detector, present) in enumerate(cases, 1):
            with stage(done / (len(cases) + 1), (done + 1) / (len(cases) + 1)):
                found = self._tails(detector, present, levels, lambda x, _: self._error(*x[:2]))
            theory = exact_tails(detector, present, levels)
            rows[row] = {
                "pfa": alarms.value,
                "pfa_se": alarms.error,
                "pd": found.value,
                "pd_se": found.error,
            }
            rows[row] |= _errors(present.prior, *rows[row].values())
            rows[row]["pd_theory"] = (
                np.full(len(levels), np.nan) if theory is None else theory.value
            )
        return rows

    def at_rates(self, cases: list[_Case], rates: np.ndarray) -> dict[int, Columns]:
        detector, absent = cases[0].detector, cases[0].present.absent()
        grid, fewest = calibration.exact_grid(detector, absent, rates), 0
        if grid is None:
            self._refuse_if_exact(detector)
            fewest = calibration.needed_realizations(detector, rates, self.realizations)
            with stage(0, _PILOT_SHARE):
                grid = calibration.pilot_grid(detector, absent, rates, self.seed, self.progress)
        # Where the threshold is calibrated, half of the allowed variance is left for that.
        share = math.sqrt(2) if fewest else 1
        noise_start = 1 - 1 / (len(cases) + 1) if fewest else 1

        def pd_error(alarms: Tails, found: Tails) -> float:
            columns = read_at_rates(grid, alarms, found, rates)
            return self._error(columns["pd"], columns["pd_se"])

        rough = self._rough_alarms(detector, absent, grid, fewest) if self.is_relative else None

        def detection_error(found: Tails, count: int) -> float:
            return share * (_worst(found, count) if rough is None else pd_error(rough, found))

        with stage(_PILOT_SHARE if fewest else 0, noise_start):
            detections = [
                self._tails(detector, x.present, grid, detection_error)
                for x in parts(cases, self.progress)
            ]

        def error(alarms: Tails, count: int) -> float:
            worst = max(pd_error(alarms, each) for each in detections)
            return max(worst, (self.precision or 0) * math.sqrt(fewest / count))

        if (alarms := exact_tails(detector, absent, grid)) is None:
            with stage(noise_start, 1):
                alarms = self._simulate(detector, absent, grid, error, fewest)
        rows = {}
        for (row, _, present), found in zip(cases, detections, strict=True):
            rows[row], theory = (
                read_at_rates(grid, alarms, found, rates),
                exact_tails(detector, present, grid),
            )
            rows[row] |= _errors(
                present.prior, rates, 0 * rates, rows[row]["pd"], rows[row]["pd_se"]
            )
            rows[row]["pd_theory"] = (
                np.nan * rates
                if theory is None
                else read_at_rates(grid, alarms, theory, rates)["pd"]
            )
        return rows

    def _error(self, pd: np.ndarray, pd_se: np.ndarray) -> float:
        """What `precision` bounds. A Pd too low to have been seen has no relative error."""
        return (pd_se[pd > 0] / pd[pd > 0] if self.is_relative else pd_se).max(initial=0)

    def _rough_alarms(
        self, detector: BlockDetector, absent: BlockScenario, grid: np.ndarray, count: int
    ) -> Tails:
        """Where on the grid the rates lie, which says whose Pd the relative precision is of."""
        if (alarms := exact_tails(detector, absent, grid)) is None:
            options = {"seed": derived_seed(self.seed, 1), "progress": False}
            alarms, run = simulate(detector, absent, grid, realizations=count // 10, **options)
            run.finished()
        return alarms._replace(error=0 * alarms.error)

    def _tails(
        self, detector: BlockDetector, scenario: BlockScenario, grid: np.ndarray, error: Any
    ) -> Tails:
        if self.method != "simulation" and (exact := exact_tails(detector, scenario, grid)):
            return exact
        self._refuse_if_exact(detector)
        return self._simulate(detector, scenario, grid, error)

    def _refuse_if_exact(self, detector: BlockDetector) -> None:
        if self.method == "exact":
            raise checks.InputError(
                f"{detector.name} has no exact law in this scenario. Use method=auto."
            )

    def _simulate(
        self,
        detector: BlockDetector,
        scenario: BlockScenario,
        grid: np.ndarray,
        error: Any,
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
            seed=self.seed if scenario.is_occupied else derived_seed(self.seed, 0),
            progress=self.progress,
        )
        self.runs.append(run)
        self.interrupted |= run.interrupted
        self.capped = max(self.capped, tails.capped)
        return tails


def _worst(tails: Tails, _: int) -> float:
    return tails.error.max()


def _errors(
    prior: float, pfa: np.ndarray, pfa_se: np.ndarray, pd: np.ndarray, pd_se: np.ndarray
) -> Columns:
    return {
        "pe": (1 - prior) * pfa + prior * (1 - pd),
        "pe_se": np.hypot((1 - prior) * pfa_se, prior * pd_se),
    }
