"""Pilot runs that find where a statistic's thresholds matter, and resolve the least penalty.

DD never falls as the threshold rises and DFA never rises. The DD at an interval's lower end and the
DFA at its upper end therefore bound the penalty inside it, in any unit. Only intervals that may
hold the least penalty are split.
"""

import dataclasses
from typing import Any

import numpy as np

from ...detectors.contract import Detector, check_detector
from ...detectors.support.checks import InputError
from ...engine.measures import measure_of
from ...engine.models.scenarios import Scenario
from ...engine.montecarlo.streams import derived_seed
from ...engine.penalties import DEFAULT_PENALTIES, Penalties
from ...engine.sequential.curve import LARGEST_THRESHOLD, THRESHOLD_GROUP, DelayCurve, delay_curve
from . import spacing
from .optimum import Limit
from .spacing import LOWEST_LINEAR, OCTAVE, SMALLEST_THRESHOLD

PILOT_REALIZATIONS = 2000
MOST_PILOTS = 24
_PILOT = 1
# The most that may change within an interval near the least penalty, as a share of that penalty.
# Splitting leaves wide intervals beside narrow ones, whose change may all lie at one end.
_FIRST_CHANGE, _SPLIT_CHANGE, _WIDE_CHANGE = 0.5, 0.1, 0.005
_WIDE = 5 * OCTAVE
_SAME = 1e-4
# The error of alarms that were never seen can dwarf a penalty, and would tie it with any other.
_WIDEST_TIE = 0.05
_MEASURE_CHANGE = 0.25


@dataclasses.dataclass(frozen=True)
class Survey:
    """A rough curve at ascending thresholds, from the lowest to one that is clearly too high."""

    curve: DelayCurve
    penalties: Penalties

    @property
    def changes(self) -> np.ndarray:
        """How much the outcome changes within each interval, in bits."""
        return self.penalties.total(np.abs(np.diff(self.curve.dd)), np.abs(np.diff(self.curve.dfa)))

    def distances(self, index: int) -> np.ndarray:
        """How much each threshold's outcome differs from this one's, in bits."""
        dd, dfa = self.curve.dd, self.curve.dfa
        return self.penalties.total(np.abs(dd - dd[index]), np.abs(dfa - dfa[index]))

    @property
    def _negligible(self) -> float:
        return _SAME * self.curve.gp[0]

    @property
    def floor(self) -> int:
        """The last threshold that acts like the lowest. It marks the statistic's least value."""
        has_moved = self.distances(0) > self._negligible
        return int(np.append(has_moved, True).argmax()) - 1

    @property
    def lowest(self) -> int:
        """The threshold just above the floor if the outcome jumps there, or else the floor."""
        pair = self.curve.thresholds[self.floor : self.floor + 2]
        return self.floor + int((spacing.gaps(pair) <= 1).sum())

    @property
    def near_least(self) -> np.ndarray:
        return np.flatnonzero(self.curve.gp <= self._ceiling)

    @property
    def _ceiling(self) -> float:
        """The least penalty is under this."""
        return (self.curve.gp + 2 * self.curve.gp_se).min()

    def is_top_too_low(self) -> bool:
        curve = self.curve
        at_end = curve.censored[-1] == 1 or curve.thresholds[-1] == LARGEST_THRESHOLD
        return not at_end and self._may_be_least_above()

    def _may_be_least_above(self) -> bool:
        return self.penalties.total(self.curve.dd[-1], 0.0) <= self._ceiling

    def _coarse(self, largest_changes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which intervals may hide a lower penalty, and how low."""
        curve = self.curve
        bounds, least = self.penalties.total(curve.dd[:-1], curve.dfa[1:]), curve.gp.min()
        return (bounds < least * (1 - _SAME)) & (self.changes > least * largest_changes), bounds

    def unresolved(self, largest_change: float) -> np.ndarray:
        """The intervals to split, the most promising first."""
        curve, gaps = self.curve, spacing.gaps(self.curve.thresholds)
        is_coarse, bounds = self._coarse(np.where(gaps > _WIDE, _WIDE_CHANGE, largest_change))
        if self.floor < len(gaps):
            # The floor must be known well, beside the distance at which half of DFA is gone.
            low, high = curve.thresholds[self.floor : self.floor + 2]
            halved = curve.thresholds[np.append(curve.dfa[:-1] <= curve.dfa[0] / 2, True).argmax()]
            is_coarse[self.floor] |= high - low > halved - high
        intervals = np.flatnonzero(is_coarse & (gaps > 1))
        return intervals[bounds[intervals].argsort()]

    def bracket(self) -> np.ndarray:
        """A fine grid over every threshold that could be the best, and one step beyond."""
        never = np.append(self.curve.censored[:-1] == 1, True).argmax()
        first = min(max(self.near_least[0] - 1, self.floor), never)
        last = max(min(self.near_least[-1] + 1, never), first)
        return spacing.between(self.curve.thresholds[first : last + 1], self.changes[first:last])

    def least(self, curve: DelayCurve) -> tuple[int, Limit | None]:
        """The best point of an ascending curve, or a limit that is as good within half an error."""
        best = int(curve.gp.argmin())
        tie = min(curve.gp_se[best] / 2, _WIDEST_TIE * abs(curve.gp[best]))
        tied = curve.gp <= curve.gp[best] + tie
        at_limits: dict[Limit, np.ndarray] = {
            "lower": curve.thresholds <= self.curve.thresholds[self.lowest],
            "upper": (curve.censored == 1) | (curve.thresholds == LARGEST_THRESHOLD),
        }
        for limit, at_limit in at_limits.items():
            if (tied & at_limit).any():
                return int((tied & at_limit).argmax()), limit
        return best, None

    def lower_limit(self, threshold: float) -> float:
        """SMALLEST_THRESHOLD if that acts like this threshold at the floor, or else itself."""
        own, usual = self.curve.thresholds.searchsorted([threshold, SMALLEST_THRESHOLD])
        is_same = self.distances(own)[usual] <= self._negligible
        return SMALLEST_THRESHOLD if is_same else threshold

    def around(self, threshold: float, scale: str) -> tuple[np.ndarray, int]:
        """A grid over the part that is worth drawing, and the place of `threshold` in it."""
        grid, gp, lowest = self.curve.thresholds, self.curve.gp, self.lowest
        is_poor = (gp > gp.min() + 0.8 * abs(gp.min())) | (self.curve.censored > 0.9)
        high = grid[np.append((is_poor & (grid >= threshold))[:-1], True).argmax()]
        moved = np.flatnonzero(np.abs(gp[lowest:] - gp[lowest]) > 0.01 * abs(gp.min()))
        low = grid[lowest + moved[0] - 1] if moved.size else grid[lowest]
        if low >= threshold:
            step = (high - threshold) / THRESHOLD_GROUP
            low = max(threshold / 4, LOWEST_LINEAR) if scale == "linear" else threshold - step
        even = np.linspace if scale == "log" else np.geomspace
        thresholds = np.union1d(even(low, high, THRESHOLD_GROUP - 1), threshold)
        return thresholds, int(thresholds.searchsorted(threshold))


class _MeasureSurvey(Survey):
    """Nothing bounds a user's measure within an interval, so all that changes much is split."""

    @property
    def _outcomes(self) -> np.ndarray:
        """Numbers without a unit, for each threshold."""
        curve = self.curve
        cost = curve.gp / (np.ptp(curve.gp) or 1)
        return np.stack([cost, curve.pfa, curve.censored, np.log1p(curve.dd)])

    @property
    def changes(self) -> np.ndarray:
        return np.abs(np.diff(self._outcomes)).sum(0)

    def distances(self, index: int) -> np.ndarray:
        return np.abs(self._outcomes - self._outcomes[:, [index]]).sum(0)

    @property
    def _negligible(self) -> float:
        return _SAME

    def _may_be_least_above(self) -> bool:
        return True

    def _coarse(self, largest_changes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.changes > _MEASURE_CHANGE, np.minimum(self.curve.gp[:-1], self.curve.gp[1:])


def survey(detector: Detector, scenario: Scenario, seed: int, options: dict[str, Any]) -> Survey:
    """Widen and split a first grid as needed. `options` are keywords of `delay_curve`."""
    check_detector(detector)
    penalties = options.get("penalties", DEFAULT_PENALTIES)
    kind = Survey if measure_of(penalties) is None else _MeasureSurvey
    options = options | {"realizations": PILOT_REALIZATIONS, "seed": derived_seed(seed, _PILOT)}
    options.setdefault("rare_alarms", False)
    # The scale does not reach the kernel, and thresholds under 0 show a statistic that is.
    signed = detector.unchecked(scale="log")
    grid = spacing.first_grid(detector.scale)
    curve = delay_curve(signed, scenario, grid[(grid > 0) | (signed.scale == "log")], **options)
    is_negative = curve.thresholds[kind(curve, penalties).floor] < 0
    if detector.scale == "linear":
        curve = _joined([curve], lowest=LOWEST_LINEAR)

    largest_change = _FIRST_CHANGE
    for _ in range(MOST_PILOTS):
        found = kind(curve, penalties)
        if curve.interrupted:
            return found
        if found.is_top_too_low():
            grid = spacing.above(curve.thresholds[-1], detector.scale)
        elif (intervals := found.unresolved(largest_change)).size:
            grid, largest_change = spacing.split(curve.thresholds, intervals), _SPLIT_CHANGE
        else:
            break
        curve = _joined([curve, delay_curve(detector, scenario, grid, **options)])
    found = kind(curve, penalties)
    if detector.scale == "linear" and is_negative and found.near_least[0] == 0:
        raise InputError(
            f'The best threshold of {detector.name} may be negative, but scale = "linear" allows '
            'only positive ones. Set scale = "log" in its class.'
        )
    return found


def _joined(curves: list[DelayCurve], lowest: float = -np.inf) -> DelayCurve:
    """The points of curves on the same samples, from `lowest` up."""
    thresholds, order = np.unique(np.concatenate([x.thresholds for x in curves]), True)
    columns = {
        name: np.concatenate([getattr(x, name) for x in curves])[order[thresholds >= lowest]]
        for name, value in vars(curves[-1]).items()
        if isinstance(value, np.ndarray)
    }
    return dataclasses.replace(curves[-1], **columns)
