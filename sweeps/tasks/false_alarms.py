"""task=false_alarms: the mean time to false alarm at each threshold."""

from typing import Any

from ... import engine
from ..building import build_detectors, build_scenario
from ..outcome import MTFA_LABEL, Outcome, aligned, for_each, headline, rows_by_detector, with_error


def run(
    detector: Any,
    scenario: Any,
    thresholds: Any,
    method: str,
    realizations: int | None,
    precision: float | None,
    seed: int,
) -> Outcome:
    # The scenario only lends its SNR and p to the detector.
    build_scenario(scenario)
    detectors = build_detectors(detector)
    results, interrupted = for_each(
        detectors,
        lambda each: engine.mean_time_to_false_alarm(
            each,
            thresholds,
            method=method,
            realizations=realizations,
            precision=precision,
            seed=seed,
        ),
        lambda times: times,
    )

    def draw() -> dict[str, Any]:
        from ..study_figures import false_alarm_times

        is_linear = all(each.scale == "linear" for each in detectors.values())
        return {"mtfa_against_threshold": false_alarm_times(results, is_linear)}

    rows = rows_by_detector(results)
    lines = (
        [row["detector"], f"{row['threshold']:g}", with_error(row["mtfa"], row["mtfa_se"])]
        for row in rows
    )
    return Outcome(
        text=aligned(["detector", "threshold", "mean time to false alarm (samples)"], lines),
        rows=rows,
        answer={"points": rows},
        headline=headline(
            f"{MTFA_LABEL},\nat the last threshold",
            {label: (x.mtfa[-1], x.mtfa_se[-1]) for label, x in results.items()},
        ),
        draw=draw,
        interrupted=interrupted,
    )
