"""Reading run and sweep folders."""

import dataclasses
import itertools
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...detectors.support.checks import InputError
from ...engine.display.cells import Table
from ...engine.display.listing import Layout
from ...engine.display.tabular import Tabular
from . import grids, overview, pooling, stamps, storage
from .launch import REPORTING_KEYS, settings_of
from .storage import Row

if TYPE_CHECKING:
    import pandas
    import xarray
    from matplotlib.axes import Axes

_NOT_COMPARED = ("seed", *REPORTING_KEYS)


@dataclasses.dataclass(frozen=True)
class Job(Tabular):
    """A finished run, or one job of a sweep."""

    folder: Path
    swept: Row
    """The keys in which it differs from the other jobs, with its values."""
    summary: dict[str, Any]
    rows: Sequence[Row]

    def to_table(self) -> Table:
        """The columns of its results.csv."""
        return grids.columns_of(self.rows)

    def to_xarray(self) -> "xarray.Dataset":
        """The columns on the task's own axes, such as the detector and the threshold."""
        return grids.to_dataset([self], [list(self.rows)], [])

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str | None = None,
        panel: int | None = None,
        titles: bool = True,
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw one of the job's figures, as `Results.plot` does."""
        return Results([self], []).plot(
            ax, kind=kind, panel=panel, titles=titles, label=label, **line
        )

    def _layout(self) -> Layout:
        return overview.of_job(self)


@dataclasses.dataclass(frozen=True)
class Results(Tabular):
    """The finished jobs of some folders, and those that failed."""

    jobs: list[Job]
    failures: list[dict[str, Any]]
    """Each has the job's `folder`, `overrides` and `error`."""

    @property
    def table(self) -> "pandas.DataFrame":
        """Every job's rows, with the swept keys as columns."""
        return self.to_pandas()

    @property
    def best(self) -> "pandas.DataFrame":
        """Like `table`, with only the row that each job chose for each of its detectors."""
        if self.jobs and not any(overview.best_places(job) for job in self.jobs):
            raise InputError(
                f"Only the tasks {', '.join(overview.CHOOSING_TASKS)} choose a best row, and these "
                "jobs ran none of them. Use `table`, which has every row."
            )
        return _frame(self.best_rows())

    @property
    def pooled(self) -> "pandas.DataFrame":
        """Like `table`, with one row for each point that several seeds have measured."""
        return _frame(self.pooled_rows())

    def to_table(self) -> Table:
        """Every job's rows, with the swept keys as columns."""
        return grids.columns_of(self.rows())

    def to_xarray(self) -> "xarray.Dataset":
        """Every job's rows, with the swept keys and the task's own axes as dimensions.

        Jobs that form no grid, as those of a search, lie along `job`, and points that differ
        between the jobs along `point`. What no job measured is NaN.
        """
        return grids.to_dataset(
            self.jobs, self._labelled_rows(), list(self._key_columns().values())
        )

    def rows(self) -> list[Row]:
        return [row for rows in self._labelled_rows() for row in rows]

    def best_rows(self) -> list[Row]:
        labelled = zip(self.jobs, self._labelled_rows(), strict=True)
        return [rows[place] for job, rows in labelled for place in overview.best_places(job)]

    def pooled_rows(self) -> list[Row]:
        self._refuse_mixed_versions()
        points: dict[tuple[str, bool], dict[int, Row]] = {}
        for job, rows in zip(self.jobs, self._labelled_rows(), strict=True):
            config = _compared_config(job)
            for row in rows:
                point = json.dumps([config, pooling.labels(row)], sort_keys=True)
                seeds = points.setdefault((point, pooling.rests_on_recording(config, row)), {})
                # A seed that comes twice gave the same samples twice, so its longer run counts.
                rivals = row, seeds.get(job.summary["seed"], row)
                seeds[job.summary["seed"]] = max(rivals, key=lambda row: row.get("realizations", 0))
        return [
            pooling.pool(list(seeds.values()), share_samples)
            for (_, share_samples), seeds in points.items()
        ]

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str | None = None,
        panel: int | None = None,
        titles: bool = True,
        label: str | None = None,
        **line: Any,
    ) -> "Axes":
        """Draw a run's main figure, or a sweep's comparison, from what the folders store.

        `kind` is the name of a figure's file, such as "dd_against_dfa", or "comparison". The curves
        of several jobs are overlaid. A figure of several panels is drawn whole and its first Axes
        is returned, unless `ax` is given or `panel` picks one by its place, from 0.
        """
        from ..figures.plotting import plot

        return plot(self.jobs, ax, kind, panel, label, titles, line)

    def _refuse_mixed_versions(self) -> None:
        alike: dict[str, list[Job]] = {}
        for job in self.jobs:
            alike.setdefault(json.dumps(_compared_config(job), sort_keys=True), []).append(job)
        for jobs in alike.values():
            if not stamps.disputed(job.summary for job in jobs):
                continue
            for one, other in itertools.combinations(jobs, 2):
                if names := stamps.disputed([one.summary, other.summary]):
                    raise InputError(
                        f"{one.folder} and {other.folder} ran different versions of "
                        f"{', '.join(names)}, so they cannot be pooled. Run the older one again, "
                        "or leave it out."
                    )

    def _layout(self) -> Layout:
        keys = list(self._key_columns().values())
        return overview.of_jobs(self.jobs, self._labelled_rows(), keys, self.failures)

    def _table_for_latex(self) -> Table:
        return self._layout().table or {}

    def _labelled_rows(self) -> list[list[Row]]:
        columns = self._key_columns()
        return [
            [{columns[key]: x for key, x in job.swept.items()} | row for row in job.rows]
            for job in self.jobs
        ]

    def _key_columns(self) -> dict[str, str]:
        """A swept key gets a prefix if a column of the same name says something else."""
        clashes = {
            key
            for job in self.jobs
            for row in job.rows
            for key, value in job.swept.items()
            if row.get(key, value) != value
        }
        keys = (key for job in self.jobs for key in job.swept)
        return {key: f"swept.{key}" if key in clashes else key for key in keys}


def load(*folders: str | os.PathLike[str]) -> Results:
    """Load the folders of any runs and sweeps, such as the parts of one job from several machines.

    A sweep gives the jobs of its last launch, or every job in it if no launch has ended.
    """
    found = [each for folder in folders for each in _job_folders(Path(folder).expanduser())]
    return gather(list(dict.fromkeys(each.resolve() for each in found)))


def gather(folders: list[Path]) -> Results:
    finished, failures, overrides = [], [], {}
    for folder in folders:
        status = storage.read_status(folder)
        has_failed = status.get("error")
        summary = None if has_failed else storage.finished_summary(folder, [storage.RESULTS])
        overrides[folder] = status.get("overrides") or (summary or {}).get("overrides", [])
        if summary is None:
            error = status.get("error") or "Its files are missing, cut short or edited."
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


def _compared_config(job: Job) -> dict[str, Any]:
    return {key: x for key, x in job.summary["config"].items() if key not in _NOT_COMPARED}


def _swept_value(key: str, typed: dict[str, str], summary: dict[str, Any]) -> Any:
    """The value in the resolved config, or as it was typed if that names a group or is a list."""
    value = summary["config"]
    for part in key.split("."):
        value = value.get(part, {}) if isinstance(value, dict) else {}
    return typed.get(key) if isinstance(value, dict | list) else value


def _job_folders(folder: Path) -> list[Path]:
    summary = storage.read_json(folder / storage.SUMMARY)
    if "jobs" in summary:
        return [folder / name for name in summary["jobs"]]
    if "config" in summary:
        return [folder]
    statuses = sorted(folder.rglob(storage.STATUS))
    if not statuses:
        raise InputError(
            f"{folder} holds no finished run and no sweep. Give the folder that the command "
            f"printed, which has a whole {storage.SUMMARY}."
        )
    return [status.parent for status in statuses]


def _frame(rows: Iterable[Row]) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame(list(rows))
