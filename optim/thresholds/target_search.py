"""Finding the threshold at which a measure of false alarms meets its target."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy

from ...detectors.support.checks import InputError
from ...engine.display.listing import Layout
from ...engine.display.names import heading
from ...engine.display.tabular import Tabular, fields_as_row
from ...engine.montecarlo.runs import Run
from ...engine.sequential.curve import LARGEST_THRESHOLD, THRESHOLD_GROUP
from . import figures, spacing
from .exact_search import ChainAxis
from .spacing import SMALLEST_THRESHOLD
from .survey import MOST_PILOTS

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_WORST_RESOLVED = 0.2
_MARGIN = 0.2
"""How far to each side of the target a bracket reaches, in nats."""
_LARGEST_STEP = 0.1
_LARGEST_CROSSING = 0.01
"""Splitting the step across the target down to this shows whether it is a jump."""
_SEEN = 0.6
"""The relative error of a pilot that has seen three events."""
_MOST_SHIFTS = 8


@dataclasses.dataclass(frozen=True)
class TargetThreshold(Run, Tabular):
    """A threshold at which `measure` equals `target`."""

    measure: str
    target: float
    estimator: str
    threshold: float
    threshold_se: float
    target_se: float
    """The error of the measure at this threshold, from which the threshold's own follows."""

    def to_table(self) -> dict[str, np.ndarray]:
        return fields_as_row(self, "measure", "target", "target_se", "threshold", "threshold_se")

    def plot(self, ax: "Axes | None" = None, *, label: str | None = None, **line: Any) -> "Axes":
        """Draw the target against the threshold, as one point with both errors."""
        return figures.target(self.to_table()).plot(ax, label, line)

    def _layout(self) -> Layout:
        return Layout(("threshold", "target"), run=self, headings={"target": heading(self.measure)})


class LogRatioToTarget(NamedTuple):
    """The log of a measure over its target at ascending thresholds, signed so that it rises."""

    thresholds: np.ndarray
    excess: np.ndarray
    error: np.ndarray
    run: Run
    estimator: str


Measure = Callable[[np.ndarray], LogRatioToTarget]


class Goal(NamedTuple):
    name: str
    target: float
    scale: str

    @property
    def sign(self) -> int:
        return 1 if self.name == "mtfa" else -1

    def solve(self, measure: Measure, axis: ChainAxis) -> TargetThreshold:
        """With an exact measure."""

        @functools.cache
        def excess(height: float) -> float:
            return measure(axis.threshold(np.array([height]))).excess[0]

        if (at_lowest := excess(SMALLEST_THRESHOLD)) > 0:
            raise self.too_loose(at_lowest)
        low, top = SMALLEST_THRESHOLD, 1.0
        while (shortfall := -excess(top)) > 0:
            low, top = top, self._raised(top, shortfall)
        root: Any = scipy.optimize.brentq(
            lambda x: excess(math.exp(x)), math.log(low), math.log(top), xtol=1e-4
        )
        return self._read(measure(axis.threshold(math.exp(root) * np.array([0.999, 1.001]))))

    def bracket(self, pilot: Measure) -> np.ndarray:
        """Thresholds close around the target, from small runs that may try any threshold."""
        grid = spacing.first_grid(self.scale)
        thresholds, excess, error, *_ = pilot(grid[(grid > 0) | (self.scale == "log")])
        if excess[0] > 0:
            raise self.too_loose(excess[0])
        for _ in range(MOST_PILOTS):
            first, last = _ends(excess, error)
            # A few events make steps of their own, which no finer grid removes.
            steps = np.diff(excess) - 3 * np.minimum(error[:-1], 1) ** 2
            crosses = (excess[:-1] <= 0) & (excess[1:] > 0)
            is_coarse = steps > np.where(crosses, _LARGEST_CROSSING, _LARGEST_STEP)
            is_coarse &= (error[:-1] < _SEEN) & (spacing.gaps(thresholds) > 1)
            coarse = first + np.flatnonzero(is_coarse[first:last])
            if excess.max() <= _MARGIN and thresholds[-1] < LARGEST_THRESHOLD:
                more = pilot(spacing.above(thresholds[-1], self.scale))
            elif coarse.size:
                more = pilot(spacing.split(thresholds, coarse))
            else:
                break
            thresholds, order = np.unique(np.append(thresholds, more.thresholds), True)
            excess = np.append(excess, more.excess)[order]
            error = np.append(error, more.error)[order]
        if excess.max() <= 0:
            raise self.unreached()
        first, last = _ends(excess, error)
        if spacing.gaps(thresholds)[last - 1] <= 1 and error[last - 1] < _WORST_RESOLVED:
            if excess[last - 1] <= 0:
                raise self.jumps(thresholds[last - 1], excess[last - 1 : last + 1])
            # Runs beyond a jump may never end.
            last -= 1
        changes = np.abs(np.diff(excess[first : last + 1])).clip(max=1)
        return spacing.between(thresholds[first : last + 1], changes)

    def simulate(self, measure: Measure, thresholds: np.ndarray) -> TargetThreshold:
        """A pilot sees too few rare alarms to be sure of the bracket, so it may yet move."""
        there, back = (np.log, np.exp) if self.scale == "linear" else (np.asarray, np.asarray)
        for _ in range(_MOST_SHIFTS):
            close = measure(thresholds)
            if close.excess[0] <= 0 <= close.excess[-1]:
                return self._read(close)
            close.run.finished()
            low, high = there(thresholds[[0, -1]])
            reach = 1.5 * (high - low)
            ends = (low - reach, low) if close.excess[0] > 0 else (high, high + reach)
            lowest = spacing.LOWEST_LINEAR if self.scale == "linear" else -LARGEST_THRESHOLD
            thresholds = back(np.linspace(*ends, THRESHOLD_GROUP)).clip(lowest, LARGEST_THRESHOLD)
        raise self._unresolved(close.run.realizations)  # pyright: ignore[reportPossiblyUnboundVariable]

    def _raised(self, top: float, shortfall: float) -> float:
        """A higher threshold. Alarms get about e times rarer per nat, so this seldom overshoots."""
        if top == LARGEST_THRESHOLD:
            raise self.unreached()
        nats = min(max(0.6 * shortfall, 0.5), 6)
        raised = (
            top * math.exp(nats) if self.scale == "linear" else top + max(min(nats, top), top / 20)
        )
        return min(raised, LARGEST_THRESHOLD)

    def _read(self, near: LogRatioToTarget) -> TargetThreshold:
        """Interpolate to the target, and carry the measure's error over by the slope there."""
        run, excess = near.run, near.excess
        above = max(int(np.argmax(excess >= 0)), 1)
        pair = slice(above - 1, above + 1)
        error = float(near.error[pair].max())
        if error > _WORST_RESOLVED:
            raise self._unresolved(run.realizations)
        rises = np.diff(excess)
        neighbours = np.delete(rises, above - 1)[max(above - 2, 0) : above]
        is_adjacent = spacing.gaps(near.thresholds[pair])[0] <= 1
        smooth_rise = 0 if is_adjacent else 8 * neighbours.max(initial=0)
        if run.realizations and rises[above - 1] > 6 * error + smooth_rise:
            raise self.jumps(near.thresholds[above - 1], excess[pair])
        rising = np.maximum.accumulate(excess)
        reach = max(min(5 * error + 0.02, -rising[0], rising[-1]), 1e-12)
        low, threshold, high = np.interp([-reach, 0, reach], rising, near.thresholds)
        return TargetThreshold(
            **vars(run),
            measure=self.name,
            target=self.target,
            estimator=near.estimator,
            threshold=float(threshold),
            threshold_se=float(error * (high - low) / (2 * reach)),
            target_se=error * self.target,
        )

    def _value(self, excess: float) -> float:
        return self.target * math.exp(self.sign * excess)

    def jumps(self, threshold: float, excess: np.ndarray) -> InputError:
        low, high = map(self._value, excess)
        return InputError(
            f"No threshold gives {self.name} = {self.target:g}: it jumps from {low:.4g} to "
            f"{high:.4g} just above the threshold {threshold:.6g}. Choose a target outside that "
            "range."
        )

    def too_loose(self, excess: float) -> InputError:
        remedy = f"Choose a target {'above' if self.sign > 0 else 'below'} that"
        if self.scale == "linear":
            remedy += ', or set scale = "log" if the statistic can be negative'
        return InputError(
            f"No threshold gives {self.name} = {self.target:g}: even the lowest gives "
            f"{self._value(excess):.4g}. {remedy}."
        )

    def unreached(self) -> InputError:
        return InputError(
            f"No threshold up to {LARGEST_THRESHOLD:g} brings {self.name} to {self.target:g}."
        )

    def _unresolved(self, realizations: int) -> InputError:
        return InputError(
            f"{self.name} = {self.target:g} is too rare to resolve within {_WORST_RESOLVED:.0%} "
            f"with {realizations:,} realizations. Raise realizations, or choose a looser target."
        )


def _ends(excess: np.ndarray, error: np.ndarray) -> tuple[int, int]:
    """The nearest thresholds that are clearly under and over the target, or as near as any is."""
    last = int(np.append(excess[:-1] > _MARGIN, True).argmax())
    is_under = (excess <= -_MARGIN) & (error < _SEEN / 2)
    acts_like_lowest = np.abs(excess - excess[0]) < 1e-4
    return int(np.flatnonzero((is_under | acts_like_lowest)[:last]).max(initial=0)), last
