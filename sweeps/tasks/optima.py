"""Chosen thresholds, as text and as keys of summary.json."""

from typing import Any

from ...detectors.support.checks import InputError
from ...engine.display.text import aligned, with_error
from ...engine.models.scenarios import Scenario
from ...engine.models.source import Source
from ...engine.montecarlo.streams import derived_seed
from ...engine.penalties import DEFAULT_PENALTIES, Penalties
from ...engine.sequential.exact import least_penalty
from ...engine.sequential.paired import Entry, paired_comparison
from ...optim.thresholds.optimum import LIMIT_NOTES, Optimum
from ..runs.outcome import cost_label, effort, headline, in_brackets, result_rows
from ..runs.storage import Row

_TIED_ERRORS = 1.96
_RANKING = 6
_USUAL_REALIZATIONS = 20_000


def penalty_floor(scenario: Scenario, penalties: Penalties) -> float | None:
    """The least penalty of any rule, where it can be computed."""
    try:
        return least_penalty(scenario, penalties)[0]
    except InputError:
        return None


def ranking(
    entries: dict[str, Entry], scenario: Scenario, ranked_by: str, seed: int, **options: Any
) -> tuple[str, dict[str, list[Row]]]:
    """Several detectors on shared samples: text to follow their table, and comparison.csv."""
    if len(entries) < 2:
        return "", {}
    usual = {
        "penalties": DEFAULT_PENALTIES,
        "estimator": "auto",
        "realizations": _USUAL_REALIZATIONS,
    }
    options = usual | options | {"seed": derived_seed(seed, _RANKING), "progress": True}
    found = paired_comparison(entries, scenario, ranked_by, **options)
    rows = result_rows(found)
    title = "delay (samples)" if ranked_by != "gp" else found.measure or "GP (bits)"
    lines = (
        [
            row["detector"],
            with_error(row["excess"], row["excess_se"]) if place else "best",
            "tied" if place and row["excess"] <= _TIED_ERRORS * row["excess_se"] else "",
        ]
        for place, row in enumerate(rows)
    )
    table = aligned(["detector", f"{title} above the best", ""], lines)
    return f"\n\nRanked on the same fresh samples:\n\n{table}", {"comparison": rows}


def optima_ranking(
    optima: dict[str, Optimum], scenario: Scenario, options: dict[str, Any]
) -> tuple[str, dict[str, list[Row]]]:
    """Exact answers rank themselves, and a job that Ctrl-C cut short should end."""
    curves = [optimum.curve for optimum in optima.values()]
    if not any(x.realizations for x in curves) or any(x.interrupted for x in curves):
        return "", {}
    entries = {
        label: Entry(o.detector, o.threshold, o.constraint.threshold_se if o.constraint else 0)
        for label, o in optima.items()
    }
    by = "conditional_delay" if any(o.constraint for o in optima.values()) else "gp"
    count = min(curve.realizations for curve in curves if curve.realizations)
    return ranking(entries, scenario, by, **options | {"realizations": count, "precision": None})


def optima_answer(optima: dict[str, Optimum]) -> dict[str, Any]:
    """The best detector's point, and each detector's under `detectors`."""
    answers = {label: optimum_answer(optimum) for label, optimum in optima.items()}
    winner = min(optima, key=lambda label: optima[label].gp)
    return {"detector": winner, **answers[winner], "detectors": answers}


def optima_headline(optima: dict[str, Optimum]) -> dict[str, Any]:
    return headline(cost_label(optima), {label: (o.gp, o.gp_se) for label, o in optima.items()})


def optimum_answer(optimum: Optimum) -> dict[str, Any]:
    curve = optimum.curve
    point = {name: column[optimum.index].item() for name, column in curve.to_table().items()}
    run = {
        "realizations": curve.realizations,
        "stopped": curve.stopped,
        "estimator": curve.estimator,
    }
    return point | {"limit": optimum.limit} | run


def optimum_table(optima: dict[str, Optimum], source: Source, kind: str = "detector") -> str:
    """A line per detector, then a note for each whose best threshold is a limit."""
    rows, with_pd = [], source.duration is not None
    for label, optimum in optima.items():
        point = optimum_answer(optimum)
        values = [with_error(point[name], point[f"{name}_se"]) for name in ("gp", "dd", "dfa")]
        values[1:] = [
            text + in_brackets(point[name], optimum.curve.rate)
            for text, name in zip(values[1:], ("dd", "dfa"), strict=True)
        ]
        values += [with_error(point["pd"], point["pd_se"])] if with_pd else []
        rows.append([label, f"{optimum.threshold:.5g}", *values, effort(optimum.curve)])
    header = [kind, "threshold", cost_label(optima, "GP (bits)"), "DD (samples)", "DFA (samples)"]
    header += ["Pd while on"] if with_pd else []
    table = aligned([*header, "realizations"], rows)
    notes = [f"\n{label}: {LIMIT_NOTES[o.limit]}." for label, o in optima.items() if o.limit]
    return table + "".join(notes)
