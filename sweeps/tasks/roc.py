"""task=roc: detection against false alarms and against the SNR, for block detectors."""

import functools
from typing import Any

import numpy as np

from ... import engine
from ...detectors import BlockDetector, InputError
from ...detectors.support import checks
from ...engine.blocks.comparison import RocComparison, compare_roc
from ...engine.blocks.figures import first_point_label
from ...engine.blocks.requirement import required_samples, required_snr
from ...engine.blocks.roc import Design
from ...engine.blocks.trials import check_pair
from ...engine.display.text import with_error
from ...engine.models.source import source_of
from ..cli.building import build_each, build_fused, build_scenario
from ..cli.requested import refuse_unused
from ..runs.grids import columns_of
from ..runs.outcome import Outcome, for_each, headline, in_brackets, rows_by_detector, rows_of
from ..runs.storage import Row
from .descriptions import source_phrases
from .requirement import MOST_LISTED, listing, requirement_outcome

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


def run(
    detector: Any,
    scenario: Any,
    pfa: Any,
    pd: Any,
    solve: str | None,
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
    if solve is not None:
        _check_solving(checks.choice("solve", solve, ("snr_db", "samples")), pd, pfa)
    if pfa is None and thresholds is None and pd is None:
        pfa = _WHOLE_CURVE if snr_db is None else 0.1
    options: dict[str, Any] = {
        "worst_case": worst_case,
        "method": method,
        "estimator": estimator,
        "max_se": max_se,
        "realizations": realizations,
        "precision": precision,
        "seed": seed,
    }

    @functools.cache
    def designed_at(snr_db: float, samples: int | None = None) -> dict[str, BlockDetector]:
        at = scenario.replace(snr_db=snr_db, **({"samples": samples} if samples else {}))
        return block_detectors(detector, fusion, at)

    def design(label: str) -> Design:
        if solve == "samples":
            return lambda at: designed_at(at.snr_db, at.samples)[label]
        return lambda at: designed_at(at.snr_db)[label]

    snrs = checks.number_list(
        "snr_db", scenario.snr_db if snr_db is None else snr_db, *checks.SNR_LIMITS_DB, 1024
    )
    designs = designed_at(float(snrs[0]))
    if snr_db is not None:
        refuse_unused("scenario.snr_db", reason="snr_db takes its place", depends_on=["snr_db"])
    if "exact" in (method, estimator):
        deciding = ["method", "estimator"]
        refuse_unused("precision", "max_se", reason="the answer is exact", depends_on=deciding)
    shown_snr = float(snrs[0]) if len(snrs) == 1 and solve != "snr_db" else None
    title = _describe(scenario, shown_snr, solve) + (", worst case" if worst_case else "")
    if solve != "snr_db":
        options["snr_db"] = snrs
    if solve is not None:
        required = required_snr if solve == "snr_db" else required_samples
        found, interrupted = for_each(
            {x: design(x) for x in designs},
            lambda each: required(each, scenario, pd, pfa, **options),
            lambda each: each,
        )
        return requirement_outcome(found, title, interrupted)
    if own_thresholds:
        _refuse_unused_thresholds(designs)
    own = [x for x in designs if own_thresholds and designs[x].own_threshold is not None]
    compared = [x for x in designs if x not in own]
    if len(compared) < 2 or pd is not None or thresholds is not None:
        compared = []

    def evaluate(labels: list[str]) -> engine.Roc | RocComparison:
        if len(labels) > 1:
            return compare_roc({x: design(x) for x in labels}, scenario, pfa, **options)
        targets = {} if labels[0] in own else {"pfa": pfa, "pd": pd, "thresholds": thresholds}
        return engine.roc(design(labels[0]), scenario, **targets, **options)

    jobs = {x: [x] for x in designs if x not in compared} | {x: compared for x in compared[:1]}
    found, interrupted = for_each(jobs, evaluate, lambda each: each)
    comparison = next((x for x in found.values() if isinstance(x, RocComparison)), None)
    rocs = found | (comparison.rocs if comparison else {})
    results: dict[str, Any] = {label: rocs[label] for label in designs if label in rocs}
    return _outcome(results, comparison, title, interrupted)


def _outcome(
    results: dict[str, engine.Roc], comparison: RocComparison | None, title: str, interrupted: bool
) -> Outcome:
    rows = rows_by_detector(results)
    ranking = [] if comparison is None else rows_of(comparison.to_table())
    ranking.sort(key=lambda row: (row["snr_db"], row["pfa"], row["rank"]))
    shown = "pfa" if all(x.given == "pd" for x in results.values()) else "pd"

    notes = [
        f"{label} hit a limit on its steps or room in up to {roc.capped:.2%} of the realizations."
        for label, roc in results.items()
        if roc.capped
    ]
    return Outcome(
        text="\n".join([title, "", _table(rows), *notes, *_ranking(ranking)]),
        rows=rows,
        answer={
            "points": rows[:MOST_LISTED],
            "capped": {label: x.capped for label, x in results.items()},
            "estimators": {label: x.estimator for label, x in results.items()},
        },
        headline=headline(
            first_point_label(columns_of(rows)),
            {
                label: (getattr(x, shown).flat[0], getattr(x, f"{shown}_se").flat[0])
                for label, x in results.items()
            },
        ),
        title=title,
        interrupted=interrupted,
        tables={"comparison": ranking} if ranking else {},
    )


def _check_solving(solve: str, pd: Any, pfa: Any) -> None:
    if pd is None or pfa is None:
        raise InputError(f"solve={solve} needs both targets. Set them, as in pd=0.9 pfa=1e-6.")
    reason = f"solve={solve} sets the threshold by pfa"
    refuse_unused("thresholds", "own_thresholds", reason=reason, depends_on=["solve"])
    if solve == "snr_db":
        reason = "solve=snr_db finds the SNR"
        refuse_unused("snr_db", "scenario.snr_db", reason=reason, depends_on=["solve"])


def _refuse_unused_thresholds(detectors: dict[str, BlockDetector]) -> None:
    """With `own_thresholds`, `pfa`, `pd` and `thresholds` serve the detectors that have none."""
    names, depends_on = ", ".join(detectors), ["detector", "fusion", "own_thresholds"]
    have_one = [each.own_threshold is not None for each in detectors.values()]
    if all(have_one):
        reason = f"own_thresholds=true makes {names} decide at its own threshold"
        remedy = "drop own_thresholds"
        refuse_unused(
            "pfa", "pd", "thresholds", reason=reason, remedy=remedy, depends_on=depends_on
        )
    elif not any(have_one):
        reason = f"{names} has no threshold of its own"
        refuse_unused("own_thresholds", reason=reason, depends_on=depends_on)


def block_detectors(node: Any, fusion: Any, scenario: Any) -> dict[str, BlockDetector]:
    """Each detector, under each fusion rule if there are any."""
    found = build_each(node, "detector", BlockDetector, "energy", scenario=scenario)
    if fusion is not None:
        found = build_fused(found, fusion, scenario, BlockDetector)
    elif scenario.observed == "receivers" and any(x.observes == "block" for x in found.values()):
        raise InputError("The scenario has several receivers. Add a rule, such as fusion=majority.")
    for each in found.values():
        check_pair(each, scenario)
    return found


def _describe(scenario: Any, snr_db: float | None, solved: str | None) -> str:
    source = source_of(scenario)
    phrases = source_phrases(source, snr_db)
    for name in ("samples", "length", "spikes", "relays", "antennas", "pilots"):
        if name != solved and (count := getattr(scenario, name, None)):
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
        for row in rows[:MOST_LISTED]
    ]
    header = ["detector", "SNR (dB)", "Pfa", "threshold", "Pd", "Pd in theory", "error probability"]
    return listing(header, lines, len(rows))


def _ranking(rows: list[Row]) -> list[str]:
    lines = [
        [
            f"{row['snr_db']:.4g}",
            f"{row['pfa']:.6g}",
            str(row["rank"]),
            row["detector"],
            with_error(row["behind"], row["behind_se"]) if row["rank"] > 1 else "",
        ]
        for row in rows[:MOST_LISTED]
    ]
    header = ["SNR (dB)", "Pfa", "rank", "detector", "Pd behind the best"]
    return (
        ["", "At equal Pfa, on shared samples:", listing(header, lines, len(rows))] if rows else []
    )
