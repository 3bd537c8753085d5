"""task=curve: delay, false-alarm duration and global penalty against the threshold."""

from typing import Any

from ... import engine, optim
from ...detectors.contract import Detector
from ...detectors.support import checks
from ...engine.models.source import source_of
from ...engine.sequential.curve import check_thresholds
from ..cli.building import build, build_detectors, build_scenario
from ..runs.outcome import Outcome, for_each, rows_by_detector
from .descriptions import describe
from .optima import optima_answer, optima_headline, optima_ranking, optimum_table, penalty_floor


def run(
    detector: Any,
    scenario: Any,
    penalties: Any,
    thresholds: Any,
    estimator: str,
    realizations: int | None,
    precision: float | None,
    seed: int,
    fusion: Any = None,
) -> Outcome:
    scenario, penalties = build_scenario(scenario), build(penalties, "penalties")
    detectors = build_detectors(detector, scenario.horizon, fusion, scenario)
    checks.choice("estimator", estimator, ("auto", "plain", "posterior", "exact"))
    for each in detectors.values() if thresholds is not None else ():
        check_thresholds(thresholds, each.scale)
    options: dict[str, Any] = {"precision": precision, "penalties": penalties}
    options |= {"estimator": estimator, "realizations": realizations, "seed": seed}

    def evaluate(each: Detector) -> optim.Optimum:
        if thresholds is None:
            return optim.best_threshold(each, scenario, **options)
        curve = engine.delay_curve(each, scenario, thresholds, **options)
        return optim.Optimum(each, curve, int(curve.gp.argmin()))

    def figure_data() -> dict[str, Any]:
        floor = penalty_floor(scenario, penalties)
        return {} if floor is None else {"least": {"gp": floor}}

    optima, interrupted = for_each(
        detectors, evaluate, lambda optimum: optimum.curve, simulates=estimator != "exact"
    )
    table = optimum_table(optima, source_of(scenario))
    among = "" if thresholds is None else ", of those given"
    ranked, tables = ("", {}) if interrupted else optima_ranking(optima, scenario, options)
    return Outcome(
        text=f"{describe(scenario)}\nThe best threshold{among}:\n\n{table}{ranked}",
        tables=tables,
        rows=rows_by_detector({label: optimum.curve for label, optimum in optima.items()}),
        answer=optima_answer(optima),
        headline=optima_headline(optima),
        title=describe(scenario),
        figure_data=figure_data,
        interrupted=interrupted,
        rate=source_of(scenario).rate,
    )
