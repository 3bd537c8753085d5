"""Chosen thresholds, as text and as keys of summary.json."""

from typing import Any

from ...detectors.support.checks import InputError
from ...engine.models.scenarios import Scenario
from ...engine.models.source import Source
from ...engine.penalties import Penalties
from ...engine.sequential.exact import least_penalty
from ...optim.thresholds.optimum import Optimum
from ..runs.outcome import aligned, cost_label, effort, headline, in_brackets, with_error

_LIMIT_NOTES = {
    "lower": "no threshold beats the limit of falling to the statistic's least value",
    "upper": "no threshold beats never raising an alarm",
}


def penalty_floor(scenario: Scenario, penalties: Penalties) -> float | None:
    """The least penalty of any rule, where it can be computed."""
    try:
        return least_penalty(scenario, penalties)[0]
    except InputError:
        return None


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
    notes = [f"\n{label}: {_LIMIT_NOTES[o.limit]}." for label, o in optima.items() if o.limit]
    return table + "".join(notes)
