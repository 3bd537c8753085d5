"""task=joint scheme=adaptive: a radio that decides from its posterior."""

from typing import Any

from ... import engine
from ...engine.display.text import aligned
from ...engine.frames.timeline import schedule_timeline
from ...optim.frames.adaptive import adaptive_search, measure_schedule
from ...optim.frames.saved_schedules import FILE_NAME, load_schedule
from ...optim.saving import Saved
from ..cli.building import build, build_scenario
from ..cli.requested import refuse_unused
from ..runs.outcome import Outcome, result_rows
from .descriptions import describe
from .joint_reports import (
    COST_HEADER,
    cost_cells,
    cost_headline,
    floor_answer,
    goal_line,
    timeline_data,
)

_LABEL = "adaptive"


def run(
    scenario: Any,
    penalties: Any,
    thresholds: Any,
    resume_thresholds: Any,
    guard: int,
    max_t_tr: int | None,
    max_interfering: float | None,
    schedule: str | None,
    estimator: str,
    realizations: int | None,
    precision: float | None,
    seed: int,
) -> Outcome:
    scenario = build_scenario(scenario, engine.Switching, "switching")
    options: dict[str, Any] = {
        "estimator": estimator,
        "realizations": realizations,
        "precision": precision,
        "seed": seed,
        "penalties": build(penalties, "penalties"),
        "surface": True,
    }
    if schedule is None:
        best = adaptive_search(
            scenario,
            guard=guard,
            max_t_tr=max_t_tr,
            max_interfering=max_interfering,
            thresholds=thresholds,
            resume_thresholds=resume_thresholds,
            **options,
        )
    else:
        fixed = "thresholds", "resume_thresholds", "guard", "max_t_tr", "max_interfering"
        refuse_unused(*fixed, reason="the saved schedule runs as it is", depends_on=["schedule"])
        best, max_interfering = (
            measure_schedule(load_schedule(str(schedule)), scenario, **options),
            None,
        )
    title = describe(scenario)

    def figure_data() -> dict[str, Any]:
        return timeline_data(schedule_timeline(best.schedule, scenario, seed=seed))

    names = "threshold", "resume_threshold", "design_snr_db"
    answer = {name: getattr(best, name) for name in names} | best.costs.summary()
    levels = [f"{level:g}" for level in (best.threshold, best.resume_threshold)]
    table = aligned(
        ["log odds to stop", "to resume", *COST_HEADER], [levels + cost_cells(best.costs)]
    )
    lines = [title, "", table, "", *goal_line(best.floor, best.gc, max_interfering)]
    if best.design_snr_db not in (None, scenario.snr_db):
        lines.append(f"Its likelihood ratio does best when designed for {best.design_snr_db:g} dB.")
    saved: Any = best.schedule
    return Outcome(
        text="\n".join(lines).rstrip(),
        rows=result_rows(best.costs, detector=_LABEL),
        answer=answer | floor_answer(best.floor) | {"realizations": best.costs.realizations},
        headline=cost_headline({_LABEL: best.costs}, max_interfering),
        title=title,
        figure_data=figure_data,
        interrupted=best.interrupted,
        rate=scenario.rate,
        tables={"surface": result_rows(best.surface, detector=_LABEL)} if best.surface else {},
        detectors={FILE_NAME: Saved(saved, None)},
    )
