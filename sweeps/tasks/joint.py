"""task=joint: the sensing time, transmission time and threshold of least global cost."""

from typing import Any

from ... import engine, optim
from ...detectors.contract import Detector
from ...engine.frames.costs import COORDINATES
from ...optim.frames.joint import JointOptimum
from ..cli.building import build, build_detectors, build_scenario, call
from ..cli.requested import refuse_unused
from ..runs.outcome import (
    GC_LABEL,
    Outcome,
    aligned,
    for_each,
    headline,
    in_brackets,
    result_rows,
    rows_by_detector,
    with_error,
)
from .descriptions import describe


def run(
    detector: Any,
    scenario: Any,
    penalties: Any,
    method: str,
    t_se: Any,
    t_tr: Any,
    thresholds: Any,
    resume_thresholds: Any,
    frame: int | None,
    guard: int,
    sample_by_sample: bool,
    robust: Any,
    estimator: str,
    realizations: int | None,
    precision: float | None,
    seed: int,
    fusion: Any = None,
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

    def search(each: Detector) -> JointOptimum:
        return optim.joint_search(
            each,
            scenario,
            t_tr=t_tr,
            thresholds=thresholds,
            resume_thresholds=resume_thresholds,
            method=method,
            surface=True,
            **options,
        )

    optima, interrupted = for_each(detectors, search, lambda x: x.surface or x.ties)
    winner = min(optima, key=lambda label: optima[label].gc)
    surfaces = {label: x.surface for label, x in optima.items() if x.surface is not None}

    def draw() -> dict[str, Any]:
        from ..figures import frame_figures

        best = optima[winner]
        point = (getattr(best, name) for name in COORDINATES)
        timeline = engine.frame_timeline(detectors[winner], scenario, *point, seed=seed, **scheme)
        figures = {"timeline": frame_figures.timeline(timeline, winner, title)}
        if winner in surfaces:
            # A single frame lies far outside the map of the timings that sense.
            if best.t_se <= surfaces[winner].t_se.max():
                figures["gc_surface"] = frame_figures.surface(surfaces[winner], best, winner, title)
            figures["gc_against_threshold"] = frame_figures.least_by_threshold(surfaces, title)
        if winner in ranges:
            figures["sensing_times"] = frame_figures.sensing_times(ranges[winner], winner)
        return figures

    answers = {label: _answer(optimum) for label, optimum in optima.items()}
    lines = [title, "", _table(optima), "", *(_note(*each) for each in optima.items())]
    for label in ranges.keys() & answers.keys():
        answers[label]["robust_t_se"] = times = ranges[label].robust.tolist()
        lines.append(f"{label}: t_se within {tolerance:g} bits of the best at every SNR: {times}")
    tables = {"surface": surfaces, "sensing_times": ranges}
    return Outcome(
        text="\n".join(lines),
        rows=[
            {"detector": label, "rank": rank} | row
            for label, optimum in optima.items()
            for rank, row in enumerate(result_rows(optimum.ties))
        ],
        answer={"detector": winner, **answers[winner], "detectors": answers},
        headline=headline(GC_LABEL, {label: (x.gc, x.gc_se) for label, x in optima.items()}),
        draw=draw,
        interrupted=interrupted,
        rate=scenario.rate,
        tables={name: rows_by_detector(results) for name, results in tables.items() if results},
    )


def _answer(optimum: JointOptimum) -> dict[str, Any]:
    names = (*COORDINATES, "gc", "gc_se", "exact_gc", "sensing_pays", "blind_t_tr", "blind_gc")
    return {name: getattr(optimum, name) for name in names} | {
        "realizations": optimum.ties.realizations
    }


def _table(optima: dict[str, JointOptimum]) -> str:
    header = ["detector", "t_se", "t_tr", "threshold", "to resume", "GC (bits)", "exact GC"]
    lines = (
        [
            label,
            *(f"{time}{in_brackets(time, best.ties.rate)}" for time in (best.t_se, best.t_tr)),
            *(f"{level:.7g}" for level in (best.threshold, best.resume_threshold)),
            with_error(best.gc, best.gc_se),
            "" if best.exact_gc is None else f"{best.exact_gc:.5g}",
            with_error(best.ties.t_int[0], best.ties.t_int_se[0]),
            with_error(best.ties.t_sow[0], best.ties.t_sow_se[0]),
        ]
        for label, best in optima.items()
    )
    return aligned([*header, "Tint (samples)", "Tsow (samples)"], lines)


def _note(label: str, optimum: JointOptimum) -> str:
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
