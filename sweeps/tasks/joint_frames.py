"""task=joint scheme=frames: the best sensing time, transmission time and thresholds."""

from typing import Any

from ... import engine, optim
from ...detectors.support import checks
from ...engine.display.text import aligned, with_error
from ...engine.frames.costs import COORDINATES
from ...engine.frames.floor import cost_floor, has_floor
from ...engine.frames.radio import Scheme
from ...optim.frames.joint import JointOptimum
from ...optim.frames.ranking import FrameRanking, rank_frames
from ..cli.building import build, build_detectors, build_scenario, call
from ..cli.requested import refuse_unused
from ..figures.frames import TWO_THRESHOLDS
from ..runs.outcome import Outcome, for_each, in_brackets, result_rows, rows_by_detector
from .descriptions import describe
from .joint_reports import (
    COST_HEADER,
    cost_cells,
    cost_headline,
    floor_answer,
    goal_line,
    timeline_data,
)


def run(
    detector: Any,
    scenario: Any,
    penalties: Any,
    method: str,
    t_se: Any,
    t_tr: Any,
    thresholds: Any,
    resume_thresholds: Any,
    two_thresholds: bool | None,
    max_interfering: float | None,
    frame: int | None,
    guard: int,
    sample_by_sample: bool,
    robust: Any,
    estimator: str,
    realizations: int | None,
    precision: float | None,
    seed: int,
    fusion: Any,
) -> Outcome:
    scenario = build_scenario(scenario, engine.Switching, "switching")
    detectors = build_detectors(detector, 1, fusion, scenario)
    snrs, tolerance = call(lambda snr_db, tolerance: (snr_db, tolerance), robust, "robust.")
    if snrs is None:
        reason = "robust.snr_db is not set"
        refuse_unused("robust.tolerance", reason=reason, depends_on=["robust.snr_db"])
    scheme: dict[str, Any] = {"guard": guard, "sample_by_sample": sample_by_sample}
    options = scheme | {
        "t_se": t_se,
        "frame": frame,
        "estimator": estimator,
        "realizations": realizations,
        "precision": precision,
        "seed": seed,
        "penalties": build(penalties, "penalties"),
    }
    title = describe(scenario)
    ranges = {
        label: optim.sensing_times(
            each,
            scenario,
            snr_db=snrs,
            tolerance=tolerance,
            threshold=thresholds,
            resume_threshold=resume_thresholds,
            **options,
        )
        for label, each in (detectors.items() if snrs is not None else ())
    }

    sharing = [
        label
        for label, each in detectors.items()
        if resume_thresholds is None and Scheme.of(each, scenario, **scheme).shares_threshold
    ]
    doubled = _with_two_thresholds(two_thresholds, sharing, len(detectors), thresholds is None)
    searches = {label: (label, False) for label in detectors}
    searches |= {TWO_THRESHOLDS.format(label): (label, True) for label in doubled}

    def search(case: tuple[str, bool]) -> JointOptimum:
        label, has_two = case
        return optim.joint_search(
            detectors[label],
            scenario,
            t_tr=t_tr,
            thresholds=thresholds,
            resume_thresholds=resume_thresholds,
            two_thresholds=has_two,
            max_interfering=max_interfering,
            method="zoom" if has_two else method,
            surface=not has_two,
            **options,
        )

    found, interrupted = for_each(searches, search, lambda x: x.surface or x.ties)
    optima = {label: found[label] for label in detectors if label in found}
    on_equal_terms = {
        label: found.get(TWO_THRESHOLDS.format(label), x) for label, x in optima.items()
    }
    ranking = None
    if len(optima) > 1 and not interrupted:
        try:
            ranking = rank_frames(
                on_equal_terms, realizations=realizations, seed=seed, estimator=estimator
            )
        except KeyboardInterrupt:
            interrupted = True
    winner = next(iter(optima)) if ranking is None else str(ranking.detector[0])
    surfaces = {label: x.surface for label, x in optima.items() if x.surface is not None}
    floor = None
    if has_floor(scenario, guard) and not interrupted:
        floor = cost_floor(scenario, guard=guard, penalties=options["penalties"])

    def figure_data() -> dict[str, Any]:
        point = (getattr(optima[winner], name) for name in COORDINATES)
        return timeline_data(
            engine.frame_timeline(detectors[winner], scenario, *point, seed=seed, **scheme)
        )

    answers = {label: _answer(optimum) for label, optimum in optima.items()}
    for label in (x for x in doubled if TWO_THRESHOLDS.format(x) in found):
        answers[label]["two_thresholds"] = _answer(on_equal_terms[label])
    lines = [title, "", _table(found), ""]
    lines += goal_line(floor, min(x.gc for x in found.values()), max_interfering)
    lines += [note for each in optima.items() if (note := _note(*each))]
    for label in ranges.keys() & answers.keys():
        answers[label]["robust_t_se"] = times = ranges[label].robust.tolist()
        lines.append(f"{label}: t_se within {tolerance:g} bits of the best at every SNR: {times}")
    tables = {"surface": surfaces, "sensing_times": ranges}
    tables = {name: rows_by_detector(results) for name, results in tables.items() if results}
    if ranking is not None:
        lines += ["", _ranking_table(ranking, on_equal_terms[winner].shares_threshold)]
        tables["ranking"] = result_rows(ranking)
    return Outcome(
        text="\n".join(lines),
        rows=[
            {"detector": label, "rank": rank} | row
            for label, optimum in found.items()
            for rank, row in enumerate(result_rows(optimum.ties))
        ],
        answer={"detector": winner, **answers[winner], "detectors": answers} | floor_answer(floor),
        headline=cost_headline({label: x.ties for label, x in found.items()}, max_interfering),
        title=title,
        figure_data=figure_data,
        interrupted=interrupted,
        rate=scenario.rate,
        tables=tables,
    )


def _with_two_thresholds(
    wanted: bool | None, sharing: list[str], detectors: int, is_free: bool
) -> list[str]:
    """Which of the detectors that share one threshold are searched with two as well."""
    is_needed = 0 < len(sharing) < detectors
    if wanted is None:
        return sharing if is_free or is_needed else []
    checks.instance("two_thresholds", wanted, bool, "true")
    if not sharing:
        deciding = ["detector", "fusion", "resume_thresholds", "sample_by_sample"]
        reason = "each mode has a threshold of its own already"
        refuse_unused("two_thresholds", reason=reason, depends_on=deciding)
    if is_needed and not wanted:
        raise checks.InputError(
            f"two_thresholds=false would rank {', '.join(sharing)} with one threshold against "
            "detectors with two. Drop it."
        )
    return sharing if wanted else []


def _answer(optimum: JointOptimum) -> dict[str, Any]:
    names = (*COORDINATES, "exact_gc", "sensing_pays", "blind_t_tr", "blind_gc")
    answer = {name: getattr(optimum, name) for name in names} | optimum.ties.summary()
    return answer | {"realizations": optimum.ties.realizations}


def _table(optima: dict[str, JointOptimum]) -> str:
    header = ["detector", "t_se", "t_tr", "threshold", "to resume", "exact GC", *COST_HEADER]
    lines = (
        [
            label,
            *(f"{time}{in_brackets(time, best.ties.rate)}" for time in (best.t_se, best.t_tr)),
            *(f"{level:.7g}" for level in (best.threshold, best.resume_threshold)),
            "" if best.exact_gc is None else f"{best.exact_gc:.5g}",
            *cost_cells(best.ties),
        ]
        for label, best in optima.items()
    )
    return aligned(header, lines)


def _ranking_table(ranking: FrameRanking, shares_threshold: bool) -> str:
    lines = (
        [
            row["detector"],
            with_error(row[ranking.by], row[f"{ranking.by}_se"]),
            with_error(row["behind"], row["behind_se"]) if place else "",
        ]
        for place, row in enumerate(result_rows(ranking))
    )
    terms = "one threshold" if shares_threshold else "two thresholds"
    measure = "GC (bits)" if ranking.by == "gc" else ranking.by
    return aligned([f"ranked with {terms} each", measure, "behind the first, paired"], lines)


def _note(label: str, optimum: JointOptimum) -> str:
    if optimum.goal.is_limited:
        silence = f"{label}: sensing does not pay. The radio transmits once and then stays silent."
        return "" if optimum.sensing_pays else silence
    if not optimum.sensing_pays:
        return (
            f"{label}: sensing does not pay. Transmitting for the first {optimum.blind_t_tr} "
            f"samples and then staying silent costs {optimum.blind_gc:.5g} bits, and no timing "
            "that was searched clearly beats that."
        )
    timings = sorted(
        zip(optimum.ties.t_se[1:].tolist(), optimum.ties.t_tr[1:].tolist(), strict=True)
    )
    listing = ", ".join(map(str, timings)) or "none"
    return f"{label}: nearby (t_se, t_tr) that these samples cannot tell from it: {listing}"
