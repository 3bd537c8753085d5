"""task=false_alarms: the mean time to false alarm at each threshold."""

from typing import Any

from ... import engine
from ...engine.models.link import Link
from ..cli.building import build_detectors, build_scenario
from ..cli.scenario_keys import refuse_beyond_noise
from ..runs.outcome import (
    MTFA_LABEL,
    Outcome,
    aligned,
    for_each,
    headline,
    rows_by_detector,
    with_error,
)


def run(
    detector: Any,
    scenario: Any,
    thresholds: Any,
    method: str,
    realizations: int | None,
    precision: float | None,
    seed: int,
) -> Outcome:
    scenario = build_scenario(scenario)
    refuse_beyond_noise(scenario)
    detectors = build_detectors(detector)
    results, interrupted = for_each(
        detectors,
        lambda each: engine.mean_time_to_false_alarm(
            each,
            thresholds,
            scenario=scenario,
            method=method,
            realizations=realizations,
            precision=precision,
            seed=seed,
        ),
        lambda times: times,
    )

    def draw() -> dict[str, Any]:
        from ..figures.study_figures import false_alarm_times

        is_linear = all(each.scale == "linear" for each in detectors.values())
        return {"mtfa_against_threshold": false_alarm_times(results, is_linear)}

    rows = rows_by_detector(results)
    lines = (
        [row["detector"], f"{row['threshold']:g}", with_error(row["mtfa"], row["mtfa_se"])]
        for row in rows
    )
    table = aligned(["detector", "threshold", "mean time to false alarm (samples)"], lines)
    return Outcome(
        text=f"{_describe_noise(scenario)}\n\n{table}",
        rows=rows,
        answer={"points": rows},
        headline=headline(
            f"{MTFA_LABEL},\nat the last threshold",
            {label: (x.mtfa[-1], x.mtfa_se[-1]) for label, x in results.items()},
        ),
        draw=draw,
        interrupted=interrupted,
    )


def _describe_noise(scenario: engine.Scenario) -> str:
    if not scenario.has_white_noise:
        return f"The noise of {type(scenario).__name__}"
    if isinstance(scenario, Link) and scenario.noise_uncertainty_db:
        return f"White noise at its worst power within {scenario.noise_uncertainty_db:g} dB"
    return "White noise of known power"
