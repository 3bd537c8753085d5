"""The threshold of least global penalty, from grids that widen and then close in."""

from typing import Any

from ...detectors.contract import Detector
from ...engine.models.scenarios import Scenario, check_scenario
from ...engine.montecarlo.driver import stopping_rule
from ...engine.montecarlo.progress import stage
from ...engine.montecarlo.simulation import REPLICATE
from ...engine.montecarlo.streams import check_seed, derived_seed
from ...engine.penalties import DEFAULT_PENALTIES
from ...engine.sequential.curve import delay_curve
from .exact_search import exact_threshold
from .optimum import Optimum
from .survey import PILOT_REALIZATIONS, survey

_REFINEMENT = 2
_USUAL_REALIZATIONS = 10_000


def for_penalty(scenario: Scenario) -> dict[str, Any]:
    """Keywords for a curve whose GP alone is read. Rare alarms touch it if changes are as rare."""
    check_scenario(scenario)
    return {"rare_alarms": scenario.seldom_changes}


@stage()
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
    if options.get("estimator") == "exact":
        penalties = options.get("penalties", DEFAULT_PENALTIES)
        return exact_threshold(
            detector, scenario, with_curve=True, precision=precision, penalties=penalties
        )
    most, precision = stopping_rule(realizations, precision)
    check_seed(seed)
    searching = options | for_penalty(scenario)
    pilot_end = PILOT_REALIZATIONS / (
        PILOT_REALIZATIONS + 1.5 * (realizations or _USUAL_REALIZATIONS)
    )
    close_end = pilot_end + (1 - pilot_end) / 3
    with stage(0, pilot_end):
        pilot = survey(detector, scenario, search_seed, searching)
    if pilot.curve.interrupted:
        return Optimum(detector, pilot.curve, int(pilot.curve.gp.argmin()))
    with stage(pilot_end, close_end):
        close = delay_curve(
            detector,
            scenario,
            pilot.bracket(),
            realizations=most * REPLICATE // 2,
            precision=precision,
            seed=derived_seed(search_seed, _REFINEMENT),
            **searching,
        )
    index, limit = pilot.least(close)
    if close.interrupted:
        return Optimum(detector, close, index, limit)
    threshold = close.thresholds[index]
    if limit == "lower":
        threshold = pilot.lower_limit(threshold)
    thresholds, index = pilot.around(threshold, detector.scale)
    limits: dict[str, Any] = {"realizations": most * REPLICATE, "precision": precision}
    # A second run would double the time of a costly detector, for the far end of its curve alone.
    limits["rare_alarms"] = detector.chain() is not None or scenario.seldom_changes
    with stage(close_end, 1):
        curve = delay_curve(detector, scenario, thresholds, seed=seed, **limits | options)
    return Optimum(detector, curve, index, limit)
