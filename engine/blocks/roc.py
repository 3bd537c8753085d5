"""Detection against false alarms, for block detectors."""

import dataclasses
import time
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...detectors.block.contract import BlockDetector
from ...detectors.support import checks
from ..display.listing import Layout
from ..models.source import source_of
from ..montecarlo.checkpoints import run_key
from ..montecarlo.progress import Report
from ..montecarlo.runs import joined, until_interrupted
from ..montecarlo.simulation import as_float32
from ..result import Result
from ..sequential.curve import check_thresholds
from ..sequential.exact import exact_run
from . import figures
from .calibration import MOST_RATES, check_rates
from .operating_points import Calibration, Columns, at_detections, at_thresholds
from .scenario import Band, BlockScenario
from .study import DEFAULT_RATE_PRECISION, Case, Study
from .trials import check_pair

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_SNRS = 1024

Design = Callable[[Any], BlockDetector]


@dataclasses.dataclass(frozen=True)
class Roc(Result):
    """Every estimate has a row for each SNR, and a column for each given value."""

    detector: str
    given: str
    """Which of "pfa", "pd" and "threshold" was set. Its error is 0, and it labels the columns."""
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
    estimator: str
    """What gave the false-alarm rates: "exact", "plain" or "splitting"."""

    @property
    def axes(self) -> dict[str, str]:  # pyright: ignore[reportIncompatibleVariableOverride]
        return {"snr_db": "snr_db", self.given: self.given}

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str | None = None,
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw Pd against Pfa, or against the SNR if there are several SNRs and few rates.

        `kind` is "roc", "complementary_roc", "pd_against_snr", "pe_against_snr" or
        "pfa_against_snr". At most four SNRs or rates get a line, which is theory if there is one.
        """
        return figures.roc(self.to_table(), kind, self.detector).plot(ax, label, line, self.rate)

    def _fields(self) -> dict[str, Any]:
        fields = vars(self) | {self.given: getattr(self, self.given)[0]}
        return {name: x for name, x in fields.items() if name != f"{self.given}_se"}

    def _layout(self) -> Layout:
        columns = ("snr_db", self.given, "pfa", "pd", "threshold")
        limited = f"The detector hit a limit in up to {self.capped:.2%} of the realizations."
        return Layout(columns, self.detector, self, notes=[limited] if self.capped else [])


def roc(
    detector: BlockDetector | Design,
    scenario: BlockScenario,
    pfa: Any = None,
    *,
    pd: Any = None,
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
    """Find Pd at each false-alarm rate, Pfa at each `pd`, or both rates at each threshold.

    Args:
        detector: A block detector, or a function that designs one for a scenario at each SNR.
        pfa: Rates at which to set the threshold: by the exact law if there is one, or else by
            simulation, which below 1e-4 is multilevel splitting. With none of `pfa`, `pd` and
            `thresholds`, a Bayesian rule takes its own threshold.
        pd: Detection probabilities at which to set the threshold.
        snr_db: SNRs to use in place of the scenario's.
        worst_case: Whether Pfa and Pd are each taken at the worse end of the scenario's
            `noise_uncertainty_db`, in place of their means over it. That shows the SNR wall.
        method: "exact" or "simulation". "auto" is exact if theory allows and no limit is given.
        estimator: "exact", "plain" or "splitting", in place of the choice that "auto" makes.
        realizations: The most under each hypothesis.
        precision: Stop once every `pd_se / pd` is at most this. With `pd` given it bounds
            `pfa_se / pfa`, by default at 0.1.
        max_se: Or once every `pd_se` is. With no limit given, it is 0.005.
    """
    started = time.perf_counter()
    snrs = check_snrs(scenario, snr_db, worst_case)
    targets = {"pfa": pfa, "pd": pd, "thresholds": thresholds}
    if len(names := [name for name, x in targets.items() if x is not None]) > 1:
        both = " and ".join(names[:2])
        solving = ", or solve for the SNR or the samples" if both == "pfa and pd" else ""
        raise checks.InputError(f"{both} are both set, but one fixes the other. Drop one{solving}.")
    study = Study.of(method, estimator, realizations, precision, max_se, seed, progress)
    groups = grouped_cases(detector, scenario, snrs, worst_case)
    first = groups[0][0].detector
    if pfa is not None:
        given, points, evaluate = "pfa", check_rates(pfa), _at_rates
    elif pd is not None:
        if max_se is not None:
            raise checks.InputError(
                "max_se bounds the error of Pd, but pd is given. Set precision, which bounds the "
                "relative error of Pfa."
            )
        if not study.is_limited:
            study.precision, study.is_relative = DEFAULT_RATE_PRECISION, True
        given, points, evaluate = "pd", check_detections(pd), at_detections
    elif thresholds is None and (thresholds := first.own_threshold) is None:
        raise checks.InputError(
            f"{first.name} has no threshold of its own. Set pfa or thresholds, or else pd."
        )
    else:
        given, points, evaluate = "threshold", check_thresholds(thresholds, "log"), at_thresholds
    found, interrupted = until_interrupted(
        groups, lambda cases: evaluate(study, cases, points), lambda _: study, progress
    )
    study.interrupted = interrupted
    rows = {row: columns for group in found for row, columns in group.items()}
    return roc_of(study, groups, rows, given, points, started)


def check_detections(pd: Any) -> np.ndarray:
    return checks.number_list("pd", pd, 1e-6, 1 - 1e-6, MOST_RATES)


def check_snrs(scenario: BlockScenario, snr_db: Any, worst_case: bool) -> np.ndarray:
    checks.instance("The scenario", scenario, BlockScenario, "engine.Band(snr_db=-10)")
    checks.instance("worst_case", worst_case, bool, "True")
    if worst_case and not (isinstance(scenario, Band) and scenario.noise_uncertainty_db):
        raise checks.InputError(
            "worst_case is over the noise's uncertainty, but this scenario has none. Set "
            "noise_uncertainty_db of a Band."
        )
    snrs = scenario.snr_db if snr_db is None else snr_db
    return checks.number_list("snr_db", snrs, *checks.SNR_LIMITS_DB, _MOST_SNRS)


def case_at(row: int, detector: BlockDetector | Design, present: Any, worst_case: bool) -> Case:
    designed = detector(present) if callable(detector) else detector
    check_pair(designed, present)
    return Case(row, designed, present.replace(at_worst=True) if worst_case else present)


def noise_key(case: Case) -> str:
    """It is equal for cases that can share their runs on noise."""
    return run_key(as_float32((case.detector, case.present.absent())))


def grouped_cases(
    detector: BlockDetector | Design, scenario: BlockScenario, snrs: np.ndarray, worst_case: bool
) -> list[list[Case]]:
    groups: dict[str, list[Case]] = defaultdict(list)
    for row, snr in enumerate(snrs):
        case = case_at(row, detector, scenario.replace(snr_db=snr), worst_case)
        groups[noise_key(case)].append(case)
    return list(groups.values())


def _at_rates(study: Study, cases: list[Case], rates: np.ndarray) -> dict[int, Columns]:
    return Calibration(study, cases[0].detector, cases[0].present.absent(), rates).at_rates(cases)


def roc_of(
    study: Study,
    groups: list[list[Case]],
    rows: dict[int, Columns],
    given: str,
    points: np.ndarray,
    started: float,
) -> Roc:
    """Gather the rows that were found, of which Ctrl-C may have left only some."""
    cases = sorted((x for group in groups for x in group if x.row in rows), key=lambda x: x.row)
    found = [rows[case.row] | {given: points, f"{given}_se": 0 * points} for case in cases]
    fields: dict[str, Any] = {x: np.array([row[x] for row in found]) for x in found[0]}
    fields.pop("shift", None)
    prior = np.array([[case.present.prior] for case in cases])
    fields |= vars(joined(study.runs or [exact_run(started)], study.interrupted, started))
    fields["seed"] = study.seed
    return Roc(
        **fields,
        detector=cases[0].detector.name,
        given=given,
        snr_db=np.array([case.present.snr_db for case in cases]),
        pe=(1 - prior) * fields["pfa"] + prior * (1 - fields["pd"]),
        pe_se=np.hypot((1 - prior) * fields["pfa_se"], prior * fields["pd_se"]),
        capped=study.capped,
        estimator=next(x for x in ("splitting", "plain", "exact") if x in study.estimators),
        rate=source_of(cases[0].present).rate,
    )
