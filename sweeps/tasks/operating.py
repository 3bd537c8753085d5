"""task=operating: delay against the mean time to false alarm."""

import math
from typing import Any

from ... import engine, optim
from ...engine.display.text import aligned, with_error
from ...engine.run_lengths.delays import LONGEST_DELAY
from ..cli.building import build_detectors, build_scenario
from ..cli.requested import refuse_unused
from ..runs.outcome import Outcome, headline, result_rows
from .descriptions import describe_air

_TITLES = {
    "zero_state": "zero-state",
    "steady_state": "steady-state",
    "worst_case": "worst-case",
}


def run(
    detector: Any,
    scenario: Any,
    mtfa: Any,
    quantiles: Any,
    deadline: int | None,
    realizations: int | None,
    precision: float | None,
    seed: int,
    fusion: Any = None,
) -> Outcome:
    scenario = build_scenario(scenario)
    if type(scenario) is engine.Appearance:
        reason = "the change comes at set times, and runs go on until they alarm"
        refuse_unused("scenario.p", "scenario.horizon", reason=reason, depends_on=["detector"])
    curves = optim.operating_curves(
        build_detectors(detector, 1, fusion, scenario),
        scenario,
        mtfa,
        quantiles=quantiles,
        deadline=deadline,
        realizations=realizations,
        precision=precision,
        seed=seed,
    )

    rows = result_rows(curves)
    last = {row["detector"]: (row["worst_case"], row["worst_case_se"]) for row in rows}
    return Outcome(
        text=f"{describe_air(scenario)}\nTimes are in samples.\n\n{_table(curves, rows)}",
        rows=rows,
        answer={"points": rows, "deadline": curves.deadline},
        headline=headline(f"Worst-case delay (samples),\nat ARL {curves.targets[-1]:g}", last),
        title=describe_air(scenario),
        interrupted=curves.interrupted,
        rate=curves.rate,
    )


def _table(curves: optim.OperatingCurves, rows: list[Any]) -> str:
    means = {"mtfa": "time to false alarm"} | _TITLES
    means |= {"pd": f"Pd by {curves.deadline}"} if curves.deadline else {}
    shares = [name for name in curves.quantiles if not name.endswith("_se")]
    header = ["detector", "threshold", *means.values()]
    header += [f"{name.removeprefix('delay_').replace('_', '.')}% by" for name in shares]
    lines = (
        [
            row["detector"],
            f"{row['threshold']:.5g}",
            *(_cell(row, name) for name in means),
            *(f"{row[name]:g}".replace("nan", "-") for name in shares),
        ]
        for row in rows
    )
    notes = ""
    if any(math.isnan(row["zero_state"]) for row in rows):
        notes += (
            f"\n-: some runs have not alarmed after {LONGEST_DELAY:,} samples, so it is unknown."
        )
    if any(math.isnan(row["steady_state"]) > math.isnan(row["zero_state"]) for row in rows):
        notes += (
            "\nA detector that never forgets has no steady state; its quantiles are at the worst."
        )
    return aligned(header, lines) + notes


def _cell(row: dict[str, Any], name: str) -> str:
    return "-" if math.isnan(row[name]) else with_error(row[name], row[f"{name}_se"])
