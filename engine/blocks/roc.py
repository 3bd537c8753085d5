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
from ..montecarlo.checkpoints import run_key
from ..montecarlo.driver import Run, stopping_rule
from ..montecarlo.progress import Report, parts, stage
from ..montecarlo.simulation import REPLICATE, as_float32
from ..montecarlo.streams import check_seed, derived_seed
from ..result import Result, joined
from ..sequential.curve import check_thresholds
from ..sequential.exact import exact_run
from . import calibration
from .calibration import exact_tails, read_at_rates
from .scenario import BlockScenario
from .trials import Tails, check_pair, simulate

METHODS = ("auto", "simulation", "exact")
DEFAULT_PRECISION = 0.005
_MOST_SNRS = 1024
_PILOT_SHARE = 0.05
_DEFAULT_MOST_REALIZATIONS = 10**6

Design = Callable[[Any], BlockDetector]
Columns = dict[str, np.ndarray]


@dataclasses.dataclass(frozen=True)
class Roc(Result):
    """One value per false-alarm rate, or per threshold if those were given.

    With a list of SNRs, the estimates have one more axis in front.
    """

    detector: str
    snr_db: np.ndarray | float
    pfa: np.ndarray
    pfa_se: np.ndarray | None
    """None where the rates were given."""
    threshold: np.ndarray
    threshold_se: np.ndarray | None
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
        names = ["snr_db"] * np.ndim(self.snr_db) + ["pfa" if self.pfa_se is None else "threshold"]
        return {name: name for name in names}


def roc(
    detector: BlockDetector | Design,
    scenario: BlockScenario,
    pfa: Any = None,
    *,
    thresholds: Any = None,
    snr_db: Any = None,
    method: str = "auto",
    realizations: int | float | None = None,
    precision: float | None = None,
    seed: int = 0,
    progress: bool | Report = True,
) -> Roc:
    """Find Pd at each false-alarm rate, or both rates at each threshold.

    Args:
        detector: A block detector, or a function that designs one for a scenario at each SNR.
        pfa: Rates at which to set the threshold: by the exact law if there is one, or else by
            simulation. With neither this nor `thresholds`, a Bayesian rule takes its own.
        snr_db: SNRs to use in place of the scenario's.
        method: "exact" or "simulation". "auto" is exact if theory allows and no limit is given.
        realizations: The most under each hypothesis.
        precision: Stop once every `pd_se` is at most this. With no limit given, it is 0.005.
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
    is_limited = realizations is not None or precision is not None
    if checks.choice("method", method, METHODS) == "auto" and is_limited:
        method = "simulation"
    most, precision = stopping_rule(realizations, precision if is_limited else DEFAULT_PRECISION)
    limit = None if realizations is None else most * REPLICATE
    study = _Study(method, limit, precision, is_limited, check_seed(seed), progress)

    groups: dict[str, list[_Case]] = defaultdict(list)
    for row, snr in enumerate(snrs):
        present = scenario.replace(snr_db=snr)
        designed = detector(present) if callable(detector) else detector
        check_pair(designed, present)
        groups[run_key(as_float32((designed, present.absent())))].append(
            _Case(row, designed, present)
        )
    first = next(iter(groups.values()))[0].detector
    if pfa is None and thresholds is None and (thresholds := first.own_threshold) is None:
        raise checks.InputError(f"{first.name} has no threshold of its own. Set pfa or thresholds.")
    given = check_thresholds(thresholds, "log") if pfa is None else calibration.check_rates(pfa)

    rows: dict[int, Columns] = {}
    try:
        for cases in parts(groups.values(), progress):
            rows |= (study.at_thresholds if pfa is None else study.at_rates)(cases, given)
            if study.is_interrupted:
                break
    except KeyboardInterrupt:
        if not rows:
            raise
        study.is_interrupted = True
    done = sorted(rows)
    fields: dict[str, Any] = {
        "pfa_se": None,
        "threshold_se": None,
        "pfa": given,
        "threshold": given,
    }
    for name in rows[done[0]]:
        stacked = np.array([rows[row][name] for row in done])
        fields[name] = stacked[0] if snr_db is None else stacked
    run = joined(study.runs or [exact_run(started)])
    run = dataclasses.replace(run, seed=study.seed, seconds=time.perf_counter() - started)
    fields |= vars(run) | ({"stopped": "interrupted"} if study.is_interrupted else {})
    snr_axis = float(snrs[0]) if snr_db is None else snrs[done]
    return Roc(**fields, detector=first.name, snr_db=snr_axis, capped=study.capped)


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
    is_limited: bool
    seed: int
    progress: bool | Report
    runs: list[Run] = dataclasses.field(default_factory=list)
    capped: float = 0.0
    is_interrupted: bool = False

    def at_thresholds(self, cases: list[_Case], levels: np.ndarray) -> dict[int, Columns]:
        with stage(0, 1 / (len(cases) + 1)):
            alarms = self._tails(cases[0].detector, cases[0].present.absent(), levels, _worst)
        rows = {}
        for done, (row, detector, present) in enumerate(cases, 1):
            with stage(done / (len(cases) + 1), (done + 1) / (len(cases) + 1)):
                found = self._tails(detector, present, levels, _worst)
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
        with stage(_PILOT_SHARE if fewest else 0, noise_start):
            detections = [
                self._tails(detector, x.present, grid, lambda *a: share * _worst(*a))
                for x in parts(cases, self.progress)
            ]

        def error(alarms: Tails, count: int) -> float:
            worst = max(
                read_at_rates(grid, alarms, each, rates)["pd_se"].max() for each in detections
            )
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
            realizations=1 if self.is_interrupted else limit,
            precision=self.precision,
            seed=self.seed if scenario.is_occupied else derived_seed(self.seed, 0),
            progress=self.progress,
        )
        self.runs.append(run)
        self.is_interrupted |= run.stopped == "interrupted"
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
