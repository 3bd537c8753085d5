"""The course of tuning: rounds of descent that get finer until one of them gains nothing."""

import contextlib
import dataclasses
import itertools
import math
import time
from typing import Any

import numpy as np

from ...detectors.contract import Detector
from ...detectors.support.checks import InputError
from ...engine.montecarlo.progress import Progress, Report
from ...engine.montecarlo.streams import derived_seed
from ..thresholds.optimum import TrainingStep
from ..thresholds.survey import Survey, survey
from . import framing
from .constraint import Constraint
from .descents import TOLERANCE, Level, QuasiNewton, Stochastic
from .objective import Evaluation, Objective

_FIRST_STEP_SEED = 100
_ROUGH_PRECISION = 0.1
_CLEAR_GAIN, _PINNED = 0.02, 0.002
_MODERATE = Constraint("pfa", 0.3)


class Course:
    """Where tuning stands. It stays valid after Ctrl-C."""

    def __init__(
        self, objective: Objective, descent: QuasiNewton | Stochastic, steps: int, seed: int
    ) -> None:
        self.objective, self.descent, self.steps, self.seed = objective, descent, steps, seed
        self.seeds = (derived_seed(seed, n) for n in itertools.count(_FIRST_STEP_SEED))
        self.vector = np.append(objective.free.start(), 0)
        self.history: list[TrainingStep] = []
        self.level, self.converged = 0, False
        self.has_slope = np.zeros(len(self.vector), bool)
        self.realizations, self.started = 0, time.perf_counter()
        self.is_idle = np.zeros(len(objective.free), bool)
        self.has_restarted = False
        self.pilots = self._survey()

    @property
    def detector(self) -> Detector:
        return self.objective.free.detector_at(self.vector[:-1])

    @property
    def threshold(self) -> float:
        return self.objective.threshold(self.vector)

    def account(self) -> dict[str, Any]:
        """The fields of an `Optimum` that tell of the descent."""
        return {
            "history": tuple(self.history),
            "parameters": self.objective.free.shown(self.vector[:-1]),
            "converged": self.converged or not self.history,
        }

    def begin(self, start: float | None) -> None:
        if self.objective.constraint is not None:
            start = self._roughly_met(self.objective.constraint)
        self._frame(framing.first_threshold(self.pilots) if start is None else start)

    def descend(self, report: Report) -> None:
        self.report, levels = report, self.descent.levels
        is_free = self.objective.constraint is None
        if is_free and len(self.objective.free) and framing.is_at_limit(self.pilots):
            self._learn_to_detect()
        while len(self.history) < self.steps and not self.converged:
            if isinstance(self.descent, Stochastic):
                # The steps must have shrunk by the time that they run out.
                self.level = max(self.level, len(levels) * len(self.history) // self.steps)
            gain = self._round(levels[self.level])
            if not self.has_slope[-1]:
                raise framing.flat_penalty(self.history[0].threshold)
            self.converged = self.level >= self.descent.first_final and gain < TOLERANCE
            if gain < levels[self.level].least_gain:
                self.level = min(self.level + 1, len(levels) - 1)
            threshold = self.threshold
            if len(self.objective.free):
                self.pilots = self._survey()
                if is_free and framing.is_at_limit(self.pilots) and self.level:
                    self.converged = True
                    return
                if is_free and not self.converged:
                    threshold = framing.rescued(threshold, self.pilots)
                if isinstance(self.descent, QuasiNewton) and self._revive():
                    self.level, self.converged = 0, False
                    self.begin(None)
                    continue
            self._frame(threshold)
            self._check_used()

    def _round(self, level: Level) -> float:
        self.objective = dataclasses.replace(self.objective, band=level.band)
        if self.objective.constraint is not None:
            count = self.descent.realizations * min(max(level.effort, 2), 4)
            self.objective = framing.on_constraint(self.objective, self.vector, count, self.seeds)
        steps = self.steps - len(self.history)
        self.vector, gain = self.descent.round(
            self.objective, self.vector, level, steps, self.seeds, self._note
        )
        return gain

    def _learn_to_detect(self) -> None:
        """Poor parameters do best by alarming early on a guess, from which no slope leads away.

        So the first round holds the false alarms at a moderate rate, if any threshold gives it.
        """
        objective, vector = self.objective, self.vector
        try:
            self.objective = dataclasses.replace(objective, constraint=_MODERATE)
            self._frame(self._roughly_met(_MODERATE))
            self._round(self.descent.levels[0])
            self.objective = dataclasses.replace(self.objective, constraint=None)
            self.pilots = self._survey()
            self._frame(framing.first_threshold(self.pilots))
        except InputError:
            self.objective, self.vector = objective, vector

    def _revive(self) -> bool:
        """Try far values of each number that has no slope here, such as a clip that is too high.

        All are tried if the threshold is pinned against the statistic's greatest value.
        """
        combine = np.max if self.objective.over == "worst" else np.mean

        def least(pilots: list[Survey]) -> float:
            return float(combine([pilot.curve.gp.min() for pilot in pilots]))

        vector, own = self.vector, least(self.pilots)
        # If one has never had a slope, tuning gets one new start, even if that is no better.
        is_restart = not (self.has_slope.all() or self.has_restarted)
        self.has_restarted |= is_restart
        best = math.inf if is_restart else own - _CLEAR_GAIN * abs(own)
        places = self.is_idle | (self.objective.nat < _PINNED)
        for other in self.objective.free.alternatives(self.vector[:-1], places, is_restart):
            with contextlib.suppress(InputError):
                pilots = self._survey(self.objective.free.detector_at(other))
                differs = abs(least(pilots) - own) > TOLERANCE * abs(own)
                if least(pilots) < best and differs and not framing.is_at_limit(pilots):
                    best, self.pilots = least(pilots), pilots
                    vector = np.append(other, vector[-1])
        has_moved, self.vector = vector is not self.vector, vector
        return has_moved

    def _roughly_met(self, constraint: Constraint) -> float:
        options = {"precision": _ROUGH_PRECISION, "seed": next(self.seeds), "progress": False}
        return constraint.met(self.detector, self.objective.scenarios, **options).threshold

    def _frame(self, threshold: float) -> None:
        self.objective = framing.framed(self.objective, self.vector, threshold, self.pilots)

    def _survey(self, detector: Detector | None = None) -> list[Survey]:
        of, detector = self.objective, detector or self.detector
        options: dict[str, Any] = {"estimator": of.estimator, "penalties": of.penalties}
        pilots = []
        for scenario in of.scenarios:
            pilots.append(survey(detector, scenario, self.seed, options | {"progress": False}))
            pilots[-1].curve.finished()
        return pilots

    def _note(self, objective: Objective, vector: np.ndarray, found: Evaluation) -> None:
        self.vector = vector
        step = TrainingStep(
            len(self.history),
            self.threshold,
            objective.smoothing,
            found.penalty,
            found.penalty_se,
            objective.free.shown(vector[:-1]),
        )
        self.history.append(step)
        self.has_slope |= found.gradient != 0
        self.is_idle = found.gradient[:-1] == 0
        self.realizations += found.realizations
        share = max(len(self.history) / self.steps, (self.level + 0.5) / len(self.descent.levels))
        planned, seconds = round(self.realizations / share), time.perf_counter() - self.started
        self.report(Progress(self.realizations, planned, seconds, step.row()))

    def _check_used(self) -> None:
        # A parameter may begin to act only once the others have moved.
        if self.level or len(self.history) >= self.steps:
            self.objective.free.check_used(self.has_slope[:-1])
