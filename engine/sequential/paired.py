"""Several detectors on the same samples, so that the errors of their differences are paired."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from ...detectors.contract import Detector
from ...detectors.support import checks
from ..display.listing import Layout
from ..display.names import measure_headings
from ..measures import Cost, measure_of
from ..models.scenarios import Scenario
from ..models.source import source_of
from ..montecarlo import driver
from ..montecarlo.moments import Estimate
from ..montecarlo.simulation import Together
from ..result import Result
from . import figures
from .curve import (
    check_thresholds,
    cost_weights,
    curve_columns,
    padded,
    unseen_allowance,
    worst_error,
)
from .first_passage import FirstPassage

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_SHOWN = ("gp", "dd", "dfa", "pfa", "conditional_delay")
_SLOPE_ERRORS = 4


@dataclasses.dataclass(frozen=True)
class Comparison(Result):
    """One value per detector, from the best down. Most columns are those of a `DelayCurve`."""

    axes: ClassVar = {"detector": "detectors"}
    in_samples: ClassVar = ("dd", "dfa", "conditional_delay")

    detectors: np.ndarray
    ranked_by: str
    threshold: np.ndarray
    excess: np.ndarray
    """How far the column `ranked_by` lies above that of the best detector."""
    excess_se: np.ndarray
    gp: np.ndarray
    gp_se: np.ndarray
    dd: np.ndarray
    dd_se: np.ndarray
    dfa: np.ndarray
    dfa_se: np.ndarray
    pfa: np.ndarray
    pfa_se: np.ndarray
    conditional_delay: np.ndarray
    conditional_delay_se: np.ndarray
    pair_errors: tuple[tuple[float, ...], ...] = dataclasses.field(repr=False)
    measure: str | None = dataclasses.field(default=None, kw_only=True)

    def difference(self, first: str, second: str) -> tuple[float, float]:
        """The column `ranked_by` of one detector less that of another, and the paired error."""
        labels, values = self.detectors.tolist(), getattr(self, self.ranked_by)
        i, j = (labels.index(checks.choice("The detector", x, labels)) for x in (first, second))
        return float(values[i] - values[j]), self.pair_errors[i][j]

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str | None = None,
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw the column `ranked_by` for each detector.

        `kind` is another estimate. That of "excess" has the paired errors.
        """
        panel = figures.ranking(
            self.to_table(), kind or self.ranked_by, self.ranked_by, self.measure
        )
        return panel.plot(ax, label, line, self.rate)

    def _layout(self) -> Layout:
        columns = ("detector", "threshold", self.ranked_by, "excess")
        return Layout(columns, run=self, headings=measure_headings(self.measure))


class Entry(NamedTuple):
    detector: Detector
    threshold: float
    threshold_se: float = 0
    """Of a threshold that was to meet a target. Its effect on the ranked column counts as error."""


def paired_comparison(
    entries: Mapping[str, Entry],
    scenario: Scenario,
    ranked_by: str,
    penalties: Cost,
    estimator: str,
    **options: Any,
) -> Comparison:
    """`options` are those of `driver.run`. A precision applies to each detector's ranked column."""
    measure, members = measure_of(penalties), []
    for detector, threshold, error in entries.values():
        # Thresholds on both sides give the slope. Padding shares the kernel of a delay curve.
        reach = _SLOPE_ERRORS * error * np.array([0, -1, 1])
        levels = padded(check_thresholds(threshold, detector.scale) + reach)
        members.append(FirstPassage(detector, scenario, estimator, levels, measure))
    allowances = [unseen_allowance(member) for member in members]

    def own(estimate: Estimate, number: int) -> Estimate:
        names = {f"{number}.{name}": name for name in members[number].fields}
        return estimate.of_fields(names).at(slice(3))

    def curves(estimate: Estimate, count: int) -> list[dict[str, Any]]:
        covering = (allow(own(estimate, n), count) for n, allow in enumerate(allowances))
        return [curve_columns(each, penalties) for each in covering]

    def relative_error(estimate: Estimate, count: int) -> float:
        return max(worst_error(curve, ranked_by) for curve in curves(estimate, count))

    together = Together(tuple(members))
    estimate, run = driver.run(together, relative_error, label="comparison", **options)
    found = curves(estimate, run.realizations)
    columns = {name: np.array([x[name] for x in found]) for x in _SHOWN for name in (x, f"{x}_se")}

    # Each ranked value as a weighted sum of all the fields, whose covariance pairs the errors.
    slopes = np.zeros((len(members), len(estimate.fields)))
    for number, value in enumerate(columns[ranked_by][:, 0]):
        weights = cost_weights(penalties)
        if ranked_by == "conditional_delay":
            reached = estimate[f"{number}.reached"][0]
            weights = {"dd": 1 / reached, "reached": -value / reached}
        for name, weight in weights.items():
            slopes[number, estimate.fields.index(f"{number}.{name}")] = weight
    covariance = slopes @ estimate.covariance[0] @ slopes.T
    for name in _SHOWN:
        shift = (columns[name][:, 2] - columns[name][:, 1]) / (2 * _SLOPE_ERRORS)
        columns[f"{name}_se"] = np.hypot(columns[f"{name}_se"], shift[:, None])
    columns = {name: values[:, 0] for name, values in columns.items()}
    # What was added to a detector's own error is shared with no other.
    np.fill_diagonal(covariance, columns[f"{ranked_by}_se"] ** 2)
    variances = covariance.diagonal()
    errors = np.sqrt(np.maximum(variances[:, None] + variances - 2 * covariance, 0))

    order = np.argsort(columns[ranked_by], kind="stable")
    errors = errors[np.ix_(order, order)]
    ranked: dict[str, Any] = {name: values[order] for name, values in columns.items()}
    return Comparison(
        **vars(run) | ranked,
        detectors=np.array(list(entries))[order],
        ranked_by=ranked_by,
        threshold=np.array([entry.threshold for entry in entries.values()], float)[order],
        excess=columns[ranked_by][order] - columns[ranked_by][order[0]],
        excess_se=errors[0],
        pair_errors=tuple(map(tuple, errors.tolist())),
        measure=measure and measure.name,
        rate=source_of(scenario).rate,
    )
