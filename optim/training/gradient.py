"""Tuning a threshold, and any parameters of a detector, by gradient."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...detectors.contract import Detector, check_detector
from ...detectors.support import checks
from ...engine.measures import Cost
from ...engine.models.scenarios import Scenario, check_scenario
from ...engine.montecarlo import driver
from ...engine.montecarlo.progress import Report, reporting, stage
from ...engine.penalties import DEFAULT_PENALTIES
from ...engine.sequential.curve import LARGEST_THRESHOLD, THRESHOLD_GROUP, DelayCurve
from ...engine.sequential.smoothed_passage import MOST_FORWARD
from ...hardware.resampling import split_recordings
from ..thresholds.grid import best_threshold
from ..thresholds.optimum import Optimum
from ..thresholds.spacing import LOWEST_LINEAR
from ..thresholds.survey import survey
from .constraint import Constraint
from .descents import QuasiNewton, Stochastic
from .framing import is_at_limit
from .objective import Objective
from .optimizers import usual_optimizer
from .parameters import Parameters
from .rounds import Course
from .verdict import Judge

if TYPE_CHECKING:
    import optax

MOST_SCENARIOS = 64
_USUALLY_HELD_OUT = 0.3
_DESCENT_SHARE = 0.75
_CURVE_NATS = 3


@stage()
def tune(
    detector: Detector,
    scenario: Scenario | Sequence[Scenario],
    *,
    start: float | None = None,
    parameters: Sequence[str] | None = None,
    pfa: float | None = None,
    mtfa: float | None = None,
    over: str = "mean",
    held_out: float | None = None,
    steps: int | None = None,
    step_realizations: int | None = None,
    learning_rate: float | None = None,
    optimizer: "optax.GradientTransformation | None" = None,
    realizations: int | float | None = None,
    precision: float | None = None,
    seed: int = 0,
    estimator: str = "auto",
    penalties: Cost = DEFAULT_PENALTIES,
    progress: bool | Report = True,
) -> Optimum:
    """Descend the smoothed penalty until that gains nothing, then measure the true one afresh.

    Args:
        scenario: One, or several that share the parameters and the threshold.
        start: The first threshold. By default a small pilot run supplies one.
        parameters: Names of the detector's fields to tune as well, by default its `tuned`. They
            stay inside its `bounds`.
        pfa, mtfa: A limit on false alarms that must hold in every scenario. The conditional delay
            is then minimised in the penalty's place, and `threshold_for` gives the threshold.
        over: Whether to minimise the "mean" over several scenarios, or the "worst".
        held_out: The last share of each recording, which is kept for the final measurement. By
            default it is 0.3 if any parameter is tuned.
        steps: The most gradients to take. If they run out, the answer's `converged` is False.
        step_realizations: The realizations of the first steps. Later ones take more.
        learning_rate: Adam's first step size. By default, up to six parameters get BFGS instead.
            With so few, BFGS also finishes what any optimizer leaves.
        optimizer: An optax optimizer to use in place of either. It gets the gradient of ln GP.
        penalties: The weights of GP, or a function of `(stop, change)` whose mean replaces it.

    The other keywords are those of `engine.delay_curve`, and apply to the final measurement.
    No slope leads to alarming at once or never. If one of those is best, the answer is that of
    `best_threshold`, with its `limit` set.
    A parameter with no gradient, or a run that diverges or stops short, raises `InputError`.
    """
    check_detector(detector)
    driver.stopping_rule(realizations, precision)
    free = Parameters(detector, detector.tuned if parameters is None else parameters)
    scenarios = _listed(scenario)
    checks.choice("over", over, ("mean", "worst"))
    seen, unseen = _split(scenarios, held_out, _USUALLY_HELD_OUT if len(free) else 0)
    if (constraint := Constraint.of(pfa, mtfa)) is not None:
        _check_constrained(constraint, free, start, seen)
    if start is not None:
        start = checks.number("start", start, _lowest(detector), LARGEST_THRESHOLD)
    descent, steps = _descent(free, optimizer, learning_rate, step_realizations, steps)
    # Only in forward mode do the slopes of further measures come at little cost.
    is_forward = len(free) < MOST_FORWARD
    objective = Objective(free, seen, over, constraint, estimator, penalties, is_forward)
    options = {"estimator": estimator, "penalties": penalties, "progress": progress}
    options |= {"realizations": realizations, "precision": precision}
    judge = Judge("gp" if constraint is None else "conditional_delay", over, seed, options)

    course = Course(objective, descent, steps, seed)
    if start is None and not len(free) and is_at_limit(course.pilots):
        return _at_limit(course, judge, unseen or seen)
    course.begin(start)
    met, interrupted = None, False
    with stage(0, _DESCENT_SHARE), reporting(progress, f"tuning {detector.name}") as report:
        try:
            course.descend(report)
            if constraint is not None:
                everywhere = [*scenarios, *unseen]
                met = constraint.met(course.detector, everywhere, seed=seed, progress=False)
        except KeyboardInterrupt:
            interrupted = True
    if constraint is None and is_at_limit(course.pilots) and not interrupted:
        best = _at_limit(course, judge, unseen or seen)
        if len(free) and not best.curve.interrupted:
            end = judge.combined(judge.curves(best.detector, seen, best.threshold))
            judge.check(end, 0, _at_start(course, judge))
        return best

    tuned, threshold = course.detector, course.threshold if met is None else met.threshold
    thresholds, index = _around(course.objective, threshold)
    with stage(_DESCENT_SHARE, 0.9):
        curves = judge.curves(tuned, unseen or seen, thresholds)
    curve, training_curve = judge.combined(curves), None
    if interrupted:
        curve = dataclasses.replace(curve, stopped="interrupted")
    elif not curve.interrupted:
        with stage(0.9, 1):
            if unseen:
                training_curve = judge.combined(judge.curves(tuned, seen, thresholds))
            at_start = _at_start(course, judge)
        trained = training_curve or curve
        rivals = [trained, course.pilots[0].curve] if len(seen) == 1 else [trained]
        judge.check(trained, index, at_start, rivals if constraint is None else [])
    return Optimum(
        tuned,
        curve,
        index,
        constraint=met,
        curves=tuple(curves) if len(curves) > 1 else (),
        training_curve=training_curve,
        **course.account(),
    )


def baseline(
    detector: Detector,
    scenario: Scenario | Sequence[Scenario],
    constraint: Constraint,
    over: str,
    held_out: float | None,
    seed: int,
    **options: Any,
) -> Optimum:
    """A detector as it is, held to a constraint and measured just as `tune` measures its rivals."""
    scenarios = _listed(scenario)
    seen, unseen = _split(scenarios, held_out, _USUALLY_HELD_OUT)
    met = constraint.met(detector, [*scenarios, *unseen], seed=seed, progress=False)
    pilot = survey(detector, seen[0], seed, options | {"precision": None, "progress": False})
    thresholds, index = pilot.around(met.threshold, detector.scale)
    judge = Judge("conditional_delay", over, seed, options)
    curves = judge.curves(detector, unseen or seen, thresholds)
    several = tuple(curves) if len(curves) > 1 else ()
    return Optimum(detector, judge.combined(curves), index, constraint=met, curves=several)


def _listed(scenario: Any) -> list[Scenario]:
    scenarios = list(scenario) if isinstance(scenario, Sequence) else [scenario]
    checks.whole_number("The number of scenarios", len(scenarios), 1, MOST_SCENARIOS)
    for each in scenarios:
        check_scenario(each)
    return scenarios


def _split(
    scenarios: list[Scenario], held_out: float | None, usual: float
) -> tuple[list[Scenario], list[Scenario]]:
    """The scenarios to train on, and those to judge on if they are others."""
    share = usual if held_out is None else checks.number("held_out", held_out, 0, 0.9)
    pairs = [split_recordings(each, share) if share else None for each in scenarios]
    if not any(pairs):
        if held_out:
            raise checks.InputError(
                f"held_out = {held_out:g} has no effect, as the scenario holds no recording. "
                "Drop it."
            )
        return scenarios, []
    pairs = [pair or (each, each) for pair, each in zip(pairs, scenarios, strict=True)]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def _check_constrained(
    constraint: Constraint, free: Parameters, start: float | None, scenarios: list[Scenario]
) -> None:
    if not len(free):
        raise checks.InputError(
            f"{constraint.name} sets the threshold, and {free.detector.name} has nothing else to "
            "tune. Name its parameters, or use threshold_for (method=auto in the command)."
        )
    if start is not None:
        raise checks.InputError(f"{constraint.name} sets the threshold, so drop start = {start}.")
    constraint.probes(free.detector, scenarios)


def _descent(
    free: Parameters, optimizer: Any, learning_rate: Any, realizations: Any, steps: Any
) -> tuple[QuasiNewton | Stochastic, int]:
    """The method, and the most steps that it may take."""
    if realizations is not None:
        realizations = checks.whole_number("step_realizations", realizations, 1, 10**9)
    if steps is not None:
        steps = checks.whole_number("steps", steps, 1, 10**6)
    if optimizer is None and learning_rate is None and len(free) <= QuasiNewton.most_numbers:
        return QuasiNewton(realizations), steps or QuasiNewton.usual_steps
    if optimizer is None:
        optimizer = usual_optimizer(free.detector.scale, len(free), learning_rate)
    elif learning_rate is not None:
        raise checks.InputError("An optimizer has its own step size, so drop learning_rate.")
    steps = steps or Stochastic.usual_steps
    descent = Stochastic(optimizer, realizations, steps)
    descent.check(len(free) + 1)
    return descent, steps


def _at_start(course: Course, judge: Judge) -> DelayCurve | None:
    """How the detector did as it was given, unless it had no threshold to start from."""
    if not course.first_thresholds:
        return None
    of, thresholds = course.objective, np.unique(course.first_thresholds)
    return judge.combined(judge.curves(of.free.detector, of.scenarios, thresholds))


def _at_limit(course: Course, judge: Judge, scenarios: list[Scenario]) -> Optimum:
    """The grid's answer. With several scenarios, the best of those that it gives for each."""
    detector = course.detector
    found = [best_threshold(detector, x, seed=judge.seed, **judge.options) for x in scenarios]
    best = found[0]
    if len(found) > 1:
        curves = judge.curves(detector, scenarios, [each.threshold for each in found])
        index = int((curve := judge.combined(curves)).gp.argmin())
        best = Optimum(detector, curve, index, found[index].limit, curves=tuple(curves))
    return dataclasses.replace(best, **course.account())


def _around(objective: Objective, threshold: float) -> tuple[np.ndarray, int]:
    """Thresholds on both sides of this one, and its place among them."""
    middle = THRESHOLD_GROUP // 2
    nats = _CURVE_NATS * np.arange(-middle, middle) / middle
    thresholds = threshold + (threshold - objective.origin) * np.expm1(objective.nat * nats)
    return thresholds.clip(_lowest(objective.free.detector), LARGEST_THRESHOLD), middle


def _lowest(detector: Detector) -> float:
    return LOWEST_LINEAR if detector.scale == "linear" else -LARGEST_THRESHOLD
