"""Tuning a threshold, and any parameters of a detector, by gradient descent with optax."""

import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from ...detectors.contract import Detector, check_detector
from ...detectors.support import checks
from ...detectors.wrappers import Standardised
from ...engine.models.scenarios import Scenario
from ...engine.montecarlo import driver
from ...engine.montecarlo.progress import Progress, Report, reporting, stage
from ...engine.montecarlo.streams import derived_seed
from ...engine.penalties import DEFAULT_PENALTIES, Penalties
from ...engine.sequential.curve import LARGEST_THRESHOLD, THRESHOLD_GROUP, DelayCurve, delay_curve
from ...engine.sequential.smoothed import FINE_SMOOTHING, SmoothedPassage
from .grid import best_threshold, for_penalty
from .optimum import Optimum, TrainingStep
from .parameters import Parameters, flat_penalty
from .spacing import LOWEST_LINEAR, neighbourhood
from .survey import Survey, survey

if TYPE_CHECKING:
    import optax

_FIRST_SMOOTHING = {"log": 0.5, "linear": 1.5}
_LEARNING_RATE = {"log": 0.2, "linear": 0.35}
_STEPS = {"threshold alone": 50, "with parameters": 150}
_PATIENCE = 5
_DESCENT_SHARE = 0.75
_AVERAGED_SHARE = 0.3
_ALLOWED_REGRET = 0.005
_SLOPED = 0.01
_FIRST_STEP_SEED = 100


@stage()
def tune(
    detector: Detector,
    scenario: Scenario,
    *,
    start: float | None = None,
    parameters: Sequence[str] | None = None,
    steps: int | None = None,
    step_realizations: int = 2000,
    learning_rate: float | None = None,
    optimizer: "optax.GradientTransformation | None" = None,
    realizations: int | float | None = None,
    precision: float | None = None,
    seed: int = 0,
    estimator: str = "auto",
    penalties: Penalties = DEFAULT_PENALTIES,
    progress: bool | Report = True,
) -> Optimum:
    """Descend the smoothed penalty while its smoothing narrows, then measure the true one afresh.

    Args:
        start: The first threshold. By default a small pilot run supplies one.
        parameters: Names of the detector's fields to tune as well, by default its `tuned`.
        steps: By default 50 for a threshold alone, and 150 with parameters.
        step_realizations: Each step draws this many new realizations.
        learning_rate: Adam's first step size, which decays to almost 0. The threshold's height
            over the statistic's least value, and the detector's `positive` fields, move on a log
            scale.
        optimizer: An optax optimizer to use in place of Adam. It gets the gradient of ln GP.

    The other keywords are those of `engine.delay_curve`, and apply to the final measurement.
    No slope leads to alarming at once or never. If one of those is best, the answer is that of
    `best_threshold`, with its `limit` set.
    A parameter with no gradient, or a run that diverges or stops short, raises `InputError`.
    """
    check_detector(detector)
    driver.stopping_rule(realizations, precision)
    free = Parameters(detector, detector.tuned if parameters is None else parameters)
    usual_steps = _STEPS["with parameters" if free.names else "threshold alone"]
    steps = checks.whole_number("steps", usual_steps if steps is None else steps, 1, 10**6)
    step_realizations = checks.whole_number("step_realizations", step_realizations, 1, 10**9)
    optimizer = optimizer or _adam(detector.scale, learning_rate, steps)
    lowest = LOWEST_LINEAR if detector.scale == "linear" else -LARGEST_THRESHOLD
    if start is not None:
        start = checks.number("start", start, lowest, LARGEST_THRESHOLD)
    options = {"estimator": estimator, "penalties": penalties, "progress": progress}
    final = options | {"realizations": realizations, "precision": precision, "seed": seed}

    pilot = _survey(detector, scenario, seed, options)
    if start is None and not free.names and pilot.least(pilot.curve)[1]:
        return best_threshold(detector, scenario, **final)
    standard = _standardised(detector, pilot)
    start = float(standard.threshold(1)) if start is None else start
    if start <= standard.origin:
        raise flat_penalty(start)

    smoothings = np.geomspace(
        _FIRST_SMOOTHING[detector.scale], FINE_SMOOTHING[detector.scale], math.ceil(0.6 * steps)
    )
    descent = _Descent(free.pack((start - standard.origin) / standard.unit), optimizer)
    history, interrupted = [], False
    with stage(0, _DESCENT_SHARE), reporting(progress, f"tuning {detector.name}") as report:
        seconds, has_moved = 0.0, np.zeros(len(descent.path[0]), bool)
        try:
            for step in range(steps):
                current, height = free.unpack(descent.path[-1])
                threshold = standard.threshold(height)
                smoothing = smoothings[min(step, len(smoothings) - 1)]
                watched = standard.replace(detector=current)
                simulation = SmoothedPassage(
                    watched, scenario, estimator, height, smoothing, penalties
                )
                estimate, run = driver.run(
                    simulation.unchecked(varied=free.positions(simulation)),
                    realizations=step_realizations,
                    seed=derived_seed(seed, _FIRST_STEP_SEED + step),
                    progress=False,
                )
                run.finished()
                values, errors = estimate["gp"], estimate.error("gp")
                history.append(
                    TrainingStep(
                        step, threshold, float(smoothing), float(values[0]), float(errors[0])
                    )
                )
                has_moved |= values[1:] != 0
                free.check_slopes(
                    values[1:], has_moved | (step < min(_PATIENCE, steps) - 1), threshold
                )
                descent.advance(
                    free.chain_rule(descent.path[-1], values[1:]) / max(values[0], 1e-30)
                )
                seconds += run.seconds
                report(
                    Progress(
                        (step + 1) * run.realizations,
                        steps * run.realizations,
                        seconds,
                        history[-1]._asdict(),
                    )
                )
        except KeyboardInterrupt:
            interrupted = True

    averaged = 1 if interrupted else math.ceil(_AVERAGED_SHARE * steps)
    tuned, height = free.unpack(np.mean(descent.path[-averaged:], axis=0))
    if free.names and not interrupted:
        pilot = _survey(tuned, scenario, seed, options)
    if pilot.least(pilot.curve)[1] and not interrupted:
        return dataclasses.replace(best_threshold(tuned, scenario, **final), history=tuple(history))
    heights, index = neighbourhood(height, detector.scale, THRESHOLD_GROUP)
    thresholds = standard.threshold(heights).clip(lowest, LARGEST_THRESHOLD)
    final |= for_penalty(scenario)
    with stage(_DESCENT_SHARE, 0.9):
        curve = delay_curve(tuned, scenario, thresholds, **final)
    if interrupted:
        curve = dataclasses.replace(curve, stopped="interrupted")
    elif not curve.interrupted:
        with stage(0.9, 1):
            at_start = delay_curve(detector, scenario, start, **final)
        _check_converged(curve, index, at_start, pilot.curve)
    return Optimum(tuned, curve, index, history=tuple(history))


def _survey(detector: Detector, scenario: Scenario, seed: int, options: dict[str, Any]) -> Survey:
    pilot = survey(detector, scenario, seed, options)
    pilot.curve.finished()
    return pilot


def _standardised(detector: Detector, pilot: Survey) -> Standardised:
    """The detector in a form whose best threshold with a slope is 1, and whose floor is near 0."""
    curve = pilot.curve
    has_slope = (pilot.distances(pilot.lowest) > _SLOPED * curve.gp.min()) & (curve.censored < 0.99)
    has_slope[: pilot.lowest + 1] = False
    if not has_slope.any():
        raise flat_penalty(curve.thresholds[curve.gp.argmin()])
    best = curve.thresholds[np.where(has_slope, curve.gp, np.inf).argmin()]
    floor = curve.thresholds[pilot.floor]
    origin = 0.0 if 0 <= floor < best / 2 else floor
    return Standardised(detector, float(origin), float(best - origin))


class _Descent:
    """An optimizer's state, and every point that it has visited."""

    def __init__(self, first: np.ndarray, optimizer: Any) -> None:
        self.path, self.update = [first], jax.jit(optimizer.update)
        self.state = jax.jit(optimizer.init)(jnp.asarray(first, jnp.float32))

    def advance(self, gradient: np.ndarray) -> None:
        point = self.path[-1]
        change, self.state = self.update(
            gradient.astype(np.float32), self.state, point.astype(np.float32)
        )
        self.path.append(point + np.asarray(change))


def _adam(scale: str, learning_rate: float | None, steps: int) -> Any:
    import optax

    rate = _LEARNING_RATE[scale] if learning_rate is None else learning_rate
    schedule = optax.cosine_decay_schedule(
        checks.number("learning_rate", rate, 1e-9, 1e6), steps, 0.05
    )
    # Clipping and short memories, as the slope shrinks a hundredfold after a poor start.
    return optax.chain(optax.clip(0.1), optax.adam(schedule, b1=0.5, b2=0.85, eps=1e-20))


def _check_converged(
    curve: DelayCurve, index: int, at_start: DelayCurve, pilot: DelayCurve
) -> None:
    def beats_the_end(other: DelayCurve, point: int) -> bool:
        noise = 3 * math.hypot(curve.gp_se[index], other.gp_se[point])
        return curve.gp[index] - other.gp[point] > noise + _ALLOWED_REGRET * other.gp[point]

    ended = f"GP = {curve.gp[index]:.4g} at the threshold {curve.thresholds[index]:.4g}"
    if beats_the_end(at_start, 0):
        raise checks.InputError(
            f"Tuning diverged: it began at GP = {at_start.gp[0]:.4g} and ended at {ended}. "
            "Lower learning_rate, or raise step_realizations."
        )
    for other in (curve, pilot):
        if beats_the_end(other, best := int(other.gp.argmin())):
            raise checks.InputError(
                f"Tuning stopped short: it ended at {ended}, but {other.thresholds[best]:.4g} "
                f"gives {other.gp[best]:.4g}. Raise steps or learning_rate, or start nearer."
            )
