"""task=curve: delay, false-alarm duration and global penalty against the threshold."""

from typing import Any

from ... import engine, optim
from ...detectors.contract import Detector
from ...engine.curve import check_thresholds
from ..building import build, build_detectors, call
from ..curve_figures import delay_against_false_alarms, penalty_against_threshold
from ..optima import describe, optimum_answer, optimum_table
from ..outcome import Outcome, result_rows


def run(
    detector: Any,
    scenario: Any,
    thresholds: Any,
    penalties: Any,
    estimator: str,
    realizations: int | None,
    precision: float | None,
    seed: int,
) -> Outcome:
    scenario = build(scenario, "scenario")
    detectors = build_detectors(detector)
    options = {
        "penalties": call(engine.Penalties, penalties, "penalties."),
        "estimator": estimator,
        "realizations": realizations,
        "precision": precision,
        "seed": seed,
    }
    # Refuse now what would otherwise fail after the first detectors have run.
    for each in detectors.values():
        each.for_horizon(scenario.horizon)
        if thresholds is not None:
            check_thresholds(thresholds, each.scale)

    def evaluate(each: Detector) -> optim.Optimum:
        if thresholds is None:
            return optim.best_threshold(each, scenario, **options)
        curve = engine.delay_curve(each, scenario, thresholds, **options)
        return optim.Optimum(each, curve, int(curve.gp.argmin()))

    optima: dict[str, optim.Optimum] = {}
    try:
        for label, each in detectors.items():
            optima[label] = evaluate(each)
            if optima[label].curve.stopped == "interrupted":
                raise KeyboardInterrupt
        interrupted = False
    except KeyboardInterrupt:
        if not optima:
            raise
        interrupted = True

    title = describe(scenario)
    answers = {label: optimum_answer(optimum) for label, optimum in optima.items()}
    winner = min(optima, key=lambda label: optima[label].gp)
    among = "" if thresholds is None else ", of those given"
    return Outcome(
        text=f"{title}\nThe best threshold of each detector{among}:\n\n{optimum_table(optima)}",
        rows=[row for label in optima for row in result_rows(optima[label].curve, detector=label)],
        answer={"detector": winner, **answers[winner], "detectors": answers},
        figures={
            "dd_against_dfa": delay_against_false_alarms(optima, f"{title}; 95% bands"),
            "gp_against_threshold": penalty_against_threshold(optima, f"{title}; 95% bands"),
        },
        interrupted=interrupted,
    )
