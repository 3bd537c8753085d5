"""Run lengths from runs on noise that go on until they alarm."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from ...detectors.contract import Detector
from ...detectors.support.checks import InputError
from ..models.scenarios import LONGEST_HORIZON
from ..montecarlo import driver
from ..montecarlo.moments import Estimate
from ..montecarlo.progress import Report
from ..montecarlo.runs import Run, joined
from ..sequential.curve import padded
from ..sequential.first_passage import FirstPassage
from ..sequential.noise_cases import NoiseCase

LONGEST_PLAIN_MEAN = 300_000
"""Runs of this mean outlast the longest horizon about once in 10^14."""
FIRST_HORIZON = 1024
DEFAULT_PRECISION = 0.01
_PILOT_REALIZATIONS = 1000
_CONTENDING = 1.15
"""A pilot cannot tell a mean within this factor of the least from the least."""


class TooLong(InputError):
    def __init__(self, threshold: float, reason: str = "estimator is plain") -> None:
        super().__init__(
            f"At the threshold {threshold:g} the mean time to false alarm is over "
            f"{LONGEST_PLAIN_MEAN:,} samples, which is too long to simulate plainly, and {reason}. "
            "Lower the threshold."
        )
        self.threshold = threshold


class Times(NamedTuple):
    mean: np.ndarray
    error: np.ndarray
    run: Run


class CappedTimes(NamedTuple):
    """The mean length of runs that end at a horizon, and the share that it cut short."""

    mean: np.ndarray
    error: np.ndarray
    censored: np.ndarray
    run: Run

    @property
    def uncapped(self) -> np.ndarray:
        """The mean with no horizon, if run lengths are exponential. Early on they often are not."""
        return self.mean / np.maximum(1 - self.censored, 1 / self.run.realizations)


@dataclasses.dataclass(frozen=True)
class PlainRuns:
    """Runs on noise. The seed fixes the paths, so a longer horizon only continues them."""

    cases: list[NoiseCase]
    seed: int
    progress: bool | Report

    def worst(self, levels: np.ndarray, **limits: Any) -> Times:
        """The least mean over the cases at each threshold."""
        if limits["realizations"] is None and limits["precision"] is None:
            limits["precision"] = DEFAULT_PRECISION
        mean, error, runs = np.full(len(levels), np.inf), np.zeros(len(levels)), []
        for case, contends in zip(self.cases, self._contenders(levels), strict=True):
            if contends.any():
                found = self._uncensored(case, levels[contends], limits)
                is_worse = found.mean < mean[contends]
                places = np.flatnonzero(contends)[is_worse]
                mean[places], error[places] = found.mean[is_worse], found.error[is_worse]
                runs.append(found.run)
                if np.isinf(mean).any():
                    found.run.finished()
                if found.run.interrupted:
                    break
        return Times(mean, error, joined(runs))

    def pilots(self, levels: np.ndarray, horizon: int) -> list[CappedTimes]:
        """A short run of each case."""
        found = []
        for case in self.cases:
            found.append(self._capped(case, levels, horizon, realizations=_PILOT_REALIZATIONS))
            found[-1].run.finished()
        return found

    def _contenders(self, levels: np.ndarray) -> np.ndarray:
        """Where each case may be the worst. Elsewhere its runs could be too long to finish."""
        if len(self.cases) == 1:
            return np.ones((1, len(levels)), bool)
        horizon = FIRST_HORIZON
        while True:
            pilots = self.pilots(levels, horizon)
            if np.min([each.censored for each in pilots], 0).max() < 0.5:
                means = np.array([each.mean for each in pilots])
                return means <= _CONTENDING * means.min(0)
            _refuse_if_too_long(levels, np.min([each.uncapped for each in pilots], 0), horizon)
            horizon = _longer(horizon, self.cases[0].detector)

    def _uncensored(
        self, case: NoiseCase, levels: np.ndarray, limits: dict[str, Any]
    ) -> CappedTimes:
        detector, horizon, is_pilot = case.detector, FIRST_HORIZON, True
        while True:
            budget = {"realizations": _PILOT_REALIZATIONS} if is_pilot else limits
            found = self._capped(case, levels, horizon, **budget)
            if found.censored.any():
                found.run.finished()
                _refuse_if_too_long(levels, found.uncapped, horizon)
                horizon = _longer(horizon, detector)
            elif is_pilot and not found.run.interrupted:
                horizon, is_pilot = LONGEST_HORIZON if detector.bounded else horizon, False
            else:
                return found

    def _capped(
        self, case: NoiseCase, levels: np.ndarray, horizon: int, **limits: Any
    ) -> CappedTimes:
        estimate, run = driver.run(
            FirstPassage(case.detector, case.silence(horizon), "run_length", padded(levels)),
            _relative_error,
            seed=self.seed,
            progress=self.progress,
            label=case.detector.name,
            **limits,
        )
        found = estimate.at(slice(len(levels)))
        return CappedTimes(found["length"], found.error("length"), found["censored"], run)


def _longer(horizon: int, detector: Detector) -> int:
    return min(horizon * (4 if detector.bounded else 2), LONGEST_HORIZON)


def _relative_error(estimate: Estimate, _realizations: int) -> float:
    return float(np.max(estimate.error("length") / estimate["length"]))


def _refuse_if_too_long(levels: np.ndarray, guesses: np.ndarray, horizon: int) -> None:
    if horizon >= 2**14 and (guesses.max() > LONGEST_PLAIN_MEAN or horizon == LONGEST_HORIZON):
        raise TooLong(levels[guesses.argmax()])
