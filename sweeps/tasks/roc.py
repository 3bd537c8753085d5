"""task=roc: detection against false alarms and against the SNR, for block detectors."""

import functools
from typing import Any

import numpy as np

from ... import engine
from ...detectors import BlockDetector, InputError
from ...detectors.support import checks
from ...engine.blocks.trials import check_pair
from ...engine.models.source import source_of
from ..cli.building import build_each, build_fused, build_scenario
from ..cli.requested import refuse_unused
from ..runs.outcome import (
    Outcome,
    aligned,
    for_each,
    headline,
    in_brackets,
    result_rows,
    with_error,
)
from ..runs.storage import Row
from .descriptions import source_phrases

_WHOLE_CURVE = (
    0.01,
    0.015,
    0.02,
    0.03,
    0.05,
    0.07,
    0.1,
    0.15,
    0.2,
    0.3,
    0.4,
    0.5,
    0.6,
    0.7,
    0.8,
    0.9,
)
_MOST_LISTED = 40


def run(
    detector: Any,
    scenario: Any,
    pfa: Any,
    thresholds: Any,
    own_thresholds: bool,
    snr_db: Any,
    worst_case: bool,
    method: str,
    estimator: str,
    max_se: float | None,
    realizations: int | None,
    precision: float | None,
    seed: int,
    fusion: Any = None,
) -> Outcome:
    scenario = build_scenario(scenario, engine.BlockScenario, "band")
    checks.instance("own_thresholds", own_thresholds, bool, "true")
    if pfa is None and thresholds is None:
        pfa = _WHOLE_CURVE if snr_db is None else 0.1
    options: dict[str, Any] = {
        "worst_case": worst_case,
        "method": method,
        "estimator": estimator,
        "max_se": max_se,
        "realizations": realizations,
        "precision": precision,
    }

    @functools.cache
    def designed_at(snr_db: float) -> dict[str, BlockDetector]:
        return _detectors(detector, fusion, scenario.replace(snr_db=snr_db))

    def evaluate(label: str) -> engine.Roc:
        is_own = own_thresholds and designed_at(first_snr)[label].own_threshold is not None
        return engine.roc(
            lambda at: designed_at(at.snr_db)[label],
            scenario,
            None if is_own else pfa,
            thresholds=None if is_own else thresholds,
            snr_db=snrs,
            seed=seed,
            **options,
        )

    snrs = checks.number_list(
        "snr_db", scenario.snr_db if snr_db is None else snr_db, *checks.SNR_LIMITS_DB, 1024
    )
    first_snr = float(snrs[0])
    if snr_db is not None:
        refuse_unused("scenario.snr_db", reason="snr_db takes its place", depends_on=["snr_db"])
    if "exact" in (method, estimator):
        deciding = ["method", "estimator"]
        refuse_unused("precision", "max_se", reason="the answer is exact", depends_on=deciding)
    if own_thresholds:
        _refuse_unused_thresholds(designed_at(first_snr))
    results, interrupted = for_each(
        {x: x for x in designed_at(first_snr)}, evaluate, lambda roc: roc
    )
    rows = [row for label, roc in results.items() for row in result_rows(roc, detector=label)]
    title = _describe(scenario, first_snr if len(snrs) == 1 else None)
    title += ", worst case" if worst_case else ""

    def draw() -> dict[str, Any]:
        from ..figures.roc_figures import roc_figures

        return roc_figures(results, title)

    notes = [
        f"{label} hit a limit on its steps or room in up to {roc.capped:.2%} of the realizations."
        for label, roc in results.items()
        if roc.capped
    ]
    return Outcome(
        text="\n".join([title, "", _table(rows), *notes]),
        rows=rows,
        answer={
            "points": rows[:_MOST_LISTED],
            "capped": {label: x.capped for label, x in results.items()},
        },
        headline=headline(
            "Pd at the first point",
            {label: (x.pd.flat[0], x.pd_se.flat[0]) for label, x in results.items()},
        ),
        draw=draw,
        interrupted=interrupted,
    )


def _refuse_unused_thresholds(detectors: dict[str, BlockDetector]) -> None:
    """With `own_thresholds`, `pfa` and `thresholds` serve the detectors that have none."""
    names, depends_on = ", ".join(detectors), ["detector", "fusion", "own_thresholds"]
    have_one = [each.own_threshold is not None for each in detectors.values()]
    if all(have_one):
        reason = f"own_thresholds=true makes {names} decide at its own threshold"
        remedy = "drop own_thresholds"
        refuse_unused("pfa", "thresholds", reason=reason, remedy=remedy, depends_on=depends_on)
    elif not any(have_one):
        reason = f"{names} has no threshold of its own"
        refuse_unused("own_thresholds", reason=reason, depends_on=depends_on)


def _detectors(node: Any, fusion: Any, scenario: Any) -> dict[str, BlockDetector]:
    """Each detector, under each fusion rule if there are any."""
    found = build_each(node, "detector", BlockDetector, "energy", scenario=scenario)
    if fusion is not None:
        found = build_fused(found, fusion, scenario, BlockDetector)
    elif scenario.observed == "receivers" and any(x.observes == "block" for x in found.values()):
        raise InputError("The scenario has several receivers. Add a rule, such as fusion=majority.")
    for each in found.values():
        check_pair(each, scenario)
    return found


def _describe(scenario: Any, snr_db: float | None) -> str:
    source = source_of(scenario)
    phrases = source_phrases(source, snr_db)
    for name in ("samples", "length", "spikes", "relays", "antennas", "pilots"):
        if count := getattr(scenario, name, None):
            phrases.append(
                f"{count} {name.replace('length', 'bins')}{in_brackets(count, source.rate)}"
            )
    if scenario.observed == "receivers" and source is not scenario:
        phrases.append(f"{scenario.receivers} receivers")
    return ", ".join(phrases)


def _table(rows: list[Row]) -> str:
    def cell(row: Row, name: str) -> str:
        return with_error(row[name], row.get(f"{name}_se", 0))

    lines = [
        [
            row["detector"],
            f"{row['snr_db']:.4g}",
            *(cell(row, name) for name in ("pfa", "threshold", "pd")),
            "" if np.isnan(row["pd_theory"]) else f"{row['pd_theory']:.5g}",
            cell(row, "pe"),
        ]
        for row in rows[:_MOST_LISTED]
    ]
    header = ["detector", "SNR (dB)", "Pfa", "threshold", "Pd", "Pd in theory", "error probability"]
    return aligned(header, lines) + f"\nand {len(rows) - len(lines)} more" * (
        len(rows) > len(lines)
    )
