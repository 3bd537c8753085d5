"""The saved rows of jobs as columns, and as a grid over the swept keys."""

import collections
import itertools
import math
import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...engine.display.cells import Table
from ...engine.display.tabular import dataset
from .storage import Row

if TYPE_CHECKING:
    import xarray

    from .loading import Job

SERIES = ("detector", "solver", "matrix", "rule", "samples")
"""The columns that name the curves of one job."""
_AXES = {
    "curve": ("threshold",),
    "replay": ("threshold",),
    "false_alarms": ("threshold",),
    "operating": ("target_mtfa",),
    "adaptive": ("snr_db",),
    "misjudged": ("assumed_p",),
    "roc": ("snr_db", "pfa", "pd", "threshold"),
    "recovery": ("measurements",),
    "scan": ("channel",),
}
_LEAST_FILLED = 0.5


def task_of(job: "Job") -> str:
    return job.summary["config"].get("task", "")


def columns_of(rows: Sequence[Row]) -> Table:
    """Every column that any row has. A missing number is NaN, and a missing text None."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: _column([row.get(name) for row in rows]) for name in names}


def to_dataset(
    jobs: Sequence["Job"], labelled: list[list[Row]], keys: list[str]
) -> "xarray.Dataset":
    """See `Results.to_xarray`. Each job's rows hold its values of the swept `keys`."""
    rows = [row for each in labelled for row in each]
    settings = [tuple(job.swept.values()) if keys else () for job in jobs]
    swept = dict(zip(keys, map(list, zip(*settings, strict=True)), strict=True))
    cells = math.prod(len(set(values)) for values in swept.values())
    is_grid = len(jobs) == len(set(settings)) >= _LEAST_FILLED * cells
    owners = [number for number, each in enumerate(labelled) for _ in each]
    axes: dict[str, list[Any]] = {"job": owners}
    if is_grid:
        axes = {key: [row[key] for row in rows] for key in keys}
    table = columns_of(rows)
    own = dict.fromkeys(name for job in jobs for name in _AXES.get(task_of(job), ()))
    for name in (*SERIES, *own):
        if name in table and name not in keys and f"{name}_se" not in table:
            values = [row.get(name) for row in rows]
            if _is_axis(values, _places(axes, len(rows)), is_series=name in SERIES):
                axes[name] = values
    counters = collections.defaultdict(itertools.count)
    points = [next(counters[place]) for place in _places(axes, len(rows))]
    if any(points) or not axes:
        axes["point"] = points

    coordinates: dict[str, Any] = {}
    index = []
    # A job that found no rows keeps its place.
    of_jobs = swept | {"job": list(range(len(jobs)))}
    for name, values in axes.items():
        levels = {x: place for place, x in enumerate(_levels(of_jobs.get(name, values)))}
        coordinates[name] = _labels(list(levels))
        index.append(np.array([levels[value] for value in values], int))
    shape = [len(levels) for levels in coordinates.values()]
    if not is_grid:
        coordinates |= {key: ("job", _labels(values)) for key, values in swept.items()}
    arrays = {
        name: _spread(column, tuple(index), shape)
        for name, column in table.items()
        if name not in coordinates
    }
    return dataset(tuple(axes), coordinates, arrays, {})


def _places(axes: dict[str, list[Any]], count: int) -> list[tuple[Any, ...]]:
    return list(zip(*axes.values(), strict=True)) if axes else [()] * count


def _is_axis(values: list[Any], places: list[tuple[Any, ...]], is_series: bool) -> bool:
    """Whether the values are the same at every place so far, or else name curves that share one."""
    found: dict[tuple[Any, ...], set[Any]] = {}
    for place, value in zip(places, values, strict=True):
        found.setdefault(place, set()).add(value)
    levels = set(values)
    if is_series:
        return any(len(each) > 1 for each in found.values())
    return None not in levels and all(each == levels for each in found.values())


def _levels(values: list[Any]) -> list[Any]:
    """Numbers rise, and names keep their order."""
    levels = list(dict.fromkeys(values))
    return sorted(levels) if all(map(is_number, levels)) else levels


def _labels(values: list[Any]) -> np.ndarray:
    """Values of several kinds become text, since an axis has one kind."""
    if all(map(is_number, values)) or all(isinstance(x, bool) for x in values):
        return np.array(values)
    return np.array(["null" if x is None else str(x) for x in values])


def _spread(column: np.ndarray, index: tuple[np.ndarray, ...], shape: list[int]) -> np.ndarray:
    if column.dtype == object:
        column = np.array(["" if x is None else str(x) for x in column])
    if len(column) == math.prod(shape) or column.dtype.kind == "U":
        grid = np.zeros(shape, column.dtype)
    else:
        grid = np.full(shape, np.nan)
    grid[index] = column
    return grid


def _column(values: list[Any]) -> np.ndarray:
    kinds = set(map(type, values))
    if kinds <= {int, float, type(None)}:
        return np.array(values, float if type(None) in kinds else None)
    return np.array(values, None if kinds in ({str}, {bool}) else object)


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
