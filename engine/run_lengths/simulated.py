"""Simulated run lengths in the worst of several noises, each by the method that suits it."""

import contextlib
import math
from typing import Any

import numpy as np

from ...detectors.support.checks import InputError
from ..montecarlo.progress import Report, stage
from ..montecarlo.runs import Run, joined
from ..sequential.noise_cases import NoiseCase
from .plain import FIRST_HORIZON, LONGEST_PLAIN_MEAN, PlainRuns, Times, TooLong
from .rare import METHODS, Found, RareRuns

LONGEST_MEAN = 1e13
SHORT_MEAN = 5000
"""Plain simulation gives this as soon as a rare-event method would have been compiled."""
_CONTENDING = 3
"""A rare-event pilot cannot tell a mean within this factor of the least from the least."""


class RunLengths:
    """`estimator` is "auto", "plain" or one of the rare-event methods."""

    def __init__(
        self,
        cases: list[NoiseCase],
        estimator: str,
        seed: int,
        progress: bool | Report,
        realizations: Any = None,
        precision: Any = None,
    ) -> None:
        self.estimator, self.limits = (
            estimator,
            {"realizations": realizations, "precision": precision},
        )
        self.plain = PlainRuns(cases, seed, progress)
        self.rare = [RareRuns(case, estimator, seed, progress, precision) for case in cases]

    def is_plain_up_to(self, mean: float) -> bool:
        """Whether means up to this are simulated plainly, by choice or for want of a method."""
        if self.estimator == "plain" or (self.estimator == "auto" and mean <= SHORT_MEAN):
            return True
        return any(
            not runs.methods or mean <= runs.plain_reach(runs.methods[0]) for runs in self.rare
        )

    @property
    def failure(self) -> str:
        """Why some noise has no rare-event method."""
        if self.estimator == "plain":
            return "estimator is plain"
        return min(self.rare, key=lambda rare: bool(rare.methods)).failure

    def rough(self, levels: np.ndarray, longest: float) -> np.ndarray:
        """Means from small runs. Those over `longest` may be far too long."""
        horizon = min(math.ceil(2 * longest), 2 * LONGEST_PLAIN_MEAN) + 64
        if self.is_plain_up_to(longest):
            return self._plain_guess(levels, horizon)
        short = self._plain_guess(levels, FIRST_HORIZON)
        pilots = [pilot.mean for pilot in self._pilots(levels, longest)]
        return np.where(short <= FIRST_HORIZON, short, np.min(pilots, 0))

    @stage()
    def worst(self, levels: np.ndarray) -> tuple[Times, str]:
        """The least mean over the noises at each threshold, and the estimators that gave them."""
        if self.estimator == "plain":
            return self.plain.worst(levels, **self.limits), "plain"
        if (
            self.estimator == "auto"
            and self._plain_guess(levels, FIRST_HORIZON).max() <= SHORT_MEAN
        ):
            # Many early alarms may hide runs that last.
            with contextlib.suppress(TooLong):
                return self.plain.worst(levels, **self.limits), "plain"

        jobs, failed = self._plan(levels)
        mean, error = np.full(len(levels), np.inf), np.zeros(len(levels))
        runs: list[Run] = []
        used: list[str] = []

        def keep(places: np.ndarray, found: Times, estimator: str) -> None:
            is_worse = found.mean < mean[places]
            mean[places[is_worse]], error[places[is_worse]] = (x[is_worse] for x in found[:2])
            runs.append(found.run)
            used.append(estimator)

        # Plain runs come first, as they are quick to refuse.
        if failed:
            places = np.array(sorted(failed))
            keep(places, self._plainly(levels[places], [failed[n] for n in places]), "plain")
        for rare, method, places in jobs:
            if runs:
                runs[-1].finished()
            found = self._measured(rare, method, levels[places])
            keep(places, *found)
        return Times(mean, error, joined(runs)), ", ".join(dict.fromkeys(used))

    def _plan(
        self, levels: np.ndarray
    ) -> tuple[list[tuple[RareRuns, str, np.ndarray]], dict[int, RareRuns]]:
        """The rare-event runs to make, each with the places of its thresholds.

        Then the places that are left to plain runs, each with the noise that left it.
        """
        for rare in self.rare:
            if not rare.methods:
                return [], dict.fromkeys(range(len(levels)), rare)
        pilots = self._pilots(levels, LONGEST_MEAN)
        least = np.min([pilot.mean for pilot in pilots], 0)
        failed: dict[int, RareRuns] = {}
        jobs = []
        for rare, pilot in zip(self.rare, pilots, strict=True):
            contends = pilot.mean <= _CONTENDING * least
            is_left = contends & (pilot.method == "")
            for method in rare.methods:
                is_own = contends & (pilot.method == method)
                is_left |= is_own & (least <= rare.plain_reach(method))
                jobs.append((rare, method, is_own))
            failed = dict.fromkeys(np.flatnonzero(is_left).tolist(), rare) | failed
        is_plain = np.isin(np.arange(len(levels)), list(failed))
        for level in levels[~is_plain & (least > LONGEST_MEAN)]:
            raise InputError(
                f"At the threshold {level:g} the mean time to false alarm is over "
                f"{LONGEST_MEAN:g} samples, the most that is simulated. Lower the threshold."
            )
        left = [(rare, method, np.flatnonzero(own & ~is_plain)) for rare, method, own in jobs]
        return [job for job in left if job[2].size], failed

    def _measured(self, rare: RareRuns, method: str, levels: np.ndarray) -> tuple[Times, str]:
        """A long run may show what its pilot could not, and then the next method takes over."""
        for name in rare.methods[rare.methods.index(method) :]:
            found = rare.measure(name, levels, self.limits["realizations"])
            if np.all(found.method == name):
                return Times(found.mean, found.mean * found.relative_error, found.run), name
            found.run.finished()
        return self._plainly(levels, [rare] * len(levels)), "plain"

    def _plainly(self, levels: np.ndarray, failed: list[RareRuns]) -> Times:
        """`failed` holds, for each threshold, the noise in which no rare-event method serves."""
        if self.estimator in METHODS:
            raise InputError(
                f"estimator={self.estimator} does not hold at the threshold {levels[0]:g}: the "
                f"mean is too short for it, or {failed[0].failure}. Use estimator=auto."
            )
        try:
            return self.plain.worst(levels, **self.limits)
        except TooLong as error:
            rare = failed[np.abs(levels - error.threshold).argmin()]
            raise TooLong(error.threshold, rare.failure) from None

    def _plain_guess(self, levels: np.ndarray, horizon: int) -> np.ndarray:
        return np.min([pilot.uncapped for pilot in self.plain.pilots(levels, horizon)], 0)

    def _pilots(self, levels: np.ndarray, longest: Any) -> list[Found]:
        """Every noise must have a method."""
        pilots = []
        for rare in self.rare:
            pilots.append(pilot := rare.pilot(levels, longest))
            longest = np.minimum(longest, _CONTENDING * pilot.mean)
        return pilots
