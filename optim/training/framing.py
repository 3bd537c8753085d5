"""Where the threshold should stand before a round, and how widely to spread it there.

Tuning changes a statistic's offset and spread, so both are measured again before every round.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...detectors.support import checks
from ...engine.sequential.curve import LARGEST_THRESHOLD
from ..thresholds.survey import Survey
from .objective import STIFFNESS, STRICTNESS, Objective

_WIDEST_NAT = {"log": 0.25, "linear": 0.75}
_SLOPED = 0.01
_CLEARLY_WORSE = 0.03
_MOST_CORRECTIONS = 8


class NoSlopeError(checks.InputError):
    """The descent cannot go on from here, though it might from other parameters."""

    def __init__(self, finding: str, remedy: str = "") -> None:
        super().__init__(f"{finding} {remedy}".rstrip())
        self.finding = finding


def flat_penalty(threshold: float) -> NoSlopeError:
    is_everywhere = abs(threshold) >= LARGEST_THRESHOLD
    where = "at every threshold" if is_everywhere else f"around the threshold {threshold:.4g}"
    return NoSlopeError(
        f"The penalty is flat {where}, so it has no gradient there.",
        "Choose another start, or use method=grid.",
    )


def is_at_limit(pilots: Sequence[Survey]) -> bool:
    """Whether alarming at once, or never, is the best in every scenario."""
    return all(pilot.least(pilot.curve)[1] for pilot in pilots)


def sloped_best(pilot: Survey) -> float:
    """The best threshold at which the penalty has a slope."""
    curve = pilot.curve
    unit = curve.gp.min() if curve.measure is None else 1
    has_slope = (pilot.distances(pilot.lowest) > _SLOPED * unit) & (curve.censored < 0.99)
    has_slope[: pilot.lowest + 1] = False
    if not has_slope.any():
        raise flat_penalty(curve.thresholds[curve.gp.argmin()])
    return float(curve.thresholds[np.where(has_slope, curve.gp, np.inf).argmin()])


def first_threshold(pilots: Sequence[Survey]) -> float:
    return float(np.median([sloped_best(pilot) for pilot in pilots]))


def rescued(threshold: float, pilots: Sequence[Survey], margin: float = _CLEARLY_WORSE) -> float:
    """This threshold, unless the pilots show another better by `margin` in every scenario."""
    best = first_threshold(pilots)
    for pilot in pilots:
        curve = pilot.curve
        own, other = np.interp([threshold, best], curve.thresholds, curve.gp)
        if own - other < margin * abs(other) and threshold > floor_of(pilots):
            return threshold
    return best


def framed(
    objective: Objective, vector: np.ndarray, threshold: float, pilots: Sequence[Survey]
) -> Objective:
    """The objective in which `vector` has this threshold, with the origin and the nat there."""
    floor = floor_of(pilots)
    origin = 0.0 if 0 <= floor < threshold / 2 else floor
    if threshold <= origin:
        raise flat_penalty(threshold)
    nats = [_nat(pilot, origin, threshold) for pilot in pilots]
    nat = min(*nats, _WIDEST_NAT[objective.free.detector.scale])
    unit = (threshold - origin) / math.exp(vector[-1])
    is_relative = pilots[0].curve.measure is None or objective.constraint is not None
    spread = None if is_relative else float(np.mean([_spread(pilot) for pilot in pilots]))
    return dataclasses.replace(objective, origin=origin, unit=unit, nat=nat, spread=spread)


def on_constraint(
    objective: Objective, vector: np.ndarray, realizations: int, seeds: Iterator[int]
) -> Objective:
    """Move the threshold onto the constraint by Newton's method, and find its price there."""
    objective, seed = dataclasses.replace(objective, price=0.0), next(seeds)
    widest = _WIDEST_NAT[objective.free.detector.scale] * 2
    for _ in range(_MOST_CORRECTIONS):
        found = objective(vector, realizations, seed)
        margin, slope = found.strictness[0], found.strictness[-1]
        nat = min(1 / slope, widest) if slope > 0 else objective.nat
        is_settled = abs(margin) < 0.5 and 0.6 < nat / objective.nat < 1.6
        unit = objective.unit * math.exp(-np.clip(margin, -4, 4) * nat)
        objective = dataclasses.replace(objective, unit=unit, nat=nat)
        delay_slope = found.gradient[-1] - STIFFNESS * margin * slope
        if is_settled and slope > 0 and delay_slope > 0:
            return dataclasses.replace(objective, price=delay_slope / slope)
    raise NoSlopeError(
        "Tuning found no slope along the constraint, near the threshold "
        f"{objective.threshold(vector):.4g}, where more step_realizations might show one."
    )


def floor_of(pilots: Sequence[Survey]) -> float:
    return float(min(pilot.curve.thresholds[pilot.floor] for pilot in pilots))


def _spread(pilot: Survey) -> float:
    """The size of a measure's least value, held near what that gains over the ends of its curve."""
    gp = pilot.curve.gp
    gained = min(gp[0], gp[-1]) - gp.min() or abs(gp[0]) or np.ptp(gp)
    return np.clip(abs(gp.min()), gained / 10, 2 * gained)


def _nat(pilot: Survey, origin: float, threshold: float) -> float:
    """The change in ln(threshold - origin) that raises the strictness by 1."""
    curve = pilot.curve
    is_above = curve.thresholds > origin
    heights = np.log(curve.thresholds[is_above] - origin)
    terms = (w * np.log(getattr(curve, name) + offset) for name, (w, offset) in STRICTNESS.items())
    strictness = np.maximum.accumulate(np.sum(list(terms), 0)[is_above])
    here = np.interp(math.log(threshold - origin), heights, strictness)
    ends = np.clip([here - 0.75, here + 0.75], strictness[0], strictness[-1])
    low, high = np.interp(ends, strictness, heights)
    return float((high - low) / (ends[1] - ends[0])) if ends[1] > ends[0] else math.inf
