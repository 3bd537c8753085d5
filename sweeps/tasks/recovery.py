"""task=recovery: how well sparse vectors are recovered, against the number of measurements."""

from typing import Any

from ... import engine
from ...detectors import InputError, Solver
from ...engine.compressive.chaos import Chaotic
from ...engine.display.text import aligned, with_error
from ..cli.building import build_each, build_scenario, call
from ..runs.outcome import Outcome, for_each, headline, result_rows

_USUAL_RATIOS = (0.26, 0.31, 0.4, 0.5)
_SHOWN = {"error": "error", "mse": "MSE", "spike_errors": "spikes missed", "coherence": "coherence"}


def run(
    solver: Any,
    matrix: Any,
    scenario: Any,
    measurements: Any,
    assumed: Any,
    realizations: int | None,
    precision: float | None,
    seed: int,
) -> Outcome:
    scenario = build_scenario(scenario, engine.Spikes, "spikes")
    solvers = build_each(solver, "solver", Solver, "omp")
    matrices = build_each(matrix, "matrix", engine.Matrix, "gaussian")
    if (counts := measurements) is None:
        counts = sorted({max(round(ratio * scenario.length), 1) for ratio in _USUAL_RATIOS})
    call(lambda r, start: None, assumed, "assumed.")
    wrong = {key: value for key, value in assumed.items() if value is not None}
    if wrong and not all(isinstance(each, Chaotic) for each in matrices.values()):
        raise InputError("assumed needs a chaotic matrix. Add matrix=chebyshev.")
    pairs = {
        ", ".join([s] * (len(solvers) > 1 or len(matrices) == 1) + [m] * (len(matrices) > 1)): (
            s,
            m,
        )
        for s in solvers
        for m in matrices
    }

    def apply(function: Any, pair: tuple[str, str], counts: Any, **options: Any) -> Any:
        kind = matrices[pair[1]]
        options |= {"assumed": kind.replace(**wrong) if wrong else None, "seed": seed}
        return function(solvers[pair[0]], kind, scenario, counts, **options)

    limits = {"realizations": realizations, "precision": precision}
    results, interrupted = for_each(
        pairs,
        lambda x: apply(engine.recovery_errors, x, counts, **limits),
        lambda x: x,
        simulates=True,
    )
    names = {label: {"solver": pairs[label][0], "matrix": pairs[label][1]} for label in results}
    rows = [row for label, found in results.items() for row in result_rows(found, **names[label])]
    timing: list[dict[str, Any]] = [
        names[label] | {"measurements": int(count), "seconds": seconds}
        for label, found in results.items()
        for count, seconds in zip(found.measurements, found.seconds_each, strict=True)
    ]
    title = f"N = {scenario.length}, K = {scenario.spikes}, noise {scenario.noise_std:g}"
    title += "".join(f", recovered with {key} = {value}" for key, value in wrong.items())

    def figure_data() -> dict[str, Any]:
        label, found = next(iter(results.items()))
        example = apply(engine.recovery_example, pairs[label], int(found.measurements.max()))
        return {"example": {"truth": example.truth, "recovered": example.recovered}}

    lines = (
        [
            *(str(row[name]) for name in ("solver", "matrix", "measurements")),
            *(with_error(row[name], row[f"{name}_se"]) for name in _SHOWN),
            f"{row['capped']:.1%}",
            f"{1e3 * time['seconds']:.2g}",
        ]
        for row, time in zip(rows, timing, strict=True)
    )
    header = ["solver", "matrix", "M", *_SHOWN.values(), "hit a limit", "ms each"]
    return Outcome(
        text=f"{title}\n\n{aligned(header, lines)}",
        rows=rows,
        answer={"points": rows},
        headline=headline(
            f"Recovery error,\nat M = {rows[-1]['measurements']}",
            {label: (x.error[-1], x.error_se[-1]) for label, x in results.items()},
        ),
        title=title,
        figure_data=figure_data,
        interrupted=interrupted,
        tables={"timing": timing},
    )
