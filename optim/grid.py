"""The threshold of least global penalty, from grids that widen and then close in."""

from typing import Any

from ..detectors.contract import Detector
from ..engine.curve import delay_curve
from ..engine.driver import stopping_rule
from ..engine.scenarios import Scenario
from ..engine.simulation import REPLICATE
from ..engine.streams import check_seed, derived_seed
from .optimum import Optimum
from .survey import survey

_REFINEMENT = 2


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

    Small pilot runs find the range from the statistic's own values, in any unit. A second run picks
    the threshold within it, and a third measures the curve on fresh samples, so that a lucky dip
    cannot flatter the answer. The keywords are those of `engine.delay_curve`, and apply to the
    third run. The others follow `search_seed`, so that runs with different seeds measure the same
    thresholds and can be pooled.
    After Ctrl-C the answer is the best point of the run that was interrupted.
    """
    most, precision = stopping_rule(realizations, precision)
    check_seed(seed)
    pilot = survey(detector, scenario, search_seed, options)
    if pilot.curve.stopped == "interrupted":
        return Optimum(detector, pilot.curve, int(pilot.curve.gp.argmin()))
    close = delay_curve(
        detector,
        scenario,
        pilot.bracket(),
        realizations=most * REPLICATE // 2,
        precision=precision,
        seed=derived_seed(search_seed, _REFINEMENT),
        **options,
    )
    index, limit = pilot.least(close)
    if close.stopped == "interrupted":
        return Optimum(detector, close, index, limit)
    threshold = close.thresholds[index]
    if limit == "lower":
        threshold = pilot.lower_limit(threshold)
    thresholds, index = pilot.around(threshold, detector.scale)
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
