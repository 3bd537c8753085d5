"""Several block detectors at equal false-alarm rates, on shared samples."""

import dataclasses
import functools
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from ...detectors.block.contract import BlockDetector
from ...detectors.support import checks
from ...detectors.support.labels import numbered
from ..figures.panels import overlay
from ..montecarlo.progress import Report, parts, stage
from ..montecarlo.runs import joined, until_interrupted
from ..result import Result
from . import figures
from .calibration import check_rates
from .operating_points import Calibration, Columns
from .pairing import joint_rates
from .roc import Design, Roc, check_snrs, grouped_cases, roc_of
from .scenario import BlockScenario
from .study import Case, Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_DETECTORS = 64


@dataclasses.dataclass(frozen=True)
class RocComparison(Result):
    """Every estimate has the shape (SNRs, rates, detectors)."""

    axes: ClassVar = {"snr_db": "snr_db", "pfa": "pfa", "detector": "detector"}

    snr_db: np.ndarray
    pfa: np.ndarray
    detector: np.ndarray
    rank: np.ndarray
    """1 for the highest Pd."""
    pd: np.ndarray
    pd_se: np.ndarray
    behind: np.ndarray
    """The highest Pd less this detector's."""
    behind_se: np.ndarray
    """It allows for the samples that the two share, and for the errors of their thresholds."""
    rocs: dict[str, Roc] = dataclasses.field(repr=False)
    covariance: np.ndarray = dataclasses.field(repr=False)
    """Of `pd`, between detectors on the last two axes."""

    def difference(self, first: str, second: str) -> tuple[np.ndarray, np.ndarray]:
        """The first detector's Pd less the second's, and the standard error of that."""
        names = list(self.rocs)
        i, j = (names.index(checks.choice("The detector", x, names)) for x in (first, second))
        return self.pd[..., i] - self.pd[..., j], _gap_errors(self.covariance)[..., i, j]

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str | None = None,
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw each detector's curve. `kind` is as for `Roc.plot`."""
        panels = (figures.roc(roc.to_table(), kind, name) for name, roc in self.rocs.items())
        return overlay(panels).plot(ax, label, line, self.rate)

    def _fields(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if name not in ("rocs", "covariance")}


class _Point(NamedTuple):
    """One detector at one SNR."""

    case: Case
    calibration: Calibration
    columns: Columns


def compare_roc(
    detectors: Mapping[str, BlockDetector | Design] | Sequence[BlockDetector | Design],
    scenario: BlockScenario,
    pfa: Any,
    *,
    snr_db: Any = None,
    worst_case: bool = False,
    method: str = "auto",
    estimator: str = "auto",
    realizations: int | float | None = None,
    precision: float | None = None,
    max_se: float | None = None,
    seed: int = 0,
    progress: bool | Report = True,
) -> RocComparison:
    """Rank detectors by Pd at each false-alarm rate. The other arguments are those of `roc`.

    `detectors` is a list, or a dict that names them.
    """
    started, rates = time.perf_counter(), check_rates(pfa)
    snrs = check_snrs(scenario, snr_db, worst_case)
    groups = _named_groups(detectors, scenario, snrs, worst_case)
    settings = method, estimator, realizations, precision, max_se, seed, progress
    studies = {name: Study.of(*settings) for name in groups}

    def evaluate(name: str) -> tuple[Study, dict[int, _Point]]:
        study, points = studies[name], {}

        def add(cases: list[Case]) -> None:
            calibration = Calibration(study, cases[0].detector, cases[0].present.absent(), rates)
            rows = calibration.at_rates(cases)
            points.update({x.row: _Point(x, calibration, rows[x.row]) for x in cases})

        study.interrupted = until_interrupted(groups[name], add, lambda _: study, progress)[1]
        return study, points

    with stage():
        with stage(0, 0.6):
            found, interrupted = until_interrupted(groups, evaluate, lambda x: x[0], progress)
        rows = sorted(found[-1][1])
        table = [[points[row] for _, points in found] for row in rows]
        covariance = np.array([_diagonal([x.columns["pd_se"] for x in row]) ** 2 for row in table])
        correlation = functools.cache(_threshold_correlation)
        try:
            with stage(0.6, 1):
                for number in parts(range(0 if interrupted else len(rows)), progress):
                    covariance[number] = _pair(table[number], correlation)
        except KeyboardInterrupt:
            interrupted = True

    rocs = {}
    for name, (study, points) in zip(groups, found, strict=False):
        columns = {row: point.columns for row, point in points.items()}
        rocs[name] = roc_of(study, groups[name], columns, "pfa", rates, started)
    pd, pd_se = (
        np.array([[point.columns[x] for point in row] for row in table]).swapaxes(1, 2)
        for x in ("pd", "pd_se")
    )
    best = pd.argmax(-1)[..., None, None]
    simulated = [roc for roc in rocs.values() if roc.realizations] or list(rocs.values())
    return RocComparison(
        **vars(joined(simulated, interrupted, started)),
        snr_db=snrs[rows],
        pfa=rates,
        detector=np.array(list(rocs)),
        rank=1 + (pd[..., None, :] > pd[..., None]).sum(-1),
        pd=pd,
        pd_se=pd_se,
        behind=pd.max(-1, keepdims=True) - pd,
        behind_se=np.take_along_axis(_gap_errors(covariance), best, -1)[..., 0],
        rocs=rocs,
        covariance=covariance,
        rate=simulated[0].rate,
    )


def _named_groups(detectors: Any, *where: Any) -> dict[str, list[list[Case]]]:
    is_named = isinstance(detectors, Mapping)
    if not (is_named or isinstance(detectors, list | tuple)) or not (
        2 <= len(detectors) <= _MOST_DETECTORS
    ):
        raise checks.InputError(
            f"detectors must be a list or a dict of 2 to {_MOST_DETECTORS} block detectors, but "
            f"it is {detectors!r:.80}. For one detector, use engine.roc."
        )
    groups = [grouped_cases(x, *where) for x in (detectors.values() if is_named else detectors)]
    names = [str(x) for x in detectors] if is_named else [x[0][0].detector.name for x in groups]
    return dict(zip(numbered(names), groups, strict=True))


def _pair(points: list[_Point], correlate: Callable[..., np.ndarray]) -> np.ndarray:
    """Measure the simulated Pds again on one set of samples, and return the covariance of all."""
    shifts = np.transpose([x.columns["shift"] for x in points])
    with stage(0, 0.5):
        correlation = correlate(*(x.calibration for x in points))
    covariance = shifts[:, :, None] * correlation * shifts[:, None]
    detections = [x.calibration.detections[x.case.row] for x in points]
    simulated = np.flatnonzero([each.realizations for each in detections])
    if len(simulated) < 2:
        own = [x.columns["pd_se"] ** 2 - x.columns["shift"] ** 2 for x in points]
        return covariance + _diagonal(own)
    tests = [(points[n].calibration, points[n].case.present) for n in simulated]
    with stage(0.5, 1):
        pd, shared = joint_rates(tests, max(x.realizations for x in detections), share_iq=True)
    covariance[np.ix_(np.arange(len(pd)), simulated, simulated)] += shared
    for place, n in enumerate(simulated):
        points[n].columns.update(pd=pd[:, place], pd_se=np.sqrt(covariance[:, n, n]))
    return covariance


def _threshold_correlation(*calibrations: Calibration) -> np.ndarray:
    """Thresholds that were counted on the same noise err together, as their alarms there do."""
    counts = np.array([x.alarms.realizations if x.alarms else 0 for x in calibrations])
    correlation = np.tile(np.eye(len(counts)), (len(calibrations[0].rates), 1, 1))
    if len(counted := np.flatnonzero(counts)) < 2:
        return correlation
    tests, counts = [(calibrations[n], calibrations[n].absent) for n in counted], counts[counted]
    _, covariance = joint_rates(tests, counts.min(), share_iq=False)
    sizes = np.sqrt(np.einsum("pdd->pd", covariance))
    # A longer run shares only its start with a shorter one.
    overlap = np.sqrt(np.minimum.outer(counts, counts) / np.maximum.outer(counts, counts))
    found = covariance / sizes[:, :, None] / sizes[:, None] * overlap
    correlation[np.ix_(np.arange(len(found)), counted, counted)] = found
    return correlation


def _diagonal(values: Sequence[np.ndarray]) -> np.ndarray:
    """From each detector's value at each rate, to a matrix for each rate."""
    return np.transpose(values)[:, :, None] * np.eye(len(values))


def _gap_errors(covariance: np.ndarray) -> np.ndarray:
    variances = np.einsum("...dd->...d", covariance)
    return np.sqrt(np.maximum(variances[..., None] + variances[..., None, :] - 2 * covariance, 0))
