"""task=false_alarms: the mean time to false alarm at each threshold."""

from typing import Any

from ... import engine
from ...engine.display.names import axis_label
from ...engine.display.text import aligned, with_error
from ...engine.models.source import source_of
from ..cli.building import build_detectors, build_scenario
from ..cli.scenario_keys import refuse_beyond_noise
from ..runs.outcome import Outcome, for_each, headline, in_brackets, rows_by_detector
from .descriptions import noise_phrases


def run(
    detector: Any,
    scenario: Any,
    thresholds: Any,
    method: str,
    estimator: str,
    realizations: int | None,
    precision: float | None,
    seed: int,
    fusion: Any = None,
) -> Outcome:
    scenario = build_scenario(scenario)
    refuse_beyond_noise(scenario)
    detectors = build_detectors(detector, 1, fusion, scenario)
    results, interrupted = for_each(
        detectors,
        lambda each: engine.mean_time_to_false_alarm(
            each,
            thresholds,
            scenario=scenario,
            method=method,
            estimator=estimator,
            realizations=realizations,
            precision=precision,
            seed=seed,
        ),
        lambda times: times,
    )

    rows, rate = rows_by_detector(results), source_of(scenario).rate
    lines = (
        [
            row["detector"],
            f"{row['threshold']:g}",
            with_error(row["mtfa"], row["mtfa_se"]) + in_brackets(row["mtfa"], rate),
        ]
        for row in rows
    )
    table = aligned(["detector", "threshold", "mean time to false alarm (samples)"], lines)
    return Outcome(
        text=f"{_describe_noise(scenario)}\n\n{table}",
        rows=rows,
        answer={"points": rows},
        headline=headline(
            f"{axis_label('mtfa')},\nat threshold {rows[-1]['threshold']:g}",
            {label: (x.mtfa[-1], x.mtfa_se[-1]) for label, x in results.items()},
        ),
        title=_describe_noise(scenario),
        interrupted=interrupted,
        rate=rate,
    )


def _describe_noise(scenario: engine.Scenario) -> str:
    source = source_of(scenario)
    others = noise_phrases(source.unchecked(noise_uncertainty_db=0))
    name = "White noise" if scenario.has_white_noise else f"The noise of {type(scenario).__name__}"
    if source.noise_uncertainty_db:
        name += f" at its worst power within {source.noise_uncertainty_db:g} dB"
    elif scenario.has_white_noise:
        name += " of known power"
    return ", ".join([name, *others])
