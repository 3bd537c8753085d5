"""Pfa, threshold and Pd, from whichever of the three is given.

Each function takes cases that share their detector and their hypothesis of absence, and returns
the columns of each case's row.
"""

import dataclasses
import math

import numpy as np

from ...detectors.block.contract import BlockDetector
from ...detectors.support import checks
from ..montecarlo.progress import parts, stage
from ..montecarlo.streams import derived_seed
from . import calibration
from .calibration import exact_tails, read_at_rates
from .rare_rates import LEAST_RATE, RareThresholds
from .scenario import BlockScenario
from .splitting import SplittingFailed
from .study import Case, Study
from .trials import Tails, simulate

_PILOT_SHARE = 0.05
_MOST_REFINEMENTS = 4

Columns = dict[str, np.ndarray]


def at_thresholds(study: Study, cases: list[Case], levels: np.ndarray) -> dict[int, Columns]:
    detector, absent = cases[0].detector, cases[0].present.absent()
    # Trials that run one by one are too slow to be split unless that is asked for.
    may_split = not study.is_limited and detector.in_lockstep
    precision = study.precision if study.is_relative else study.rate_precision(1e-9)
    with stage(0, 1 / (len(cases) + 1)):
        everywhere = np.arange(len(levels))
        alarms = study.alarms(detector, absent, levels, everywhere, _worst, precision, may_split)
    rows = {}
    for done, (row, detector, present) in enumerate(cases, 1):
        with stage(done / (len(cases) + 1), (done + 1) / (len(cases) + 1)):
            found = study.tails(detector, present, levels, lambda x, _: study.error(*x[:2]))
        theory = exact_tails(detector, present, levels)
        rows[row] = {"pfa": alarms.value, "pfa_se": alarms.error}
        rows[row] |= {"pd": found.value, "pd_se": found.error}
        rows[row]["pd_theory"] = np.nan * levels if theory is None else theory.value
    return rows


def at_detections(study: Study, cases: list[Case], targets: np.ndarray) -> dict[int, Columns]:
    """The threshold comes from the signal, and the study's precision is that of Pfa."""
    rows = {}
    for case in parts(cases, study.progress):
        rows[case.row] = _at_detections(study, case.detector, case.present, targets)
    return rows


def _at_detections(
    study: Study, detector: BlockDetector, present: BlockScenario, targets: np.ndarray
) -> Columns:
    grid, fewest = calibration.exact_grid(detector, present, targets), 0
    with stage(0, _PILOT_SHARE):
        if grid is None:
            study.refuse_if_exact(detector)
            fewest = calibration.needed_realizations(detector, targets, study.realizations, "pd")
            grid = calibration.pilot_grid(detector, present, targets, study.seed, study.progress)
        found = _rough_tails(study, detector, present, grid, fewest)
    # Thresholds far from the targets would send the search for their rates needlessly deep.
    slack = 5 * np.sqrt(targets * (1 - targets) / fewest) if fewest else 0
    ends = (-found.value).searchsorted(
        [-(targets + slack).max(), -(targets - slack).min()], "right"
    )
    near = slice(max(ends[0] - 1, 0), ends[1] + 1)
    grid, found = grid[near], found.at(near)
    watched = (-found.value).searchsorted(-targets, "right").clip(1, len(grid)) - 1
    share = math.sqrt(2) if fewest else 1

    def pfa_error(found: Tails, alarms: Tails) -> float:
        columns = read_at_rates(grid, found, alarms, targets)
        return study.error(columns["pd"], columns["pd_se"])

    with stage(_PILOT_SHARE, 0.8 if fewest else 1):
        alarms = study.alarms(
            detector,
            present.absent(),
            grid,
            watched,
            lambda tails, _: share * study.error(*tails.at(watched)[:2]),
            study.precision and study.precision / share,
            may_split=study.realizations is None,
        )

    def error(found: Tails, count: int) -> float:
        own = share * pfa_error(found, alarms._replace(error=0 * alarms.error))
        return max(own, (study.precision or 0) * math.sqrt(fewest / count))

    if fewest:
        with stage(0.8, 1):
            found = study.simulate(detector, present, grid, error, fewest)
    columns = read_at_rates(grid, found, alarms, targets)
    columns |= {"pfa": columns.pop("pd"), "pfa_se": columns.pop("pd_se")}
    return columns | {"pd_theory": np.nan * targets}


@dataclasses.dataclass(eq=False)
class Calibration:
    """A detector's thresholds for some false-alarm rates, which every SNR of the signal shares."""

    study: Study
    detector: BlockDetector
    absent: BlockScenario
    rates: np.ndarray
    grid: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0))
    alarms: Tails | None = None
    detections: dict[int, Tails] = dataclasses.field(default_factory=dict)
    """By row, for the latest cases."""
    _fewest: int = 0
    _rare: RareThresholds | None = None

    def at_rates(self, cases: list[Case]) -> dict[int, Columns]:
        start = 0.0 if len(self.grid) else self._place_grid()
        is_final = not self._fewest and self._rare is None
        stop = 1 if is_final else 1 - (1 - start) / (len(cases) + 1)
        with stage(start, stop):
            detections = self._detections(cases, is_final)
        with stage(stop, 1):
            if self._rare is not None:
                detections = self._refine_splitting(self._rare, cases, detections)
            elif self._fewest:
                self._count_alarms(detections)
        assert self.alarms is not None
        rows = {}
        for (row, _, present), found in zip(cases, detections, strict=True):
            rows[row], self.detections[row] = self._read(self.alarms, found), found
            theory = exact_tails(self.detector, present, self.grid)
            rows[row]["pd_theory"] = (
                np.nan * self.rates if theory is None else self._read(self.alarms, theory)["pd"]
            )
        return rows

    def randomised_tests(self) -> np.ndarray:
        """Three rows: two thresholds for each rate, and the chance of taking the higher."""
        assert self.alarms is not None
        grid = np.array([-np.inf, *self.grid, np.inf])
        places = np.interp(-self.rates, [-1, *-self.alarms.value, 0], np.arange(len(grid)))
        below = places.astype(int)
        return np.array([grid[below], grid[below + 1], places - below])

    def _read(self, alarms: Tails, found: Tails) -> Columns:
        return read_at_rates(self.grid, alarms, found, self.rates)

    def _pd_error(self, alarms: Tails, detections: list[Tails]) -> float:
        columns = (self._read(alarms, found) for found in detections)
        return max(self.study.error(each["pd"], each["pd_se"]) for each in columns)

    def _place_grid(self) -> float:
        """Choose the method, and return the share of the whole work that this took."""
        study, detector, absent, rates = self.study, self.detector, self.absent, self.rates
        if study.estimator != "splitting":
            if (grid := calibration.exact_grid(detector, absent, rates)) is not None:
                self.grid, self.alarms = grid, exact_tails(detector, absent, grid)
                study.estimators.add("exact")
                return 0
            study.refuse_if_exact(detector)
        if study.splits(rates):
            try:
                self._split()
                return 0.9
            except SplittingFailed:
                is_affordable = calibration.is_countable(rates.min()) and not study.realizations
                if study.estimator == "splitting" or not is_affordable:
                    raise
        self._fewest = calibration.needed_realizations(detector, rates, study.realizations)
        with stage(0, _PILOT_SHARE):
            self.grid = calibration.pilot_grid(detector, absent, rates, study.seed, study.progress)
        study.estimators.add("plain")
        return _PILOT_SHARE

    def _split(self) -> None:
        study, least = self.study, self.rates.min()
        if least < LEAST_RATE:
            raise checks.InputError(
                f"pfa is {least:g}, but {self.detector.name} is not given by an exact law here, "
                f"and splitting goes down to {LEAST_RATE:g}. Choose a larger pfa."
            )
        with stage(0, 0.6):
            rare = RareThresholds(
                self.detector, self.absent, self.rates, study.seed, study.progress
            )
        with stage(0.6, 0.9):
            run = rare.refine(study.rate_precision(least), study.most_blocks)
        self._rare, (self.grid, self.alarms) = rare, rare.tails()
        study.estimators.add("splitting")
        study.record(self.alarms, run)

    def _detections(self, cases: list[Case], is_final: bool) -> list[Tails]:
        # Where the threshold is calibrated, half of the allowed variance is left for that.
        study, share, rough = self.study, 1 if is_final else math.sqrt(2), None
        if study.is_relative:
            rough = self.alarms or _rough_tails(
                study, self.detector, self.absent, self.grid, self._fewest // 10
            )
            rough = rough._replace(error=0 * rough.error)

        def error(found: Tails, _: int) -> float:
            if rough is None:
                return share * study.error(found.value, found.error)
            return share * self._pd_error(rough, [found])

        return [
            study.tails(self.detector, case.present, self.grid, error)
            for case in parts(cases, study.progress)
        ]

    def _count_alarms(self, detections: list[Tails]) -> None:
        study = self.study

        def error(alarms: Tails, count: int) -> float:
            resolution = (study.precision or 0) * math.sqrt(self._fewest / count)
            return max(self._pd_error(alarms, detections), resolution)

        alarms = self.alarms
        if alarms is None or error(alarms, alarms.realizations) > (study.precision or math.inf):
            self.alarms = study.simulate(self.detector, self.absent, self.grid, error, self._fewest)

    def _refine_splitting(
        self, rare: RareThresholds, cases: list[Case], detections: list[Tails]
    ) -> list[Tails]:
        """Pd may be steeper against Pfa than the first precision allowed for."""
        study = self.study
        for _ in range(_MOST_REFINEMENTS):
            assert self.alarms is not None
            rare.check_resolved(self.alarms, detections)
            certain = [found._replace(error=0 * found.error) for found in detections]
            if study.precision is None or study.interrupted:
                break
            if self._pd_error(self.alarms, detections) <= study.precision:
                break
            excess = self._pd_error(self.alarms, certain) * math.sqrt(2) / study.precision
            if excess <= 1:
                break
            reached = np.interp(self.rates, self.alarms.value[::-1], self.alarms.error[::-1])
            run = rare.refine(0.9 * (reached / self.rates).min() / excess, study.most_blocks)
            self.grid, self.alarms = rare.tails()
            study.record(self.alarms, run)
            detections = self._detections(cases, is_final=False)
            if run.stopped != "precision":
                break
        return detections


def _rough_tails(
    study: Study, detector: BlockDetector, scenario: BlockScenario, grid: np.ndarray, count: int
) -> Tails:
    """Where on the grid the wanted rates lie."""
    if (tails := exact_tails(detector, scenario, grid)) is None:
        options = {"seed": derived_seed(study.seed, 1), "progress": False}
        tails, run = simulate(detector, scenario, grid, realizations=count, **options)
        run.finished()
    return tails


def _worst(tails: Tails, _: int) -> float:
    return tails.error.max()
