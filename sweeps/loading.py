"""Reading run and sweep folders, and pooling runs that differ only in their seed."""

import dataclasses
import json
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..detectors.checks import InputError
from . import storage
from .launch import REPORTING_KEYS, settings_of
from .storage import Row

if TYPE_CHECKING:
    import pandas

_NOT_COMPARED = ("seed", *REPORTING_KEYS)


class Job(NamedTuple):
    folder: Path
    swept: Row
    """The keys in which it differs from the other jobs, with its values."""
    summary: dict[str, Any]
    rows: list[Row]


@dataclasses.dataclass(frozen=True)
class Results:
    """The finished jobs of some folders, and those that failed."""

    jobs: list[Job]
    failures: list[dict[str, Any]]
    """Each has the job's `folder`, `overrides` and `error`."""

    @property
    def table(self) -> "pandas.DataFrame":
        """Every job's rows, with the swept keys as columns."""
        return _frame(self.rows())

    @property
    def pooled(self) -> "pandas.DataFrame":
        """Like `table`, with one row for each point that several seeds have measured."""
        return _frame(self.pooled_rows())

    def rows(self) -> list[Row]:
        return [row for rows in self._labelled_rows() for row in rows]

    def pooled_rows(self) -> list[Row]:
        points: dict[str, dict[int, Row]] = {}
        for job, rows in zip(self.jobs, self._labelled_rows(), strict=True):
            config = {
                key: x for key, x in job.summary["config"].items() if key not in _NOT_COMPARED
            }
            for row in rows:
                point = json.dumps([config, _labels(row)], sort_keys=True)
                # A seed that comes twice gave the same samples twice, so its longer run counts.
                seeds = points.setdefault(point, {})
                rivals = row, seeds.get(job.summary["seed"], row)
                seeds[job.summary["seed"]] = max(rivals, key=lambda row: row.get("realizations", 0))
        return [_pool(list(seeds.values())) for seeds in points.values()]

    def _labelled_rows(self) -> list[list[Row]]:
        """A swept key gets a prefix if a column of the same name says something else."""
        clashes = {
            key
            for job in self.jobs
            for row in job.rows
            for key, value in job.swept.items()
            if row.get(key, value) != value
        }
        return [
            [
                {f"swept.{key}" if key in clashes else key: x for key, x in job.swept.items()} | row
                for row in job.rows
            ]
            for job in self.jobs
        ]


def load(*folders: str | os.PathLike[str]) -> Results:
    """Load the folders of any runs and sweeps, such as the parts of one job from several machines.

    A sweep gives the jobs of its last launch, or every job in it if no launch has ended.
    """
    found = [each for folder in folders for each in _job_folders(Path(folder).expanduser())]
    return gather(list(dict.fromkeys(each.resolve() for each in found)))


def gather(folders: list[Path]) -> Results:
    finished, failures, overrides = [], [], {}
    for folder in folders:
        has_status = (folder / storage.STATUS).is_file()
        status = storage.read_json(folder / storage.STATUS) if has_status else {}
        summary = None if status.get("error") else storage.finished_summary(folder)
        overrides[folder] = status.get("overrides") or (summary or {}).get("overrides", [])
        if summary is None:
            error = status.get("error") or "Its files are missing."
            failures.append({"folder": str(folder), "overrides": overrides[folder], "error": error})
        else:
            finished.append((folder, summary))
    settings = {folder: settings_of(words) for folder, words in overrides.items()}
    keys = dict.fromkeys(key for each in settings.values() for key in each)
    swept = [key for key in keys if len({each.get(key) for each in settings.values()}) > 1]
    jobs = [
        Job(
            folder,
            {key: _swept_value(key, settings[folder], summary) for key in swept},
            summary,
            storage.read_rows(folder / storage.RESULTS),
        )
        for folder, summary in finished
    ]
    return Results(jobs, failures)


def _swept_value(key: str, typed: dict[str, str], summary: dict[str, Any]) -> Any:
    """The value in the resolved config, or as it was typed if that names a group or is a list."""
    value = summary["config"]
    for part in key.split("."):
        value = value.get(part, {}) if isinstance(value, dict) else {}
    return typed.get(key) if isinstance(value, dict | list) else value


def _job_folders(folder: Path) -> list[Path]:
    if (folder / storage.SUMMARY).is_file():
        summary = storage.read_json(folder / storage.SUMMARY)
        return [folder / name for name in summary["jobs"]] if "jobs" in summary else [folder]
    statuses = sorted(folder.rglob(storage.STATUS))
    if not statuses:
        raise InputError(
            f"{folder} holds no finished run and no sweep. Give the folder that the command "
            f"printed, which has a {storage.SUMMARY}."
        )
    return [status.parent for status in statuses]


def _estimates(row: Row) -> list[str]:
    return [name for name in row if f"{name}_se" in row]


def _labels(row: Row) -> Row:
    measured = {
        "seed",
        "realizations",
        *_estimates(row),
        *(f"{name}_se" for name in _estimates(row)),
    }
    return {name: value for name, value in row.items() if name not in measured}


def _pool(rows: list[Row]) -> Row:
    """Weigh by realizations. Weights from the errors would favour runs that missed rare events."""
    count = sum(row.get("realizations", 0) for row in rows)
    pooled = {name: value for name, value in rows[0].items() if name != "seed"}
    # An exact result has no realizations, and is the same for every seed.
    for name in _estimates(pooled) if count else ():
        parts = [
            (row["realizations"], row[name], row[f"{name}_se"])
            for row in rows
            if row[name] is not None
        ]
        if parts:
            pooled[name], pooled[f"{name}_se"] = _weighted_mean(parts)
    return pooled | {"realizations": count, "seeds": len(rows)}


def _weighted_mean(parts: list[tuple[int, float, float]]) -> tuple[float, float]:
    total = sum(count for count, _, _ in parts)
    mean = sum(count * value for count, value, _ in parts) / total
    spreads = [count * error for count, _, error in parts]
    # The error of an event that no run saw is a bound, which falls with the count, not its root.
    return mean, (math.hypot(*spreads) if mean else max(spreads)) / total


def _frame(rows: Iterable[Row]) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame(list(rows))
