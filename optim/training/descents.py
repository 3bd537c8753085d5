"""Two ways down the objective. Each goes for a round, and says how much that round gained."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy

from ...detectors.support import checks
from .objective import Evaluation, Objective

TOLERANCE = 0.001
"""A round that lowers the penalty by less than this share has gained nothing."""
_MOST_FAILURES, _MOST_STEPS_PER_NUMBER, _LONGEST_STEP = 4, 10, 4.0
_MOST_DOUBLINGS = 10
_VALLEY_GRADIENTS, _VALLEY_FIRST_STEP = 10, 0.1
_NEARBY = 0.05
"""A step that fails by more than this says little about the curvature where it began."""

Note = Callable[[Objective, np.ndarray, Evaluation], None]
"""Hears of the point in hand, once for each gradient."""


class Level(NamedTuple):
    """How finely a round works. Tuning moves to the next level when a round gains too little."""

    band: float
    effort: int
    """A factor on the realizations of a step."""
    least_gain: float
    rate: float = 1.0
    """A factor on an optimizer's updates."""


class QuasiNewton:
    """BFGS on one set of samples for each round, whose gain is thus a test on fresh ones.

    A parameter mostly shifts the statistic, which makes the penalty a narrow valley. So the
    threshold goes along with each parameter as far as keeps the detector equally strict.
    """

    levels = (Level(2, 1, 0.03), Level(1, 4, 0.01), Level(0.6, 16, 0.004), Level(0.6, 64, 0.004))
    first_final = 2
    """The first level that is fine enough to end at."""
    usual_steps = 400
    most_numbers = 6

    def __init__(self, realizations: int | None) -> None:
        self.realizations = realizations or 2000

    def round(
        self,
        objective: Objective,
        start: np.ndarray,
        level: Level,
        steps: int,
        seeds: Iterator[int],
        note: Note,
    ) -> tuple[np.ndarray, float]:
        count, seed = self.realizations * level.effort, next(seeds)
        evaluate = functools.partial(objective, realizations=count, seed=seed)
        best = first = _Point(start, evaluate(start))

        def descend(origin: _Point) -> None:
            nonlocal best, steps
            most = min(steps, _MOST_STEPS_PER_NUMBER * len(start))
            for point in itertools.islice(_bfgs(objective, evaluate, origin), most):
                best, steps = min(best, point, key=lambda each: each.found.loss), steps - 1
                note(objective, *best)

        descend(first)
        # Beside a bound, the slope is too small to lead back from it.
        inside = objective.free.off_bounds(best.vector[:-1], best.found.gradient[:-1])
        if steps and inside is not None:
            vector = np.append(inside, best.vector[-1])
            with contextlib.suppress(checks.InputError):
                descend(_Point(vector, evaluate(vector)))
        return best.vector, first.found.merit - best.found.merit if steps else math.inf


class _Point(NamedTuple):
    vector: np.ndarray
    found: Evaluation


def _bfgs(
    objective: Objective, evaluate: Callable[[np.ndarray], Evaluation], here: _Point
) -> Iterator[_Point]:
    """Yield the best point after each evaluation. Steps stay within a reach that success widens."""
    yield here
    axes = _axes(objective, *here)
    # Too long a first step costs one more try, and too short a one would end the round.
    inverse = np.diag(np.append(np.full(len(axes) - 1, 100.0), 8.0))
    reach, failures = 1.0, 0
    while failures <= _MOST_FAILURES:
        slope = here.found.gradient @ axes
        step = -inverse @ slope
        step *= min(1, reach / max(np.linalg.norm(step), 1e-30))
        if (promised := -slope @ step) < TOLERANCE / 10:
            return
        try:
            there = _Point(vector := here.vector + axes @ step, evaluate(vector))
            rise = there.found.loss - here.found.loss
        except checks.InputError:
            there, rise = here, math.inf
        if rise < _NEARBY:
            inverse = _updated(inverse, step, there.found.gradient @ axes - slope)
        if rise < 0:
            here, failures = there, 0
            reach = min(max(reach, 2 * np.linalg.norm(step)), _LONGEST_STEP)
        else:
            # To the least of a parabola through both values.
            reach = np.linalg.norm(step) * max(promised / (2 * (promised + rise)), 0.25)
            failures += 1
        yield here


def _axes(objective: Objective, point: np.ndarray, found: Evaluation) -> np.ndarray:
    """As columns, a fair step in each parameter, whatever its unit, and one in the threshold."""
    shifts, own = found.strictness[1:-1], found.strictness[-1]
    sizes = _fair_steps(objective.free.usual_steps(point[:-1]), found)
    axes = np.diag(np.append(sizes, objective.nat))
    axes[-1, :-1] = -sizes * shifts / max(own, 0.2 / objective.nat)
    return axes


def _fair_steps(longest: np.ndarray, found: Evaluation) -> np.ndarray:
    """These steps in the parameters, shortened to change the strictness by 3 at most."""
    return np.minimum(longest, 3 / np.maximum(abs(found.strictness[1:-1]), 1e-300))


def _updated(inverse: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """The inverse Hessian after the gradient has changed so along a step."""
    if (curvature := step @ change) <= 0:
        return 2 * inverse
    projection = np.eye(len(step)) - np.outer(step, change) / curvature
    return projection @ inverse @ projection.T + np.outer(step, step) / curvature


def _along_valley(
    evaluate: Callable[[np.ndarray], Evaluation], start: np.ndarray, units: np.ndarray
) -> np.ndarray:
    """The way that a few steps of L-BFGS take. In a narrow valley, the gradient points across."""
    seen = {math.inf: np.zeros(len(start))}

    def loss(step: np.ndarray) -> tuple[float, np.ndarray]:
        found = evaluate(start + units * step)
        seen[found.loss] = units * step
        return found.loss, units * found.gradient

    limits = {"maxfun": _VALLEY_GRADIENTS, "maxls": _MOST_FAILURES}
    with contextlib.suppress(checks.InputError):
        scipy.optimize.minimize(loss, 0 * start, jac=True, method="L-BFGS-B", options=limits)
    return seen[min(seen)]


class Stochastic:
    """An optax optimizer on fresh samples at each step. A round ends at the mean of its last half.

    Its gain is measured between its two ends, on one more set of samples.
    """

    levels = (
        Level(2, 1, 0.015),
        Level(1.5, 1, 0.006, rate=0.5),
        Level(1, 1, 0.003, rate=0.25),
        Level(0.8, 2, TOLERANCE, rate=0.1),
    )
    first_final = 3
    usual_steps = 1200
    _ROUND, _TEST_EFFORT, _SLOPE_EFFORT = 50, 30, 8

    def __init__(self, optimizer: Any, realizations: int | None, steps: int) -> None:
        import optax

        checks.instance("optimizer", optimizer, optax.GradientTransformation, "optax.adam(0.01)")
        self.optimizer = optax.with_extra_args_support(optimizer)
        self.update, self.state = jax.jit(self.optimizer.update), None
        self.realizations = realizations or 1000
        self.length = min(self._ROUND, math.ceil(steps / len(self.levels)))

    def check(self, size: int) -> None:
        """Refuse an optimizer that needs more than a loss and its gradient."""
        point = jnp.zeros(size, jnp.float32)
        try:
            jax.eval_shape(lambda: self._updates(point, 0.0, self.optimizer.init(point), point))
        except (TypeError, ValueError, AttributeError) as error:
            first_line = str(error).partition("\n")[0]
            raise checks.InputError(
                "The optimizer must work from a vector's loss and gradient alone, as each step has "
                f"new samples, but it raised: {first_line.rstrip('.')}. Turn any line search off, "
                "as in optax.lbfgs(0.1, linesearch=None), or leave optimizer out, which runs BFGS "
                "for a few parameters."
            ) from error

    def round(
        self,
        objective: Objective,
        start: np.ndarray,
        level: Level,
        steps: int,
        seeds: Iterator[int],
        note: Note,
    ) -> tuple[np.ndarray, float]:
        steps, point, total = min(steps, self.length), start, np.zeros_like(start)
        for step in range(steps):
            here = objective(point, self.realizations * level.effort, next(seeds))
            note(objective, point, here)
            if self.state is None:
                self._begin(objective, point, here)
            gradient, now = np.float32(here.gradient * self.units), np.float32(point / self.units)
            change, self.state = self._updates(gradient, here.loss, self.state, now)
            point = point + level.rate * self.units * np.asarray(change)
            try:
                objective.detector(point)
            except checks.InputError as error:
                remedy = "Lower learning_rate, or declare bounds in the detector's class."
                raise checks.InputError(f"Tuning diverged: {error} {remedy}") from error
            total += point * (step >= steps // 2)
        end = total / (steps - steps // 2)
        if steps < self._ROUND:
            # So short a round would gain little even far from the end.
            return end, math.inf
        test = self.realizations * self._TEST_EFFORT, next(seeds)
        before, after = (objective(x, *test, slopes=False).merit for x in (start, end))
        return end, before - after

    def searched(
        self, objective: Objective, start: np.ndarray, end: np.ndarray, seeds: Iterator[int]
    ) -> tuple[np.ndarray, float]:
        """The best point along the gradient at a round's end, its way or its valley, and the gain.

        The lengths tried follow from the slope, so they owe nothing to the optimizer's step size.
        """
        count = self.realizations * self._SLOPE_EFFORT
        sloped = functools.partial(objective, realizations=count, seed=next(seeds))
        gradient = sloped(end).gradient
        count, seed = self.realizations * self._TEST_EFFORT, next(seeds)
        evaluate = functools.partial(objective, realizations=count, seed=seed, slopes=False)
        best = first = _Point(end, evaluate(end))

        def directions() -> Iterator[np.ndarray]:
            yield from (gradient * self.units**2, end - start)
            if first.found.merit - best.found.merit < TOLERANCE:
                yield _along_valley(sloped, end, _VALLEY_FIRST_STEP * self.units)

        for direction in directions():
            if not (slope := gradient @ direction):
                continue
            # On a parabola, this step gains the tolerance if any does.
            step, last = -2 * TOLERANCE / slope * direction, first
            with contextlib.suppress(checks.InputError):
                for doublings in range(_MOST_DOUBLINGS):
                    there = _Point(vector := end + 2**doublings * step, evaluate(vector))
                    if not there.found.loss < last.found.loss:
                        break
                    last = there
            best = min(best, last, key=lambda each: each.found.loss)
        return best.vector, first.found.merit - best.found.merit

    def _begin(self, objective: Objective, point: np.ndarray, found: Evaluation) -> None:
        """Choose the units in which the optimizer sees the vector. A network keeps its own."""
        self.units = np.ones(len(point))
        if objective.measures_strictness:
            self.units[:-1] = _fair_steps(2 * objective.free.usual_steps(point[:-1]), found)
        self.state = jax.jit(self.optimizer.init)(np.float32(point / self.units))

    def _updates(self, gradient: Any, loss: float, state: Any, point: Any) -> Any:
        return self.update(gradient, state, point, value=np.float32(loss), grad=gradient)
