"""The ways in which a joint search moves through a `FrameSpace`."""

import functools
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ...engine.frames import exact
from ...engine.frames.costs import FramePoints, check_point_count, measure
from ...engine.frames.simulation import NARROW, WIDE
from ...engine.montecarlo.progress import Progress, Report, reporting
from ...engine.sequential.exact import EXACT_PRECISION
from . import lattice
from .goal import Goal
from .lattice import Index, Window
from .space import FrameSpace

ROUGH = {"realizations": 1000, "precision": None, "estimator": "auto"}
_NEARLY = ROUGH | {"realizations": 4000}
# Steps in the logarithms of Tse, Ttr and the two thresholds.
_ROUGH_SPACINGS = (0.25, 0.25, 0.1, 0.1)
_LIMITED_SPACINGS = (0.1, 0.08, 0.3, 0.15)
_FINE_SPACINGS = (0.1, 0.08, 0.04, 0.04)
_TIE_SPACINGS = (0.05, 0.05, 0.04, 0.04)
_TIE = 1.96
_TIMING_REACH = 4
_USUAL_EXACT_COSTS = 200


class Search:
    def __init__(self, space: FrameSpace, goal: Goal, options: dict[str, Any]) -> None:
        self.space, self.goal, self.options = space, goal, options | goal.options
        self._upper_bounds: dict[Index, float] = {}
        self.is_slow = space.scheme.sample_by_sample
        self.is_solvable = exact.is_solvable(space.scheme) and not any(
            axis.levels[0] <= 0 for axis in space.thresholds
        )

    def point(self, index: Index) -> np.ndarray:
        return self.space.points(np.array([index]))[0]

    def measure(
        self, indices: np.ndarray, options: dict[str, Any]
    ) -> tuple[FramePoints, np.ndarray]:
        return self.at(self.space.points(indices), options)

    def at(self, points: np.ndarray, options: dict[str, Any]) -> tuple[FramePoints, np.ndarray]:
        return measure(self.space.scheme, points, **self.options | options)

    def finished(self, points: np.ndarray, **options: Any) -> tuple[FramePoints, np.ndarray]:
        """The same, for a step that is of no use in part."""
        found, excess_se = self.at(points, options)
        found.finished()
        return found, excess_se

    def costs(self, indices: np.ndarray, is_coarse: bool = False, **options: Any) -> np.ndarray:
        fits, costs = self.space.fits(indices), np.full(len(indices), np.inf)
        if fits.any():
            found, _ = self.finished(self.space.points(indices[fits]), **options)
            self._remember(indices[fits], found)
            costs[fits] = self.goal.guides(found) if is_coarse else self.goal.scores(found)
        return costs

    def exact_at(self, point: np.ndarray) -> float:
        return float(self.goal.score(*exact.durations(self.space.scheme, point, None).values))

    def upper_bound(self, index: Index) -> float:
        """On the score of a point that the search has met."""
        if self.is_solvable:
            return self.exact_at(self.point(index)) * (1 + EXACT_PRECISION)
        if index not in self._upper_bounds:
            self.costs(np.array([index]))
        return self._upper_bounds[index]

    def _remember(self, indices: np.ndarray, found: FramePoints) -> None:
        """Only the least of each grid can be a search's answer."""
        scores = self.goal.scores(found)
        for row in np.flatnonzero(scores == np.nanmin(scores)):
            bound = scores[row] + _TIE * self.goal.errors(found)[row]
            self._upper_bounds[tuple(indices[row].tolist())] = float(bound)

    def run(self, method: str) -> tuple[Index, FramePoints | None]:
        """The best index, and every point that was measured if the method is exhaustive."""
        if method == "exhaustive":
            return self.exhaustive()
        return (self.zoom() if method == "zoom" else self.alternating()), None

    def locate(self) -> Index:
        """Roughly where the optimum is, by frames, which take far fewer steps than samples."""
        space = self.space.by_frames()
        costs = functools.partial(
            Search(space, self.goal, self.options).costs, is_coarse=True, **ROUGH
        )
        windows = space.first_windows(space.counts(49, WIDE))
        return lattice.zoom(costs, space.axes, windows, space.counts(25, WIDE), _ROUGH_SPACINGS)

    def zoom(self) -> Index:
        best = self.locate()
        if self.goal.is_limited or not self.is_solvable:
            counts = self.space.counts(*((9, 12) if self.is_slow else (25, WIDE)))
            spacings = _LIMITED_SPACINGS if self.goal.is_limited else _ROUGH_SPACINGS
            windows = [Window(*each) for each in zip(best, spacings, counts, strict=True)]
            costs = functools.partial(self.costs, **(_NEARLY if self.is_solvable else {}))
            best = lattice.zoom(costs, self.space.axes, windows, counts, _FINE_SPACINGS)
        if not self.is_solvable:
            return best
        with reporting(self.options["progress"], "exact search", "costs") as report:
            return self._descend_exactly(best, report)

    def _descend_exactly(self, best: Index, report: Report) -> Index:
        started, sizes = time.perf_counter(), self.space.sizes

        @functools.cache
        def cost(index: Index) -> float:
            done = cost.cache_info().currsize
            planned = (done // _USUAL_EXACT_COSTS + 1) * _USUAL_EXACT_COSTS
            report(Progress(done, planned, time.perf_counter() - started))
            fits = self.space.fits(np.array([index]))[0]
            return self.exact_at(self.point(index)) if fits else math.inf

        def best_at_its_sensing_time(index: Index) -> Index:
            while True:
                index = lattice.descend(cost, index, [a for a in (2, 3) if sizes[a] > 1], sizes)
                # The last partial frame makes the cost jagged in Ttr, so that axis is scanned.
                steps = sorted(range(-_TIMING_REACH, _TIMING_REACH + 1), key=abs)
                nearby = min((lattice.moved(index, 1, step, sizes) for step in steps), key=cost)
                if nearby == index:
                    return index
                index = nearby

        if self.goal.is_limited:
            return _along_limit(cost, best, sizes)

        best = best_at_its_sensing_time(lattice.descend(cost, best, [0], sizes))
        for direction in (1, -1):
            stride = 1
            while stride:
                rival = best_at_its_sensing_time(lattice.moved(best, 0, direction * stride, sizes))
                if cost(rival) < cost(best):
                    best, stride = rival, 2 * stride
                else:
                    stride //= 2
        return best

    def alternating(self) -> Index:
        """The thesis's search: from the shortest sensing time, one whole line at a time."""
        space = self.space
        start = (0, *(window.centre for window in space.first_windows((2,) * 4)[1:]))
        return lattice.alternate(self.costs, start, (1, 0, 2, 3), lambda at: self._lines(at, 32))

    def exhaustive(self) -> tuple[Index, FramePoints]:
        space = self.space
        best = (0, 0, 0, 0) if all(space.is_given) else self.locate()
        while True:
            lines = self._lines(best, WIDE if space.is_given[3] else 8)
            check_point_count(math.prod(map(len, lines)))
            grid = lattice.product(lines)
            grid = grid[space.fits(grid)]
            found, _ = self.measure(grid, {})
            self._remember(grid, found)
            centre, best = best, tuple(grid[np.nanargmin(self.goal.scores(found))].tolist())
            is_on_edge = any(
                at in (line[0], line[-1]) and at not in (0, size - 1, old)
                for at, old, line, size in zip(best, centre, lines, space.sizes, strict=True)
            )
            if not is_on_edge or found.interrupted:
                return best, found

    def _lines(self, at: Index, thresholds: int) -> list[np.ndarray]:
        """Each given axis whole, and the part of each other axis that surrounds `at`."""
        space = self.space
        lines = space.around(at, (16, 41, thresholds, thresholds))
        return [
            np.arange(size) if is_given else line
            for size, is_given, line in zip(space.sizes, space.is_given, lines, strict=True)
        ]

    def sketch(self, best: Index) -> FramePoints:
        counts = (7, 7, 2 * NARROW, 1) if self.is_slow else (12, 16, WIDE, 1)
        if min(self.space.sizes[:2]) == 1:
            counts = (41, 41, *counts[2:])
        grid = lattice.product(self.space.around(best, counts))
        options = {"realizations": 2000, "precision": None, "estimator": "auto"}
        return self.measure(grid[self.space.fits(grid)], options)[0]

    def ties(self, best: Index, options: dict[str, Any]) -> FramePoints:
        """The winner, and each timing near it whose best threshold is not clearly worse."""
        if self.goal.is_limited:
            return self.measure(np.array([best]), options)[0]
        space, is_exact = self.space, self.options["estimator"] == "exact"
        counts = space.counts(*((9, NARROW - 1) if is_exact or self.is_slow else (21, WIDE - 1)))
        windows = zip(best, _TIE_SPACINGS, counts, strict=True)
        grid = lattice.product(
            [Window(*w).indices(x) for w, x in zip(windows, space.axes, strict=True)]
        )
        grid = np.concatenate([np.array([best]), grid[space.fits(grid) & (grid != best).any(1)]])
        found, excess_se = self.measure(grid, options)
        order = np.append(0, 1 + found.gc[1:].argsort())
        best_of_timing = order[np.sort(np.unique(grid[order, :2], True, axis=0)[1])]
        excess = found.gc[best_of_timing] - found.gc[0]
        return found.take(best_of_timing[excess <= _TIE * excess_se[best_of_timing]])


def _along_limit(cost: Callable[[Index], float], best: Index, sizes: Index) -> Index:
    """A step along one axis crosses the limit, so the threshold to vacate follows every step."""

    def at_limit(index: Index) -> Index:
        return lattice.descend(cost, index, [2 if sizes[2] > 1 else 3], sizes)

    best = at_limit(best)
    for axis, step in ((1, 1), (0, 1), (3, 32), (1, 1), (3, 8)):
        while True:
            rivals = (at_limit(lattice.moved(best, axis, sign * step, sizes)) for sign in (1, -1))
            if (better := next((x for x in rivals if cost(x) < cost(best)), None)) is None:
                break
            best = better
    return best
