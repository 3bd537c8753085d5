"""What it costs not to know the SNR or p."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ...detectors.change.adaptive import ESTIMATES, Adaptive
from ...detectors.change.m_shiryaev import candidate_snrs
from ...detectors.contract import Detector
from ...detectors.support import checks
from ...engine.display.listing import Layout
from ...engine.models.scenarios import Appearance
from ...engine.montecarlo.runs import joined, until_interrupted
from ...engine.result import Result
from ...engine.sequential.curve import DelayCurve, delay_curve
from . import figures
from .grid import best_threshold, for_penalty
from .spacing import LOWEST_LINEAR

if TYPE_CHECKING:
    from matplotlib.axes import Axes


TABLE_SNRS_DB = (-10, -5, 0, 5, 10)
RULES = ("known", "fixed", *ESTIMATES)

Design = Detector | Callable[[Appearance], Detector]
"""A detector, or a function that designs one for the scenario that it is told."""


@dataclasses.dataclass(frozen=True)
class _Points(Result):
    """Points of several curves. After Ctrl-C, those that were not reached are NaN."""

    in_samples: ClassVar = ("dd", "dfa")

    threshold: np.ndarray
    gp: np.ndarray
    gp_se: np.ndarray
    dd: np.ndarray
    dd_se: np.ndarray
    dfa: np.ndarray
    dfa_se: np.ndarray

    def _layout(self) -> Layout:
        return Layout((*self.axes, "threshold", "gp", "dd", "dfa"), run=self)


@dataclasses.dataclass(frozen=True)
class ThresholdTable(_Points):
    """The best threshold when the SNR is known."""

    axes: ClassVar = {"snr_db": "snr_db"}
    snr_db: np.ndarray

    def adaptive(self, detector: Detector, estimate: str = ESTIMATES[0]) -> Adaptive:
        """`detector` with this table's threshold for its estimate of the SNR. Alarm at 1."""
        if (self.threshold < 0).any():
            raise checks.InputError(
                f"An adaptive rule divides by the threshold, but the table has "
                f"{self.threshold.min():g}. Shift the statistic so that it is positive."
            )
        thresholds = np.where(self.threshold == 0, LOWEST_LINEAR, self.threshold)
        return Adaptive(detector, self.snr_db, thresholds, estimate)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str = "threshold",
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw the best threshold against the SNR, or with `kind` "gp", "dd" or "dfa"."""
        return figures.points(self.to_table(), "snr_db", kind).plot(ax, label, line, self.rate)


@dataclasses.dataclass(frozen=True)
class UnknownSnr(_Points):
    """Each rule for the threshold at each true SNR. An adaptive rule's threshold reads 1."""

    axes: ClassVar = {"rule": "rules", "snr_db": "snr_db"}
    rules: np.ndarray
    snr_db: np.ndarray

    def plot(
        self, ax: "Axes | None" = None, *, kind: str = "gp", label: str | None = None, **line: Any
    ) -> "Axes":
        """Draw each rule's GP against the true SNR, or with `kind` "dd", "dfa" or "threshold"."""
        return figures.points(self.to_table(), "snr_db", kind).plot(ax, label, line, self.rate)


@dataclasses.dataclass(frozen=True)
class MisjudgedP(_Points):
    """The penalty under the true p, with the detector and threshold that suit an assumed one."""

    axes: ClassVar = {"assumed_p": "assumed_p"}
    assumed_p: np.ndarray

    def plot(
        self, ax: "Axes | None" = None, *, kind: str = "gp", label: str | None = None, **line: Any
    ) -> "Axes":
        """Draw the penalty against the assumed p, or with `kind` "dd", "dfa" or "threshold"."""
        return figures.points(self.to_table(), "assumed_p", kind).plot(ax, label, line, self.rate)


def threshold_table(
    design: Design, scenario: Appearance, snr_db: Any = TABLE_SNRS_DB, **options: Any
) -> ThresholdTable:
    """The best threshold at each SNR, with the scenario's p and horizon and no fading.

    The keywords are those of `engine.delay_curve`.
    """
    snr_db = candidate_snrs(snr_db)
    points = (_best(design, _at(scenario, snr), options) for snr in snr_db)
    return ThresholdTable(snr_db=snr_db, **_gather(points, snr_db.shape, options))


def unknown_snr(
    detector: Detector, scenario: Appearance, table: ThresholdTable, snr_db: Any, **options: Any
) -> UnknownSnr:
    """Compare rules for the threshold at each true SNR in `snr_db`.

    "known" is the best threshold at the true SNR. "fixed" is the best one under Rayleigh fading
    whose mean is the scenario's SNR. The other four are `table.adaptive` with each estimate.
    """
    snr_db = candidate_snrs(snr_db)
    truths = [_at(scenario, snr) for snr in snr_db]

    def points() -> Iterator[_Point]:
        yield from (_best(detector, truth, options) for truth in truths)
        fixed = _chosen(detector, scenario.replace(fading="rayleigh"), options)
        adaptive = [(each, 1.0) for each in table.adaptive(detector).with_each_estimate().values()]
        for rule, threshold in [(detector, fixed), *adaptive]:
            yield from ((delay_curve(rule, truth, threshold, **options), 0) for truth in truths)

    shape = len(RULES), len(snr_db)
    return UnknownSnr(rules=np.array(RULES), snr_db=snr_db, **_gather(points(), shape, options))


def misjudged_p(design: Design, scenario: Appearance, assumed_p: Any, **options: Any) -> MisjudgedP:
    """Choose the threshold, and design the detector, for each assumed p; then meet the true one."""
    assumed_p = checks.number_list("assumed_p", assumed_p, checks.SMALLEST_P, 0.999, most=256)

    def point(assumed: Appearance) -> _Point:
        detector = _designed(design, assumed)
        return delay_curve(detector, scenario, _chosen(detector, assumed, options), **options), 0

    points = (point(scenario.replace(p=p)) for p in assumed_p)
    return MisjudgedP(assumed_p=assumed_p, **_gather(points, assumed_p.shape, options))


_Point = tuple[DelayCurve, int]


def _at(scenario: Appearance, snr_db: float) -> Appearance:
    checks.instance("The scenario", scenario, Appearance, "engine.Appearance(snr_db=0)")
    return scenario.replace(snr_db=snr_db, fading="none", doppler=0, shadowing_db=0)


def _designed(design: Design, scenario: Appearance) -> Detector:
    return design if isinstance(design, Detector) else design(scenario)


def _best(design: Design, scenario: Appearance, options: dict[str, Any]) -> _Point:
    optimum = best_threshold(
        _designed(design, scenario), scenario, **options | for_penalty(scenario)
    )
    return optimum.curve, optimum.index


def _chosen(detector: Detector, scenario: Appearance, options: dict[str, Any]) -> float:
    optimum = best_threshold(detector, scenario, **options | for_penalty(scenario))
    optimum.curve.finished()
    return optimum.threshold


def _gather(
    points: Iterator[_Point], shape: tuple[int, ...], options: dict[str, Any]
) -> dict[str, Any]:
    """The fields of `_Points`. `realizations` is that of the point that had the fewest."""
    names = ("threshold", "gp", "gp_se", "dd", "dd_se", "dfa", "dfa_se")
    values = np.full((len(names), math.prod(shape)), np.nan)
    found, interrupted = until_interrupted(
        range(math.prod(shape)),
        lambda _: next(points),
        lambda point: point[0],
        options.get("progress", True),
    )
    for position, (curve, index) in enumerate(found):
        values[:, position] = [curve.to_table()[name][index] for name in names]
    run = vars(joined([curve for curve, _ in found], interrupted))
    columns = dict(zip(names, values.reshape(-1, *shape), strict=True))
    return columns | run | {"seed": options.get("seed", 0), "rate": found[0][0].rate}
