"""Finding the thresholds with given mean times to false alarm, by simulation."""

import dataclasses
import functools
import math

import numpy as np

from ...detectors.support.checks import InputError
from ...engine.montecarlo.progress import stage
from ...engine.montecarlo.streams import derived_seed
from ...engine.run_lengths.plain import LONGEST_PLAIN_MEAN, PlainRuns
from ...engine.run_lengths.simulated import LONGEST_MEAN, RunLengths
from ...engine.sequential.curve import LARGEST_THRESHOLD, THRESHOLD_GROUP
from . import spacing
from .survey import MOST_PILOTS
from .target_search import Goal, LogRatioToTarget, TargetThreshold

LONGEST_TARGET = LONGEST_MEAN / 10
_LONGEST_PLAIN_TARGET = LONGEST_PLAIN_MEAN // 3
_REACH, _LARGEST_STEP = 0.6, 1.0
"""In nats: how far to each side of a target a rough curve reaches, and its steps there."""
_PILOT = 3


@stage()
def meet_mean_time(goal: Goal, runs: RunLengths) -> TargetThreshold:
    def measure(levels: np.ndarray) -> LogRatioToTarget:
        (mean, error, run), used = runs.worst(levels)
        excess = np.log(mean / goal.target)
        return LogRatioToTarget(levels, excess, error / mean, run, used)

    check_reach(goal.target, runs)
    if runs.is_plain_up_to(goal.target):
        pilots = dataclasses.replace(runs.plain, seed=derived_seed(runs.plain.seed, _PILOT))
        return goal.simulate(measure, goal.bracket(functools.partial(_capped, goal, pilots)))
    thresholds, logs = rough_curve(runs, goal.scale, np.array([goal.target]))
    excess = logs - math.log(goal.target)
    above = int(np.argmax(excess > 0))
    if excess[above] - excess[above - 1] > _LARGEST_STEP:
        raise goal.jumps(thresholds[above - 1], excess[above - 1 : above + 1])
    close = np.interp(np.linspace(-_REACH, _REACH, THRESHOLD_GROUP), excess, thresholds)
    return goal.simulate(measure, np.unique(close))


def check_reach(target: float, runs: RunLengths) -> None:
    if target > LONGEST_TARGET:
        raise InputError(
            f"mtfa = {target:g} is too long to simulate; the limit is {LONGEST_TARGET:g}. Lower it."
        )
    if target > _LONGEST_PLAIN_TARGET and runs.is_plain_up_to(max(target, LONGEST_PLAIN_MEAN)):
        raise InputError(
            f"mtfa = {target:g} is too long to simulate plainly, and {runs.failure}. Lower it to "
            f"at most {_LONGEST_PLAIN_TARGET:,}."
        )


def rough_curve(runs: RunLengths, scale: str, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ascending thresholds and the logs of their means, which are dense around every target."""
    goals, longest = np.log(targets)[:, None], targets.max() * math.exp(_REACH)
    new = spacing.first_grid(scale)
    new = new[(new > 0) | (scale == "log")]
    thresholds = means = logs = np.zeros(0)
    for _ in range(MOST_PILOTS):
        # A threshold that is run again keeps its latest mean, as horizons grow along the way.
        thresholds, order = np.unique(np.append(new, thresholds), True)
        means = np.append(runs.rough(new, longest), means)[order]
        logs = np.maximum.accumulate(np.log(np.minimum(means, 1e30)))
        is_near = ((logs[:-1] < goals + _REACH) & (logs[1:] > goals - _REACH)).any(0)
        is_coarse = is_near & (np.diff(logs) > _LARGEST_STEP) & (spacing.gaps(thresholds) > 1)
        if logs[-1] < goals.max() and thresholds[-1] < LARGEST_THRESHOLD:
            new = spacing.above(thresholds[-1], scale)
        elif (coarse := np.flatnonzero(is_coarse)).size:
            new = np.union1d(spacing.split(thresholds, coarse), thresholds[coarse[-1] + 1])
            new = new[-THRESHOLD_GROUP:]
        else:
            break
    for goal in (Goal("mtfa", target, scale) for target in targets):
        if logs[0] > math.log(goal.target):
            raise goal.too_loose(logs[0] - math.log(goal.target))
        if logs[-1] <= math.log(goal.target):
            raise goal.unreached()
    return thresholds, logs


def _capped(goal: Goal, runs: PlainRuns, levels: np.ndarray) -> LogRatioToTarget:
    """Runs end soon after the target, so that a threshold which is far too high costs little."""
    pilots = runs.pilots(levels, horizon=math.ceil(2 * goal.target) + 64)
    mean = np.min([each.uncapped for each in pilots], 0)
    alarms = np.max([(1 - each.censored) * each.run.realizations for each in pilots], 0)
    error = 1 / np.sqrt(np.maximum(alarms, 1))
    return LogRatioToTarget(levels, np.log(mean / goal.target), error, pilots[0].run, "plain")
