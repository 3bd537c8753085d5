"""Chosen thresholds, as text and as keys of summary.json."""

from typing import Any

from ...detectors.support.checks import InputError
from ...engine.models.link import Link
from ...engine.models.scenarios import Appearance, Scenario
from ...engine.penalties import Penalties
from ...engine.sequential.exact import least_penalty
from ...optim.thresholds.optimum import Optimum
from ..runs.outcome import GP_LABEL, aligned, effort, headline, with_error

_LIMIT_NOTES = {
    "lower": "no threshold beats the limit of falling to the statistic's least value",
    "upper": "no threshold beats never raising an alarm",
}


def describe(scenario: Scenario) -> str:
    """The scenario in one line."""
    timing = f"p = {scenario.p:g}, N = {scenario.horizon}"
    if not isinstance(scenario, Appearance):
        return f"{type(scenario).__name__}, {timing}"
    return f"{describe_link(scenario, scenario.snr_db)}, {timing}"


def describe_link(link: Link, snr_db: float | None) -> str:
    """The SNR, and whatever differs from a Gaussian signal in known noise."""
    kind = "SNR" if link.fading == "none" else "mean SNR"
    parts = {
        link.signal.upper(): link.signal != "gaussian",
        f"{link.fading.title()} fading": link.fading != "none",
        f"{kind} {snr_db or 0:.3g} dB": snr_db is not None,
        f"noise within {link.noise_uncertainty_db:g} dB": link.noise_uncertainty_db > 0,
    }
    return ", ".join(part for part, applies in parts.items() if applies)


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
    return headline(GP_LABEL, {label: (o.gp, o.gp_se) for label, o in optima.items()})


def optimum_answer(optimum: Optimum) -> dict[str, Any]:
    curve = optimum.curve
    point = {name: column[optimum.index].item() for name, column in curve.to_table().items()}
    run = {
        "realizations": curve.realizations,
        "stopped": curve.stopped,
        "estimator": curve.estimator,
    }
    return point | {"limit": optimum.limit} | run


def optimum_table(optima: dict[str, Optimum], kind: str = "detector") -> str:
    """A line per detector, then a note for each whose best threshold is a limit."""
    rows = []
    for label, optimum in optima.items():
        point = optimum_answer(optimum)
        values = [with_error(point[name], point[f"{name}_se"]) for name in ("gp", "dd", "dfa")]
        rows.append([label, f"{optimum.threshold:.5g}", *values, effort(optimum.curve)])
    table = aligned(
        [kind, "threshold", "GP (bits)", "DD (samples)", "DFA (samples)", "realizations"],
        rows,
    )
    notes = [f"\n{label}: {_LIMIT_NOTES[o.limit]}." for label, o in optima.items() if o.limit]
    return table + "".join(notes)
