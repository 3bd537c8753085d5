"""What a task hands back to be printed and saved."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from ...engine.display.names import axis_label, measure_headings
from ...engine.montecarlo.driver import compiling_ahead
from ...engine.montecarlo.runs import Run, until_interrupted
from ...engine.result import Result
from ...optim.saving import Saved
from ...optim.thresholds.optimum import Optimum
from .storage import Row

Found = TypeVar("Found")
Judged = TypeVar("Judged")
GP_LABEL = axis_label("gp")
GC_LABEL = axis_label("gc")


@dataclasses.dataclass(frozen=True)
class Outcome:
    text: str
    rows: Sequence[Row]
    """The rows of results.csv."""
    answer: dict[str, Any]
    """The task's own keys of summary.json."""
    headline: dict[str, Any]
    """What a sweep compares between its jobs: see `headline`."""
    title: str
    """Of its figures."""
    interrupted: bool
    tables: dict[str, list[Row]] = dataclasses.field(default_factory=dict)
    detectors: dict[str, Saved] = dataclasses.field(default_factory=dict)
    """Tuned detectors by file name."""
    documents: dict[str, str] = dataclasses.field(default_factory=dict)
    """Other text files by name."""
    columns: Sequence[str] = ()
    """The header of results.csv, for a task that may find no rows."""
    rate: float | None = None
    """Samples per second, which give the figures' axes of time a second scale."""
    figure_data: Callable[[], Mapping[str, Mapping[str, Any]]] = dict
    """Groups of arrays that only figures need. They take time, so only a job that draws asks."""


def cost_label(optima: Mapping[str, Optimum], usual: str = GP_LABEL) -> str:
    """What the `gp` of these optima is."""
    measure = next(iter(optima.values())).curve.measure
    return measure_headings(measure).get("gp", usual)


def headline(label: str, values: Mapping[str, tuple[Any, Any]]) -> dict[str, Any]:
    """An axis label, and a value with its error for each series."""
    return {
        "label": label,
        "values": {name: [float(x) for x in pair] for name, pair in values.items()},
    }


def for_each(
    detectors: dict[str, Judged],
    evaluate: Callable[[Judged], Found],
    run_of: Callable[[Found], Run],
    simulates: bool = False,
) -> tuple[dict[str, Found], bool]:
    """Evaluate each detector in turn, and say whether Ctrl-C cut the list short.

    If each `simulates`, the kernels of the later ones are compiled while the first run.
    """
    later = list(detectors.values())[1:] if simulates else []
    with compiling_ahead(functools.partial(evaluate, detector) for detector in later):
        found, interrupted = until_interrupted(detectors.values(), evaluate, run_of)
    return dict(zip(detectors, found, strict=False)), interrupted


def rows_by_detector(results: Mapping[str, Result]) -> list[Row]:
    return [row for label, result in results.items() for row in result_rows(result, detector=label)]


def result_rows(result: Result, **labels: Any) -> list[Row]:
    """One row per point of a result, after the labels and before the count of realizations."""
    count = {"realizations": result.realizations}
    return [labels | row | count for row in rows_of(result.to_table())]


def rows_of(columns: Mapping[str, Any]) -> list[Row]:
    """From arrays of equal length."""
    points = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, point, strict=True)) for point in points]


def in_brackets(samples: float, rate: float | None) -> str:
    """Such as " (1.5e-05 s)", to follow a time in samples. It is empty without a rate."""
    return f" ({samples / rate:.4g} s)" if rate else ""


def effort(run: Run) -> str:
    return f"{run.realizations:,}" if run.realizations else "exact"
