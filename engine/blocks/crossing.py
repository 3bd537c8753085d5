"""Where a rising Pd, known only with errors and at a high price, meets its target."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

_STEP_DB = 10 * math.log10(4)
_RESOLUTION_DB = 1e-4
_MOST_TRIALS = 40
_EDGE = 1e-15


class Trial(NamedTuple):
    place: float
    """In dB, of the SNR or of the number of samples."""
    pd: float
    pd_se: float


class Crossing:
    """A search along one axis in dB. `snapped` gives the nearest place that can be evaluated."""

    def __init__(
        self,
        evaluate: Callable[[float], tuple[float, float]],
        pd: float,
        pfa: float,
        snapped: Callable[[float], float],
    ) -> None:
        self.evaluate, self.pd, self.pfa, self.snapped = evaluate, pd, pfa, snapped
        self.trials: dict[float, Trial] = {}

    def at(self, place: float) -> Trial:
        if (place := self.snapped(place)) not in self.trials:
            self.trials[place] = Trial(place, *self.evaluate(place))
        return self.trials[place]

    def bracket(
        self, start: float, is_hopeless: Callable[[float], bool] = lambda _: False
    ) -> tuple[Trial | None, Trial | None]:
        """Trials below and above the target. One is None if the axis, or all hope, ends first."""
        last = self.at(start)
        is_short = last.pd < self.pd
        while not (is_short and is_hopeless(last.place)):
            now = self.at(last.place + (_STEP_DB if is_short else -_STEP_DB))
            if (now.pd < self.pd) != is_short:
                return (last, now) if is_short else (now, last)
            if now is last:
                break
            last = now
        return (last, None) if is_short else (None, last)

    def solve(self, low: Trial, high: Trial) -> tuple[float, float]:
        """The place of the target between two trials, and its standard error."""
        for _ in range(_MOST_TRIALS):
            nearest = min(low, high, key=lambda x: abs(self._gap(x)))
            if abs(nearest.pd - self.pd) <= 2 * nearest.pd_se and self._is_clear(nearest):
                break
            now = self.at(self._next(low, high))
            if now in (low, high):
                now = self.at((low.place + high.place) / 2)
            if now in (low, high) or high.place - low.place < _RESOLUTION_DB:
                break
            low, high = (now, high) if now.pd < self.pd else (low, now)
        nearest = min(low, high, key=lambda x: abs(self._gap(x)))
        if not nearest.pd_se:
            share = (self.pd - low.pd) / (high.pd - low.pd)
            return low.place + share * (high.place - low.place), 0.0
        partner = self._partner(nearest)
        slope = (self._gap(partner) - self._gap(nearest)) / (partner.place - nearest.place)
        if slope <= 0:
            return nearest.place, math.inf
        worse = nearest._replace(pd=nearest.pd - nearest.pd_se)
        place = min(max(nearest.place - self._gap(nearest) / slope, low.place + 1e-9), high.place)
        return place, (self._gap(nearest) - self._gap(worse)) / slope

    def _gap(self, trial: Trial) -> float:
        """The log of the deflection over the target's, which is about linear in dB."""
        deflection, wanted = (_probit(pd) - _probit(self.pfa) for pd in (trial.pd, self.pd))
        return math.log(max(deflection / wanted, 1e-9))

    def _is_clear(self, trial: Trial) -> bool:
        """Whether its Pd is far enough from both ends to say how far off the target is."""
        return self.pfa + trial.pd_se < trial.pd < 1 - max(trial.pd_se, _EDGE)

    def _next(self, low: Trial, high: Trial) -> float:
        """By the secant through the two nearest trials, if that is inside the bracket."""
        clear = sorted(
            filter(self._is_clear, self.trials.values()), key=lambda x: abs(self._gap(x))
        )
        if len(clear) > 1 and (rise := self._gap(clear[1]) - self._gap(clear[0])):
            place = clear[0].place - self._gap(clear[0]) * (clear[1].place - clear[0].place) / rise
            if low.place < place < high.place:
                return place
        return (low.place + high.place) / 2

    def _partner(self, of: Trial) -> Trial:
        """A trial that differs from this one by far more than their errors, yet is near it."""

        def distance(trial: Trial) -> float:
            return abs(trial.place - of.place)

        others = sorted((x for x in self.trials.values() if x is not of), key=distance)
        partner = next((x for x in others if abs(x.pd - of.pd) > 8 * of.pd_se), others[-1])
        for _ in range(4):
            rise = abs(_probit(partner.pd) - _probit(of.pd))
            if rise < 1 and self._is_clear(partner):
                break
            nearer = self.at(
                of.place + (partner.place - of.place) * min(max(0.6 / (rise + 1e-9), 0.2), 0.6)
            )
            if abs(nearer.pd - of.pd) <= 4 * of.pd_se:
                break
            partner = nearer
        return partner


def _probit(chance: float) -> float:
    return float(scipy.special.ndtri(np.clip(chance, _EDGE, 1 - _EDGE)))
