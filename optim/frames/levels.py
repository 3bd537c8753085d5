"""The search by simulation for a schedule's two thresholds."""

import functools
import math
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy

from ...detectors.contract import example_observation
from ...detectors.schedule import NEVER, Schedule
from ...engine.frames.adaptive import ScheduleCosts, check_log_odds, schedule_costs
from ...engine.frames.scenario import Switching
from ...engine.montecarlo.simulation import as_float32
from . import lattice
from .goal import Goal
from .lattice import Index, Window

_STEP = 0.01
"""Between an axis's neighbours, in the logarithm of its coordinate."""
_MIXING_TIMES, _RESUME_REACH = 8, (-7, 12)
_ROUGH = {"realizations": 1000, "precision": None}
_FIRST_COUNTS, _COUNTS, _SPACINGS = (7, 8), (5, 5), (0.25, 0.4)
_FIT_LIMITS = {"realizations": 4000, "precision": None}
_MISFIT = 0.005
_MOST_FITS, _MOST_CORRECTIONS = 4, 8
_MOST_IN_SEARCH = 30_000


class _Axis(NamedTuple):
    levels: np.ndarray
    usual: tuple[int, int]
    """The indices between which a search begins."""
    is_free: bool = True

    @classmethod
    def listed(cls, name: str, given: Any) -> "_Axis":
        levels = np.unique(check_log_odds(name, given))
        return cls(levels, (0, len(levels) - 1), is_free=False)

    @property
    def coordinates(self) -> np.ndarray:
        return np.exp(_STEP * np.arange(len(self.levels)))


def _stop_axis(schedule: Schedule, horizon: int) -> _Axis:
    """Even steps in the log of the time that the odds take to rise from 0. The last is never."""
    both = schedule.p + schedule.p_off
    longest = min(_MIXING_TIMES / both, horizon)
    times = np.exp(np.arange(math.log(min(0.5, longest / 2)), math.log(longest), _STEP))
    levels = scipy.special.logit(-np.expm1(-both * times) * schedule.p / both)
    return _Axis(np.append(levels.round(4), NEVER), (0, len(levels)))


def _resume_axis(schedule: Schedule, receivers: int) -> _Axis:
    """Even steps in the log of the height over the least odds that sensing reaches."""
    silence = 0 * example_observation(False, receivers).energy
    ratio = min(float(_likelihood_ratio(as_float32(schedule), silence)), 1 - schedule.p)
    least = schedule.p * ratio / (1 - ratio)
    steps = np.arange(*_RESUME_REACH, _STEP)
    levels = np.log(least + schedule.p * np.exp(steps))
    usual = np.searchsorted(steps, [-5, 1 + math.log(0.5 / schedule.p)]).clip(1, len(steps) - 1)
    return _Axis(np.append(-NEVER, levels.round(4)), (int(usual[0]), int(usual[1])))


_likelihood_ratio = jax.jit(Schedule.likelihood_ratio)


class LevelSearch:
    """Zooms on rough grids, and then takes the best point of a smooth fit, which averages noise."""

    def __init__(
        self,
        schedule: Schedule,
        scenario: Switching,
        goal: Goal,
        thresholds: Any,
        resume_thresholds: Any,
        options: dict[str, Any],
    ) -> None:
        self.schedule, self.scenario, self.goal = schedule, scenario, goal
        self.options = options | goal.options
        self.axes = (
            _stop_axis(schedule, scenario.horizon)
            if thresholds is None
            else _Axis.listed("thresholds", thresholds),
            _resume_axis(schedule, scenario.receivers)
            if resume_thresholds is None
            else _Axis.listed("resume_thresholds", resume_thresholds),
        )

    @property
    def is_free(self) -> bool:
        return all(axis.is_free for axis in self.axes)

    def measure(self, thresholds: Any, resumes: Any, **options: Any) -> ScheduleCosts:
        options = self.options | options
        return schedule_costs(
            self.schedule, self.scenario, thresholds, resumes, **options
        ).finished()

    def run(self) -> tuple[float, float]:
        if any(axis.is_free for axis in self.axes):
            best = self._fitted(self.rough[0])
            if not self.goal.is_limited:
                # Where errors are large, a fit may have smoothed over a step in the cost.
                fitted, rough = self.measure(*self._levels(np.array([best, self.rough[0]]))).gc
                best = self.rough[0] if fitted > rough * (1 + _MISFIT) else best
        else:
            grid = lattice.product([np.arange(len(axis.levels)) for axis in self.axes])
            best = self._best_of(grid)[0] if len(grid) > 1 or self.goal.is_limited else (0, 0)
        if self.goal.is_limited:
            best = self._at_limit(best)
        stop, resume = self._levels(np.array([best]))
        return float(stop[0]), float(resume[0])

    def sketch(self, *levels: float) -> ScheduleCosts:
        """A wide grid around a pair of thresholds."""
        pairs = zip(self.axes, levels, strict=True)
        centre = tuple(int(np.abs(axis.levels - level).argmin()) for axis, level in pairs)
        grid = self._grid(centre, (8, 7), (0.3, 0.6))
        options = self.options | {"realizations": 2000, "precision": None}
        return schedule_costs(self.schedule, self.scenario, *self._levels(grid), **options)

    def _levels(self, indices: np.ndarray) -> list[np.ndarray]:
        return [axis.levels[index] for axis, index in zip(self.axes, indices.T, strict=True)]

    def _grid(self, centre: Index, counts: Index, spacings: Any) -> np.ndarray:
        """A listed axis is taken whole."""
        windows = zip(centre, spacings, counts, strict=True)
        return lattice.product(
            [
                Window(*window).indices(axis.coordinates)
                if axis.is_free
                else range(len(axis.levels))
                for window, axis in zip(windows, self.axes, strict=True)
            ]
        )

    def _best_of(self, grid: np.ndarray) -> tuple[Index, float]:
        limits = {}
        if self.options["precision"] is not None:
            limits["realizations"] = min(self.options["realizations"] or math.inf, _MOST_IN_SEARCH)
        scores = self.goal.scores(self.measure(*self._levels(grid), **limits))
        return tuple(grid[scores.argmin()].tolist()), float(scores.min())

    @functools.cached_property
    def rough(self) -> tuple[Index, float]:
        """Roughly where the optimum is, and its score."""
        least = math.inf

        def scores(grid: np.ndarray) -> np.ndarray:
            nonlocal least
            found = self.measure(*self._levels(grid), **_ROUGH)
            least = min(least, float(self.goal.score(found.t_int, found.t_sow).min()))
            return self.goal.guides(found)

        axes = [axis.coordinates for axis in self.axes]
        windows = [
            Window.spanning(x, x[list(axis.usual)], count)
            for x, axis, count in zip(axes, self.axes, _FIRST_COUNTS, strict=True)
        ]
        best = lattice.zoom(scores, axes, windows, _COUNTS, [2 * x for x in _SPACINGS])
        return best, least

    def _fitted(self, best: Index) -> Index:
        """Cubics in the logs of both times, moved until their best point is inside them."""
        for _ in range(_MOST_FITS):
            grid = self._grid(best, _COUNTS, _SPACINGS)
            found = self.measure(*self._levels(grid), **_FIT_LIMITS)
            ends = grid.min(0), grid.max(0)
            dense = lattice.product([range(low, high + 1) for low, high in zip(*ends, strict=True)])
            terms, dense_terms = (_cubic_terms((x - best) * _STEP) for x in (grid, dense))
            times = np.log1p(np.maximum([found.t_int, found.t_sow], 0)).T
            weights = np.linalg.lstsq(terms, times)[0]
            misfit = (np.expm1(terms @ weights) - np.expm1(times)).std(0)
            errors = np.array([found.t_int_se.mean(), found.t_sow_se.mean()])
            # Thresholds that give a few whole samples, or never act, leave steps in the cost.
            if np.all(misfit <= 2 * errors + _MISFIT * np.expm1(times).mean(0)):
                grid, times = dense, dense_terms @ weights
            scores = self.goal.score(*np.expm1(times).T)
            centre, best = best, tuple(grid[scores.argmin()].tolist())
            if not any(
                at in (low, high) and at not in (0, len(axis.levels) - 1, old)
                for at, old, low, high, axis in zip(best, centre, *ends, self.axes, strict=True)
            ):
                break
        return best

    def _at_limit(self, best: Index) -> Index:
        """Move one free threshold until the interference is just within its limit."""
        moving = next((n for n, axis in enumerate(self.axes) if axis.is_free), None)
        line, stride, score = np.array([best]), 1, math.inf
        for _ in range(_MOST_CORRECTIONS):
            if moving is not None:
                line = np.tile(best, (8, 1))
                steps = best[moving] + stride * np.arange(-4, 4)
                line[:, moving] = steps.clip(0, len(self.axes[moving].levels) - 1)
            centre, (best, score) = best, self._best_of(line)
            if best == centre or best not in map(tuple, line[[0, -1]].tolist()):
                break
            stride *= 2
        self.goal.check_met(score)
        return best


def _cubic_terms(places: np.ndarray) -> np.ndarray:
    x, y = places.T
    return np.column_stack([x**i * y**j for i in range(4) for j in range(4 - i)])
