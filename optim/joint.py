"""The sensing time, transmission time and thresholds of least global cost."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np

from ..detectors import checks
from ..detectors.contract import Detector
from ..engine.driver import stopping_rule
from ..engine.exact import EXACT_PRECISION
from ..engine.frames import exact
from ..engine.frames.costs import ESTIMATORS, FramePoints, check_point_count, measure
from ..engine.frames.radio import Scheme
from ..engine.frames.scenario import Switching
from ..engine.frames.simulation import NARROW, WIDE
from ..engine.penalties import DEFAULT_PENALTIES, Penalties
from ..engine.streams import check_seed, derived_seed
from . import lattice
from .frame_space import FrameSpace
from .lattice import Index, Window

METHODS = ("zoom", "exhaustive", "alternating")
DEFAULT_PRECISION = 0.0025
_ROUGH = {"realizations": 1000, "precision": None, "estimator": "auto"}
# Steps in the logarithms of Tse, Ttr and the two thresholds.
_ROUGH_SPACINGS = (0.25, 0.25, 0.1, 0.1)
_FINE_SPACINGS = (0.1, 0.08, 0.04, 0.04)
_TIE_SPACINGS = (0.05, 0.05, 0.04, 0.04)
_TIE = 1.96
_TIMING_REACH = 4


@dataclasses.dataclass(frozen=True)
class JointOptimum:
    """The winner of a search, and its cost on samples that took no part in choosing it."""

    t_se: int
    t_tr: int
    threshold: float
    resume_threshold: float
    gc: float
    gc_se: float
    exact_gc: float | None
    """From the Markov chain, for CUSUM."""
    ties: FramePoints = dataclasses.field(repr=False)
    """The winner, then each nearby timing that those samples cannot tell from it."""
    surface: FramePoints | None = dataclasses.field(repr=False)
    """Every point of an exhaustive search, or those around the winner if `surface` was set."""

    @property
    def interrupted(self) -> bool:
        return any(each and each.stopped == "interrupted" for each in (self.ties, self.surface))


def joint_search(
    detector: Detector,
    scenario: Switching,
    *,
    t_se: Any = None,
    t_tr: Any = None,
    frame: int | None = None,
    thresholds: Any = None,
    resume_thresholds: Any = None,
    method: str = "zoom",
    surface: bool = False,
    resume: Detector | None = None,
    sample_by_sample: bool = False,
    guard: int = 1,
    realizations: int | float | None = None,
    precision: float | None = None,
    seed: int = 0,
    search_seed: int = 0,
    estimator: str = "auto",
    penalties: Penalties = DEFAULT_PENALTIES,
    progress: bool = True,
) -> JointOptimum:
    """Find the frame timing and thresholds of least GC.

    Args:
        t_se, t_tr, thresholds, resume_thresholds: A number holds one fixed, a list gives its
            candidates, and None leaves it free, with no range to choose.
        frame: Holds the frame size fixed, in place of `t_tr`.
        method: "zoom" closes in on shared random numbers, and for CUSUM ends on the exact cost.
            "exhaustive" measures every point. "alternating" searches one axis at a time.
        surface: Whether to measure the cost around the winner too, for a figure.
        seed: That of the samples that measure the winner. `search_seed` gives those that choose it.

    The other keywords are those of `engine.frame_costs`. The default precision is 0.0025.
    """
    checks.choice("method", method, METHODS)
    checks.choice("estimator", estimator, ESTIMATORS)
    checks.instance("penalties", penalties, Penalties, "engine.Penalties(0.5, 0.14)")
    stopping_rule(realizations, precision)
    check_seed(seed)
    scheme = Scheme.of(detector, scenario, guard, sample_by_sample, resume)
    space = FrameSpace.of(scheme, t_se, t_tr, frame, thresholds, resume_thresholds)
    limits = {"realizations": realizations, "precision": precision}
    if realizations is None and precision is None and estimator != "exact":
        limits = {"realizations": 10**6, "precision": DEFAULT_PRECISION}
    options = {
        "estimator": estimator,
        "penalties": penalties,
        "progress": progress,
        "of_least": True,
    }
    search = _Search(space, options | limits | {"seed": derived_seed(search_seed, 0)})

    whole = None
    if method == "exhaustive":
        best, whole = search.exhaustive()
    else:
        best = search.zoom() if method == "zoom" else search.alternating()
    is_stopped = whole is not None and whole.stopped == "interrupted"
    ties = search.ties(best, (_ROUGH if is_stopped else {}) | {"seed": seed})
    if surface and whole is None and ties.stopped != "interrupted":
        whole = search.sketch(best)
    return JointOptimum(
        int(ties.t_se[0]),
        int(ties.t_tr[0]),
        float(ties.threshold[0]),
        float(ties.resume_threshold[0]),
        float(ties.gc[0]),
        float(ties.gc_se[0]),
        search.exact_cost(best, EXACT_PRECISION) if search.is_solvable else None,
        ties,
        whole,
    )


class _Search:
    def __init__(self, space: FrameSpace, options: dict[str, Any]) -> None:
        self.space, self.options = space, options
        self.is_slow = space.scheme.sample_by_sample
        self.is_solvable = exact.is_solvable(space.scheme) and not any(
            axis[0] <= 0 for axis in space.axes[2:]
        )
        self.exact_cost = functools.cache(self._exact_cost)

    def measure(
        self, indices: np.ndarray, options: dict[str, Any]
    ) -> tuple[FramePoints, np.ndarray]:
        return measure(self.space.scheme, self.space.points(indices), **self.options | options)

    def costs(self, indices: np.ndarray, **options: Any) -> np.ndarray:
        fits, costs = self.space.fits(indices), np.full(len(indices), np.inf)
        if fits.any():
            found, _ = self.measure(indices[fits], options)
            if found.stopped == "interrupted":
                raise KeyboardInterrupt
            costs[fits] = found.gc
        return costs

    def _exact_cost(self, index: Index, precision: float | None = None) -> float:
        if not self.space.fits(np.array([index]))[0]:
            return math.inf
        times = exact.durations(
            self.space.scheme, self.space.points(np.array([index]))[0], precision
        )
        return float(self.options["penalties"].total(*times.values))

    def locate(self) -> Index:
        """Roughly where the optimum is, by frames, which take far fewer steps than samples."""
        space = self.space.by_frames()
        costs = functools.partial(_Search(space, self.options).costs, **_ROUGH)
        windows = space.first_windows(space.counts(49, WIDE))
        return lattice.zoom(costs, space.axes, windows, space.counts(25, WIDE), _ROUGH_SPACINGS)

    def zoom(self) -> Index:
        best = self.locate()
        if self.is_solvable:
            return self._descend_exactly(best)
        counts = self.space.counts(*((9, 12) if self.is_slow else (25, WIDE)))
        windows = [Window(*each) for each in zip(best, _ROUGH_SPACINGS, counts, strict=True)]
        return lattice.zoom(self.costs, self.space.axes, windows, counts, _FINE_SPACINGS)

    def _descend_exactly(self, best: Index) -> Index:
        cost, sizes = self.exact_cost, self.space.sizes

        def best_at_its_sensing_time(index: Index) -> Index:
            while True:
                index = lattice.descend(cost, index, [a for a in (2, 3) if sizes[a] > 1], sizes)
                # The last partial frame makes the cost jagged in Ttr, so that axis is scanned.
                steps = sorted(range(-_TIMING_REACH, _TIMING_REACH + 1), key=abs)
                nearby = min((lattice.moved(index, 1, step, sizes) for step in steps), key=cost)
                if nearby == index:
                    return index
                index = nearby

        best = best_at_its_sensing_time(lattice.descend(cost, best, [0], sizes))
        for step in (1, -1):
            while cost(
                rival := best_at_its_sensing_time(lattice.moved(best, 0, step, sizes))
            ) < cost(best):
                best = rival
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
            centre, best = best, tuple(grid[np.nanargmin(found.gc)].tolist())
            is_on_edge = any(
                at in (line[0], line[-1]) and at not in (0, size - 1, old)
                for at, old, line, size in zip(best, centre, lines, space.sizes, strict=True)
            )
            if not is_on_edge or found.stopped == "interrupted":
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
        space, is_exact = self.space, self.options["estimator"] == "exact"
        counts = space.counts(*((9, NARROW - 1) if is_exact or self.is_slow else (21, WIDE - 1)))
        windows = zip(best, _TIE_SPACINGS, counts, strict=True)
        grid = lattice.product(
            [Window(*w).indices(x) for w, x in zip(windows, space.axes, strict=True)]
        )
        grid = np.concatenate([[best], grid[space.fits(grid) & (grid != best).any(1)]])
        found, excess_se = self.measure(grid, options)
        order = np.append(0, 1 + found.gc[1:].argsort())
        best_of_timing = order[np.sort(np.unique(grid[order, :2], True, axis=0)[1])]
        excess = found.gc[best_of_timing] - found.gc[0]
        return found.take(best_of_timing[excess <= _TIE * excess_se[best_of_timing]])
