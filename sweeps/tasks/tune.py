"""task=tune: the threshold of least penalty, or the one that meets a target, and any parameters."""

import functools
import re
from pathlib import Path
from typing import Any

from ... import optim
from ...detectors.contract import Detector
from ...detectors.support import checks
from ...engine.display.text import aligned, with_error
from ...engine.measures import measure_of
from ...engine.models.source import source_of
from ...engine.sequential.exact import has_fixed_snr
from ...engine.sequential.paired import Entry
from ...optim.saving import FILE_NAME, Saved
from ...optim.training.constraint import Constraint
from ...optim.training.gradient import baseline
from ..cli.building import build, build_detectors, build_scenario, call
from ..cli.config_files import packaged_config
from ..cli.requested import refuse_unused
from ..cli.scenario_keys import refuse_beyond_noise
from ..runs.outcome import (
    Outcome,
    effort,
    for_each,
    headline,
    in_brackets,
    result_rows,
    rows_by_detector,
    rows_of,
)
from .descriptions import describe
from .optima import (
    optima_answer,
    optima_headline,
    optima_ranking,
    optimum_table,
    penalty_floor,
    ranking,
)
from .training import Span, answer, delay_headline, notes, tables

_USER_DETECTORS = Path("configs", "detector")


def run(
    detector: Any,
    scenario: Any,
    penalties: Any,
    method: str,
    target: Any,
    across: Any,
    save_as: str | None,
    start: float | None,
    parameters: list[str] | None,
    steps: int | None,
    step_realizations: int | None,
    learning_rate: float | None,
    held_out: float | None,
    estimator: str,
    realizations: int | None,
    precision: float | None,
    seed: int,
    fusion: Any = None,
) -> Outcome:
    span = call(functools.partial(Span.of, scenario), across, "across.")
    scenario, penalties = build_scenario(scenario), build(penalties, "penalties")
    detectors = build_detectors(detector, scenario.horizon, fusion, scenario)
    checks.choice("method", method, ("auto", "grid", "gradient", "exact"))
    checks.choice("estimator", estimator, ("auto", "plain", "posterior", "exact"))
    if estimator == "exact":
        if method not in ("auto", "exact"):
            raise checks.InputError(
                f"estimator=exact solves, but method={method} simulates. Drop one."
            )
        method, estimator = "exact", "auto"
    options = {
        "estimator": estimator,
        "realizations": realizations,
        "precision": precision,
        "seed": seed,
    }
    target = call(_given_targets, target, "target.")
    descent = _given(
        start=start,
        parameters=parameters,
        steps=steps,
        step_realizations=step_realizations,
        learning_rate=learning_rate,
        held_out=held_out,
        across=span,
    )
    if descent and method in ("grid", "exact"):
        raise checks.InputError(f"{', '.join(descent)} applies only to method=gradient.")
    named_file = None if save_as is None else _file_for(str(save_as), len(detectors))
    method = "gradient" if descent else method
    _refuse_unused(scenario, method, estimator, target, len(detectors))
    # As in task=roc, a key that only a simulation can honour makes `auto` simulate.
    may_be_exact = realizations is None and estimator == "auto" and measure_of(penalties) is None

    if target and method != "gradient":
        how = "grid" if method == "auto" and not may_be_exact and "mtfa" not in target else method
        outcome = _meet(detectors, scenario, how, options | target)
    else:
        outcome = _minimise(
            detectors,
            scenario,
            method,
            options | {"penalties": penalties},
            descent | target,
            may_be_exact,
        )
    if named_file is not None and not outcome.interrupted:
        named_file.parent.mkdir(parents=True, exist_ok=True)
        optim.save_detector(named_file, *outcome.detectors[FILE_NAME])
    return outcome


def _refuse_unused(
    scenario: Any, method: str, estimator: str, target: dict[str, Any], count: int
) -> None:
    targets = ["target.dfa", "target.pfa", "target.mtfa"]
    if method == "exact" and estimator != "auto":
        refuse_unused(
            "estimator",
            reason="the answer is exact",
            remedy="set method=grid",
            depends_on=["method"],
        )
    if target:
        reason = "a target takes the place of the penalty"
        refuse_unused("penalties", "penalties.*", reason=reason, depends_on=targets)
    if "dfa" in target and method == "gradient":
        raise checks.InputError(
            "method=gradient takes target.pfa or target.mtfa, not target.dfa. Set one of those, or "
            "method=auto to find the threshold alone."
        )
    # Gradients, and the ranking of several detectors, need the signal as well.
    if "mtfa" in target and method != "gradient" and count == 1:
        refuse_beyond_noise(scenario, targets)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _given_targets(dfa: float | None, pfa: float | None, mtfa: float | None) -> dict[str, Any]:
    return _given(dfa=dfa, pfa=pfa, mtfa=mtfa)


def _file_for(name: str, detectors: int) -> Path:
    if detectors > 1 or not re.fullmatch(r"[A-Za-z]\w{0,99}", name, re.ASCII):
        raise checks.InputError(
            f"save_as takes one detector, and a name of letters, digits and _, but it is {name!r}."
        )
    file = _USER_DETECTORS / f"{name}.yaml"
    if packaged_config("detector", name).exists() or file.exists():
        holder = f"delete {file} or choose" if file.exists() else "it is built in, so choose"
        raise checks.InputError(f"There is already a detector named {name}: {holder} another name.")
    return file


def _files(saved: dict[str, Saved]) -> dict[str, Saved]:
    names = (
        [FILE_NAME] if len(saved) == 1 else [f"detector_{n}.json" for n in range(1, len(saved) + 1)]
    )
    return dict(zip(names, saved.values(), strict=True))


def _minimise(
    detectors: dict[str, Detector],
    scenario: Any,
    method: str,
    options: dict[str, Any],
    descent: dict[str, Any],
    may_be_exact: bool,
) -> Outcome:
    span: Span | None = descent.pop("across", None)
    title = describe(scenario) + ("" if span is None else f"\n{span}")
    constraint = Constraint.of(descent.get("pfa"), descent.get("mtfa"))
    has_rival = any(each.tuned for each in detectors.values())

    def evaluate(each: Detector) -> optim.Optimum:
        if constraint is not None and has_rival and not (each.tuned or "parameters" in descent):
            where, over = (scenario, "mean") if span is None else (span.scenarios, span.over)
            return baseline(each, where, constraint, over, descent.get("held_out"), **options)
        if span is not None:
            return optim.tune(each, span.scenarios, over=span.over, **options, **descent)
        if method == "gradient" or (method == "auto" and each.tuned):
            return optim.tune(each, scenario, **options, **descent)
        is_solvable = may_be_exact and each.chain() and has_fixed_snr(scenario)
        if method == "exact" or (method == "auto" and is_solvable):
            exact = {name: options[name] for name in ("precision", "penalties")}
            return optim.exact_threshold(each, scenario, with_curve=True, **exact)
        return optim.best_threshold(each, scenario, **options)

    optima, interrupted = for_each(detectors, evaluate, lambda optimum: optimum.curve)
    trained = {label: o for label, o in optima.items() if o.history or o.constraint}
    floor = None if span else penalty_floor(scenario, options["penalties"])
    note = "" if floor is None else f"\n\nNo rule can have a GP under {floor:.5g}."
    ranked, comparison = "", {}
    # Several scenarios, or a part of a recording, are not the samples that a ranking would share.
    if not (interrupted or span or any(o.training_curve for o in trained.values())):
        ranked, comparison = optima_ranking(optima, scenario, options)
    table = optimum_table(optima, source_of(scenario))
    curves = rows_by_detector({label: optimum.curve for label, optimum in optima.items()})
    return Outcome(
        text=f"{title}\n\n{table}{notes(trained, span)}{note}{ranked}",
        rows=[result_rows(o.curve, detector=label)[o.index] for label, o in optima.items()],
        answer=optima_answer(optima) | {"least_gp_of_any_rule": floor} | answer(trained),
        headline=delay_headline(trained) or optima_headline(optima),
        title=title,
        interrupted=interrupted,
        rate=source_of(scenario).rate,
        tables={"curve": curves} | tables(trained, span) | comparison,
        detectors=_files({label: Saved(o.detector, o.threshold) for label, o in optima.items()}),
    )


def _meet(
    detectors: dict[str, Detector], scenario: Any, method: str, options: dict[str, Any]
) -> Outcome:
    how = "simulation" if method == "grid" else method
    found, interrupted = for_each(
        detectors,
        lambda each: optim.threshold_for(each, scenario, method=how, **options),
        lambda met: met,
    )
    rate = None if options.get("pfa") else source_of(scenario).rate
    rows: list[dict[str, Any]] = [
        {"detector": label} | rows_of(met.to_table())[0] | {"realizations": met.realizations}
        for label, met in found.items()
    ]
    for row in rows if rate else ():
        row["target_s"] = row["target"] / rate
    table = aligned(
        ["detector", "threshold", rows[0]["measure"], "realizations"],
        (
            [
                label,
                with_error(met.threshold, met.threshold_se),
                with_error(met.target, met.target_se) + in_brackets(met.target, rate),
                effort(met),
            ]
            for label, met in found.items()
        ),
    )
    ranked, comparison = "", {}
    if not interrupted:
        entries = {
            x: Entry(detectors[x], met.threshold, met.threshold_se) for x, met in found.items()
        }
        ranked, comparison = ranking(entries, scenario, "conditional_delay", options["seed"])
    return Outcome(
        text=f"{describe(scenario)}\n\n{table}{ranked}",
        tables=comparison,
        rows=rows,
        answer=rows[0] | {"detectors": dict(zip(found, rows, strict=True))},
        headline=headline(
            "Threshold", {label: (met.threshold, met.threshold_se) for label, met in found.items()}
        ),
        title=describe(scenario),
        interrupted=interrupted,
        rate=source_of(scenario).rate,
        detectors=_files(
            {label: Saved(detectors[label], met.threshold) for label, met in found.items()}
        ),
    )
