"""The threshold of least global penalty, from grids that widen and then close in."""

from typing import Any

import numpy as np

from ..detectors.contract import Detector, check_detector
from ..engine.curve import LARGEST_THRESHOLD, THRESHOLD_GROUP, DelayCurve, delay_curve
from ..engine.driver import stopping_rule
from ..engine.scenarios import Scenario
from ..engine.simulation import REPLICATE
from ..engine.streams import check_seed, derived_seed
from .optimum import Limit, Optimum

SMALLEST_THRESHOLD = 1e-6
"""Stands for the limit from above 0. At 0 itself a CUSUM alarms on its first sample."""
PILOT_REALIZATIONS = 2000
_FIRST_TOP = {"log": 12.0, "linear": 1e6}
_WIDENING = {"log": 3.0, "linear": 1e4}
_PILOT, _REFINEMENT = 1, 2


def best_threshold(
    detector: Detector,
    scenario: Scenario,
    *,
    realizations: int | float | None = None,
    precision: float | None = None,
    seed: int = 0,
    search_seed: int = 0,
    **options: Any,
) -> Optimum:
    """Find the threshold of least global penalty, with no range to choose.

    A small pilot run finds the range, a second run picks the threshold within it, and a third
    measures the curve on fresh samples, so that a lucky dip cannot flatter the answer. The keywords
    are those of `engine.delay_curve`, and apply to the third run. The first two follow
    `search_seed`, so that runs with different seeds measure the same thresholds and can be pooled.
    After Ctrl-C the answer is the best point of the run that was interrupted.
    """
    most, precision = stopping_rule(realizations, precision)
    check_seed(seed)
    pilot = pilot_survey(detector, scenario, search_seed, options)
    if pilot.stopped == "interrupted":
        return Optimum(detector, pilot, least(pilot)[0])
    close = delay_curve(
        detector,
        scenario,
        bracket(pilot),
        realizations=most * REPLICATE // 2,
        precision=precision,
        seed=derived_seed(search_seed, _REFINEMENT),
        **options,
    )
    index, limit = least(close)
    if close.stopped == "interrupted":
        return Optimum(detector, close, index, limit)
    thresholds, index = around(close.thresholds[index], pilot, detector.scale)
    curve = delay_curve(
        detector,
        scenario,
        thresholds,
        realizations=most * REPLICATE,
        precision=precision,
        seed=seed,
        **options,
    )
    return Optimum(detector, curve, index, limit)


def pilot_survey(
    detector: Detector, scenario: Scenario, seed: int, options: dict[str, Any]
) -> DelayCurve:
    """A coarse curve from alarming at once up to thresholds that are clearly too high."""
    check_detector(detector)
    top = _FIRST_TOP[detector.scale]
    while True:
        thresholds = coarse_grid(detector.scale, top)
        curve = delay_curve(
            detector,
            scenario,
            thresholds,
            realizations=PILOT_REALIZATIONS,
            seed=derived_seed(seed, _PILOT),
            **options,
        )
        at_end = curve.censored[-1] == 1 or top == LARGEST_THRESHOLD
        if at_end or curve.stopped == "interrupted" or not _near_least(curve)[-1]:
            return curve
        top = min(top * _WIDENING[detector.scale], LARGEST_THRESHOLD)


def coarse_grid(scale: str, top: float) -> np.ndarray:
    """Every kind of threshold up to `top`. Low ones cost nothing, so only the top is sought."""
    low = list(np.geomspace(SMALLEST_THRESHOLD, 0.01, 5))
    if scale == "log":
        low = [*-np.geomspace(100, 0.1, 7), 0.0, *low]
    return np.array([*low, *np.geomspace(0.02, top, THRESHOLD_GROUP - len(low))])


def bracket(curve: DelayCurve) -> np.ndarray:
    """A fine grid over every threshold that could be the best, and one step beyond."""
    near = np.flatnonzero(_near_least(curve))
    # Thresholds that all alarm at once give the same paths, so the highest of them is enough.
    first = max(near[0] - 1, np.flatnonzero(curve.gp == curve.gp[0])[-1] * (near[0] == 0))
    return between(curve.thresholds, first, min(near[-1] + 1, len(curve.gp) - 1))


def between(thresholds: np.ndarray, first: int, last: int) -> np.ndarray:
    """Subdivide a grid from one index to another, keeping its special point just above 0."""
    places = np.linspace(first, last, THRESHOLD_GROUP)
    for special in np.flatnonzero(thresholds == SMALLEST_THRESHOLD):
        if first <= special <= last:
            places[np.abs(places - special).argmin()] = special
    fine = np.interp(places, np.arange(len(thresholds)), thresholds)
    return np.unique(fine[(fine <= 0) | (fine >= SMALLEST_THRESHOLD)])


def least(curve: DelayCurve) -> tuple[int, Limit | None]:
    """The best point of an ascending curve, or a limit that is as good within half an error."""
    best = int(curve.gp.argmin())
    tied = curve.gp <= curve.gp[best] + curve.gp_se[best] / 2
    for limit, at_limit in (
        ("lower", (curve.thresholds == SMALLEST_THRESHOLD) | (curve.thresholds == 0)),
        ("upper", (curve.censored == 1) | (curve.thresholds == LARGEST_THRESHOLD)),
    ):
        if (tied & at_limit).any():
            return int(np.flatnonzero(tied & at_limit)[0]), limit  # pyright: ignore[reportReturnType]
    return best, None


def around(threshold: float, pilot: DelayCurve, scale: str) -> tuple[np.ndarray, int]:
    """A grid over the part of `pilot` that is worth drawing, and the place of `threshold` in it."""
    grid, gp, best = pilot.thresholds, pilot.gp, int(pilot.gp.argmin())
    moved = np.flatnonzero((grid > 0) & (np.abs(gp - gp[grid > 0][0]) > 0.01 * gp[best]))
    spent = (grid > max(threshold, 0)) & ((gp > 1.8 * gp[best]) | (pilot.censored > 0.9))
    high = max(grid[spent.argmax()] if spent.any() else grid[-1], threshold)
    low = min(grid[moved[0] - 1] if moved.size else high / 100, threshold, threshold / 4)
    spacing = np.linspace if scale == "log" else np.geomspace
    thresholds = np.unique([*spacing(low, high, THRESHOLD_GROUP - 1), threshold])
    return thresholds, int(np.searchsorted(thresholds, threshold))


def neighbourhood(threshold: float, scale: str, count: int) -> tuple[np.ndarray, int]:
    """Thresholds on both sides of a positive one, and its place among them."""
    middle, reach = count // 2, 2.0 if scale == "log" else 20.0
    factors = reach ** (np.arange(-middle, middle) / middle)
    return np.minimum(threshold * factors, LARGEST_THRESHOLD), middle


def _near_least(curve: DelayCurve) -> np.ndarray:
    return curve.gp <= (curve.gp + 2 * curve.gp_se).min()
