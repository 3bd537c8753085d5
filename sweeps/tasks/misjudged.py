"""task=misjudged: the penalty when the detector and its threshold suit the wrong p."""

from typing import Any

import numpy as np

from ... import optim
from ...detectors.contract import Detector
from ...engine.display.text import aligned, with_error
from ...engine.measures import weights_only
from ...engine.models.source import source_of
from ..cli.building import build, build_detectors, build_scenario
from ..cli.requested import refuse_unused
from ..runs.outcome import Outcome, for_each, headline, rows_by_detector
from .descriptions import describe


def run(
    detector: Any,
    scenario: Any,
    penalties: Any,
    assumed_p: Any,
    realizations: int | None,
    precision: float | None,
    seed: int,
) -> Outcome:
    scenario = build_scenario(scenario)
    refuse_unused("detector.p", "detector.*.p", reason="each of assumed_p takes its place")
    options = {
        "penalties": weights_only(build(penalties, "penalties"), "task=misjudged"),
        "realizations": realizations,
        "precision": precision,
        "seed": seed,
    }

    def evaluate(each: Detector) -> optim.MisjudgedP:
        design = (lambda assumed: each.replace(p=assumed.p)) if hasattr(each, "p") else each
        return optim.misjudged_p(design, scenario, assumed_p, **options)

    detectors = build_detectors(detector, scenario.horizon, scenario=scenario)
    results, interrupted = for_each(detectors, evaluate, lambda x: x, simulates=True)
    rows = rows_by_detector(results)
    lines = (
        [
            row["detector"],
            f"{row['assumed_p']:g}",
            f"{row['threshold']:.4g}",
            with_error(row["gp"], row["gp_se"]),
        ]
        for row in rows
    )
    worst = {label: (np.nanmax(x.gp), x.gp_se[np.nanargmax(x.gp)]) for label, x in results.items()}
    return Outcome(
        text=f"{describe(scenario)}\n\n"
        + aligned(["detector", "assumed p", "threshold", "GP (bits)"], lines),
        rows=rows,
        answer={"points": rows, "true_p": scenario.p},
        headline=headline("Worst GP over the assumed p (bits)", worst),
        title=describe(scenario),
        interrupted=interrupted,
        rate=source_of(scenario).rate,
    )
