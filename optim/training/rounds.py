"""The course of tuning: rounds of descent that get finer until one of them gains nothing."""

import contextlib
import dataclasses
import itertools
import time
from typing import Any

import numpy as np

from ...detectors.contract import Detector
from ...detectors.support.checks import InputError
from ...engine.montecarlo.progress import Progress, Report
from ...engine.montecarlo.streams import derived_seed
from ..thresholds.optimum import TrainingStep
from ..thresholds.survey import Survey
from . import framing
from .constraint import Constraint
from .descents import TOLERANCE, Level, QuasiNewton, Stochastic
from .objective import Evaluation, Objective
from .starts import Start, Starts

_FIRST_STEP_SEED = 100
_ROUGH_PRECISION = 0.1
_CLEAR_GAIN, _PINNED = 0.02, 0.002
_MOST_SPARE_STARTS, _MOST_MOVES_AT_LIMIT = 4, 12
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
        self.is_few = len(objective.free) <= QuasiNewton.most_numbers
        self.starts = Starts(objective, seed)
        self.first = self.surveyed = self.starts.at(self.vector[:-1])
        self.first_thresholds: list[float] = []
        """The best of these, with the detector as it was given, is what the end must match."""
        self.spare_starts: list[Start] | None = None
        self.moves_at_limit = 0

    @property
    def pilots(self) -> list[Survey]:
        return self.surveyed.pilots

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
        if start is None and self.objective.constraint is None:
            curves = [pilot.curve for pilot in self.pilots]
            self.first_thresholds = [float(x.thresholds[x.gp.argmin()]) for x in curves]
        try:
            self._begin(start)
            self.first_thresholds.append(self.threshold)
        except framing.NoSlopeError as error:
            if start is not None:
                raise
            self._start_elsewhere(error)

    def descend(self, report: Report) -> None:
        self.report = report
        while True:
            try:
                return self._descend()
            except framing.NoSlopeError as error:
                self._start_elsewhere(error)

    def _begin(self, start: float | None = None) -> None:
        if self.objective.constraint is not None:
            start = self._roughly_met(self.objective.constraint)
        # Every threshold under the statistic's least value alarms at once, and has no slope.
        if start is None or start <= framing.floor_of(self.pilots):
            start = framing.first_threshold(self.pilots)
        self._frame(start)

    def _descend(self) -> None:
        is_free = self.objective.constraint is None
        if is_free and len(self.objective.free) and framing.is_at_limit(self.pilots):
            self._learn_to_detect()
        while len(self.history) < self.steps and not self.converged:
            is_first = not self.level and isinstance(self.descent, QuasiNewton)
            self._advance()
            threshold = self.threshold
            if not len(self.objective.free):
                # From a poor start, the first rounds may end on a plateau.
                if is_first and self.level and len(self.history) < self.steps:
                    threshold = framing.rescued(threshold, self.pilots, TOLERANCE)
            else:
                self._survey()
                if is_free and framing.is_at_limit(self.pilots) and self.level:
                    if self._leave_limit():
                        continue
                    return
                if is_free and not self.converged:
                    threshold = framing.rescued(threshold, self.pilots)
                if self.is_few and self._revive():
                    continue
            self._frame(threshold)
            self._check_used()

    def _advance(self) -> None:
        """Take a round, and decide by its gain how to go on."""
        descent, levels, start = self.descent, self.descent.levels, self.vector
        if isinstance(descent, Stochastic):
            # The steps must have shrunk by the time that they run out.
            self.level = max(self.level, len(levels) * len(self.history) // self.steps)
        gain = self._round(levels[self.level])
        if not self.has_slope[-1]:
            raise framing.flat_penalty(self.history[0].threshold)
        self.converged = self.level >= descent.first_final and gain < TOLERANCE
        if gain < levels[self.level].least_gain:
            self.level = min(self.level + 1, len(levels) - 1)
        # An optimizer also gains nothing if its steps are too short, so it is not believed.
        if self.converged and isinstance(descent, Stochastic):
            if self.is_few:
                self._hand_over()
            else:
                self.vector, gain = descent.searched(self.objective, start, self.vector, self.seeds)
                self.converged = gain < TOLERANCE

    def _hand_over(self) -> None:
        """Let BFGS finish, as it finds its own step size."""
        if isinstance(self.descent, Stochastic):
            self.descent = QuasiNewton(2 * self.descent.realizations)
            self.level, self.converged = 1, False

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
        objective, vector, surveyed = self.objective, self.vector, self.surveyed
        try:
            self.objective = dataclasses.replace(objective, constraint=_MODERATE)
            self._frame(self._roughly_met(_MODERATE))
            self._round(self.descent.levels[0])
            self.objective = dataclasses.replace(self.objective, constraint=None)
            self._survey()
            self._frame(framing.first_threshold(self.pilots))
        except InputError:
            self.objective, self.vector, self.surveyed = objective, vector, surveyed

    def _revive(self) -> bool:
        """Try far values of each number that has no slope here, such as a clip that is too high.

        All are tried if the threshold is pinned against the statistic's greatest value.
        """
        here, never_acted = self.surveyed, ~self.has_slope[:-1]
        # If one has never had a slope, tuning gets one new start, even if that is no better.
        is_restart = bool(never_acted.any()) and not self.has_restarted
        self.has_restarted |= is_restart
        places = self.is_idle | (self.objective.nat < _PINNED)
        for other in self.starts.around(here, places, is_restart):
            if not framing.is_at_limit(other.pilots) and (
                self.starts.wakes(other, here, never_acted)
                if is_restart
                else other.beats(here, _CLEAR_GAIN)
            ):
                self._move(other)
                self._begin()
                return True
        return False

    def _leave_limit(self) -> bool:
        """Search by pilot runs, as a limit has no slope. True if the descent can go on."""
        self.converged = False
        while self.is_few and self.moves_at_limit < _MOST_MOVES_AT_LIMIT:
            others = self.starts.around(self.surveyed)
            if not (others and others[0].beats(self.surveyed, TOLERANCE)):
                self.converged = True
                break
            self.moves_at_limit += 1
            self._move(others[0])
            if not framing.is_at_limit(self.pilots):
                self._hand_over()
                self._begin()
                return True
        return False

    def _start_elsewhere(self, error: framing.NoSlopeError) -> None:
        """Go to the next of the best few starts around the given one."""
        free = self.objective.free
        if not len(free):
            raise error
        if self.spare_starts is None:
            others = self.starts.around(self.first, jointly=True) if self.is_few else []
            self.spare_starts = others[:_MOST_SPARE_STARTS]
        while self.spare_starts:
            self._move(self.spare_starts.pop(0))
            with contextlib.suppress(framing.NoSlopeError):
                return self._begin()
        tried = ", nor from others up to 64 times as small or as large" if self.is_few else ""
        raise InputError(
            f"{free.detector.name} cannot be tuned from the start {free.first_values()}{tried}. "
            f"{error.finding} Start from values at which the statistic stays low in noise and "
            "rises with the signal."
        ) from error

    def _move(self, start: Start) -> None:
        self.surveyed, self.vector = start, np.append(start.numbers, self.vector[-1])
        self.level, self.converged = 0, False
        if isinstance(self.descent, Stochastic):
            self.descent.state = None

    def _roughly_met(self, constraint: Constraint) -> float:
        options = {"precision": _ROUGH_PRECISION, "seed": next(self.seeds), "progress": False}
        return constraint.met(self.detector, self.objective.scenarios, **options).threshold

    def _frame(self, threshold: float) -> None:
        self.objective = framing.framed(self.objective, self.vector, threshold, self.pilots)

    def _survey(self) -> None:
        self.surveyed = self.starts.at(self.vector[:-1])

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
