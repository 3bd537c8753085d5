"""What task=tune adds for gradient tuning: a range of scenarios, and the account of the descent."""

from typing import Any, NamedTuple

from ...detectors.support import checks
from ...engine.display.text import aligned, with_error
from ...engine.models.scenarios import Scenario
from ...optim.thresholds.optimum import Optimum
from ...optim.training.gradient import MOST_SCENARIOS
from ..cli.building import build_scenario
from ..cli.requested import refuse_unused
from ..runs.outcome import headline, result_rows
from ..runs.storage import Row
from .optima import optimum_answer

_MOST_PRINTED = 6


class Span(NamedTuple):
    """The scenario at each of several values of one key."""

    key: str
    values: list[Any]
    over: str
    scenarios: list[Scenario]

    @classmethod
    def of(cls, scenario: Any, key: str, values: Any, over: str) -> "Span | None":
        if values is None:
            reason, depends_on = "across.values is not set", ["across.values"]
            refuse_unused("across.key", "across.over", reason=reason, depends_on=depends_on)
            return None
        checks.choice("across.key", key, [name for name in scenario if name != "_target_"])
        checks.choice("across.over", over, ("mean", "worst"))
        if not isinstance(values, list) or not 2 <= len(values) <= MOST_SCENARIOS:
            raise checks.InputError(
                f"across.values must list 2 to {MOST_SCENARIOS} values of scenario.{key}, such as "
                "[-5,0,5] or -5..5."
            )
        refuse_unused(f"scenario.{key}", reason="across.values takes its place")
        return cls(key, values, over, [build_scenario(scenario | {key: x}) for x in values])

    def __str__(self) -> str:
        return f"The {self.over} of {self.key} = {', '.join(map(str, self.values))}"


def notes(trained: dict[str, Optimum], span: Span | None) -> str:
    """What the table of penalties leaves out."""
    lines = [f"\n{label}: {note}." for label, each in trained.items() for note in _notes(each)]
    if span is None or not (rows := _scenario_rows(trained, span)):
        return "".join(lines)
    columns = {"gp": "penalty", "conditional_delay": "conditional delay", "pfa": "Pfa"}
    cells = (
        [
            row["detector"],
            str(row[span.key]),
            *(with_error(row[x], row[f"{x}_se"]) for x in columns),
        ]
        for row in rows
    )
    return f"{''.join(lines)}\n\n{aligned(['detector', span.key, *columns.values()], cells)}"


def answer(trained: dict[str, Optimum]) -> dict[str, Any]:
    """Further keys of summary.json. Under a constraint, the least delay names the winner."""
    if not trained:
        return {}
    found: dict[str, Any] = {"converged": all(each.converged for each in trained.values())}
    if constrained := {label: each for label, each in trained.items() if each.constraint}:
        winner = min(constrained, key=lambda label: _delay(constrained[label]))
        found |= {"detector": winner, **optimum_answer(constrained[winner])}
    return found


def delay_headline(trained: dict[str, Optimum]) -> dict[str, Any] | None:
    delays = {label: _delay(each) for label, each in trained.items() if each.constraint}
    return headline("Conditional delay (samples)", delays) if delays else None


def tables(trained: dict[str, Optimum], span: Span | None) -> dict[str, list[Row]]:
    steps = [{"detector": label} | x.row() for label, each in trained.items() for x in each.history]
    blank = dict.fromkeys(column for row in steps for column in row)
    found = {"convergence": [blank | row for row in steps]}
    found["scenarios"] = [] if span is None else _scenario_rows(trained, span)
    return {name: rows for name, rows in found.items() if rows}


def _notes(optimum: Optimum) -> list[str]:
    steps, index = len(optimum.history), optimum.index
    found = [f"converged in {steps} steps" if steps else "nothing to tune but the threshold"]
    if not optimum.converged:
        found = [f"not converged after {steps} steps, so more may gain"]
    if 0 < len(optimum.parameters) <= _MOST_PRINTED:
        found.append(", ".join(f"{name} = {x:.5g}" for name, x in optimum.parameters.items()))
    if (met := optimum.constraint) is not None:
        delay, target = with_error(*_delay(optimum)), with_error(met.target, met.target_se)
        found.append(f"the conditional delay is {delay} samples at {met.measure} = {target}")
    if (seen := optimum.training_curve) is not None:
        penalty = with_error(seen.gp[index], seen.gp_se[index])
        found.append(f"judged on held-out samples; on those of training the penalty is {penalty}")
    return found


def _delay(optimum: Optimum) -> tuple[float, float]:
    curve = optimum.curve
    return curve.conditional_delay[optimum.index], curve.conditional_delay_se[optimum.index]


def _scenario_rows(trained: dict[str, Optimum], span: Span) -> list[Row]:
    return [
        result_rows(curve, detector=label, **{span.key: value})[each.index]
        for label, each in trained.items()
        for value, curve in zip(span.values, each.curves, strict=False)
    ]
