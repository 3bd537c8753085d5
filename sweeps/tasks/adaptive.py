"""task=adaptive: fixed and adaptive thresholds when the SNR is unknown."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from ... import engine, optim
from ...detectors.change.adaptive import Adaptive
from ...detectors.change.m_shiryaev import MOST_CHARTS
from ...detectors.contract import Detector
from ...detectors.support import checks
from ...engine.display.text import aligned, with_error
from ...engine.measures import weights_only
from ...engine.models.source import source_keywords
from ...engine.montecarlo.progress import parts, stage
from ..cli.building import build, build_detectors, build_scenario
from ..cli.requested import refuse_unused
from ..cli.scenario_keys import refuse_fading
from ..runs.outcome import Outcome, for_each, headline, result_rows, rows_by_detector


class _Study(NamedTuple):
    table: optim.ThresholdTable
    rules: optim.UnknownSnr
    errors: dict[tuple[float, str], engine.SnrError]


def run(
    detector: Any,
    scenario: Any,
    penalties: Any,
    true_snr_db: Any,
    table_snr_db: Any,
    change: Any,
    realizations: int | None,
    precision: float | None,
    seed: int,
) -> Outcome:
    scenario = build_scenario(scenario, engine.Appearance)
    refuse_fading(scenario, "the true SNRs do not fade, and the fixed rule always assumes Rayleigh")
    refuse_unused("scenario.shadowing_db", reason="the true SNRs are fixed")
    detectors = build_detectors(detector, scenario.horizon, scenario=scenario)
    options = {
        "penalties": weights_only(build(penalties, "penalties"), "task=adaptive"),
        "realizations": realizations,
        "precision": precision,
        "seed": seed,
    }
    truths = np.unique(
        checks.number_list("true_snr_db", true_snr_db, *checks.SNR_LIMITS_DB, MOST_CHARTS)
    )
    change = min(round(1 / scenario.p), scenario.horizon // 2) if change is None else change
    steady = source_keywords(scenario) | {"fading": "none", "doppler": 0, "shadowing_db": 0}
    at_change = engine.FixedChange(change=change, horizon=scenario.horizon, **steady)
    shown: list[float] = np.unique(truths[[0, len(truths) // 2, -1]]).tolist()

    def evaluate(each: Detector) -> _Study:
        # This fails at once for a detector that makes no estimate, so it goes first.
        estimates = Adaptive(each, [0], [1]).with_each_estimate()
        with stage(0, 0.2):
            errors = {
                (snr_db, estimate): engine.snr_error(
                    estimates[estimate],
                    at_change.replace(snr_db=snr_db),
                    realizations=realizations or (8000 if each.bounded else 1000),
                    seed=seed,
                ).finished()
                for snr_db, estimate in parts(list(itertools.product(shown, estimates)))
            }
        with stage(0.2, 0.5):
            table = optim.threshold_table(each, scenario, table_snr_db, **options).finished()
        with stage(0.5, 1):
            return _Study(
                table, optim.unknown_snr(each, scenario, table, truths, **options), errors
            )

    studies, interrupted = for_each(detectors, evaluate, lambda study: study.rules, simulates=True)
    rules = {label: study.rules for label, study in studies.items()}
    title = (
        f"p = {scenario.p:g}, N = {scenario.horizon}, fixed for a mean of {scenario.snr_db:g} dB"
    )
    means = {
        f"{label}, {rule}": (gp.mean(), error.mean())
        for label, result in rules.items()
        for rule, gp, error in zip(result.rules, result.gp, result.gp_se, strict=True)
    }
    return Outcome(
        text="\n\n".join(
            [f"GP (bits) at {title}", *(_table(label, result) for label, result in rules.items())]
        ),
        rows=rows_by_detector(rules),
        answer={
            "fixed_threshold": {label: result.threshold[1, 0] for label, result in rules.items()},
            "change": change,
        },
        headline=headline("Mean GP over the true SNRs (bits)", means),
        title=title,
        interrupted=interrupted,
        rate=scenario.rate,
        tables={
            "thresholds": rows_by_detector(
                {label: study.table for label, study in studies.items()}
            ),
            "estimate_error": [
                row
                for label, study in studies.items()
                for (snr_db, estimate), error in study.errors.items()
                for row in result_rows(error, detector=label, snr_db=snr_db, estimate=estimate)
            ],
        },
    )


def _table(label: str, result: optim.UnknownSnr) -> str:
    points = zip(result.snr_db, result.gp.T, result.gp_se.T, strict=True)
    lines = ([f"{snr_db:g} dB", *map(with_error, gp, error)] for snr_db, gp, error in points)
    return aligned([label, *result.rules], lines)
