"""What the figures of one job are drawn from."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...engine.figures.panels import Panel, Table, split
from ...engine.files import replacing
from ..runs import storage
from ..runs.grids import columns_of
from ..runs.loading import Job

FIGURE_DATA = "figure_data.npz"


class Sheet(NamedTuple):
    """The content of one figure."""

    panels: Sequence[Panel]
    title: str


Sheets = dict[str, Sheet | None]
"""By the name of the file. None stands for a figure whose data the folder lacks."""


@dataclasses.dataclass(frozen=True)
class Stored:
    job: Job
    in_memory: Mapping[str, Sequence[storage.Row]] = dataclasses.field(default_factory=dict)
    """Tables that were just written, which need not be read back."""

    @property
    def summary(self) -> dict[str, Any]:
        return self.job.summary

    @property
    def config(self) -> dict[str, Any]:
        return self.summary["config"]

    @property
    def title(self) -> str:
        return self.summary.get("title", self.summary["report"].partition("\n")[0])

    def sheet(self, panels: Iterable[Panel], subject: str = "") -> Sheet:
        timed = [panel.replace(rate=self.summary.get("sample_rate")) for panel in panels]
        return Sheet(timed, "\n".join(filter(None, [subject, self.title])))

    def table(self, name: str = "results", only: Sequence[str] = ()) -> Table:
        """The columns of a CSV file, or `only` some of a large one. A missing file has none."""
        if name == "results":
            rows = self.job.rows
        elif name in self.in_memory:
            rows = self.in_memory[name]
        elif (file := f"{name}.csv") in self.summary["files"]:
            rows = storage.read_rows(self.job.folder / file)
        else:
            rows = []
        if only and rows:
            return {x: np.array([row[x] for row in rows]) for x in only if x in rows[0]}
        return columns_of(rows)

    def by(self, column: str, name: str = "results", only: Sequence[str] = ()) -> dict[str, Table]:
        """A table's rows for each value of a column, such as each detector."""
        table = self.table(name, only and [column, *only])
        return {str(x): part for x, part in split(table, column).items()} if table else {}

    @functools.cached_property
    def figure_data(self) -> dict[str, dict[str, np.ndarray]]:
        """What `save_figure_data` wrote, if the job drew its figures when it ran."""
        found: dict[str, dict[str, np.ndarray]] = {}
        if FIGURE_DATA in self.summary["files"]:
            with np.load(self.job.folder / FIGURE_DATA, allow_pickle=False) as file:
                for key in file:
                    group, _, name = key.partition("/")
                    found.setdefault(group, {})[name] = file[key]
        return found


def save_figure_data(folder: Path, groups: Mapping[str, Table]) -> list[str]:
    """Return the name of the file, if there was anything to write."""
    arrays: dict[str, Any] = {
        f"{group}/{name}": x for group, table in groups.items() for name, x in table.items()
    }
    if not arrays:
        return []
    with replacing(folder / FIGURE_DATA) as file:
        np.savez(file, **arrays)
    return [FIGURE_DATA]
