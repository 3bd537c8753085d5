"""The short table that a result prints, as text or as HTML."""

import html
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from ..montecarlo.runs import Run
from .cells import Table, cells_of, headings_of, length, without_errors
from .names import heading
from .text import PLUS_MINUS, aligned, how_it_ran, printable

_MOST_ROWS, _ROWS_AT_EACH_END, _MOST_COLUMNS, _MOST_NOTES = 16, 4, 10, 4
_LONGEST_CELL, _LONGEST_LINE = 40, 240
_GAP, _MARK = "...", "*"
_USUAL: Mapping[str, str] = MappingProxyType({})


class Best(NamedTuple):
    row: int
    meaning: str


def best_by(
    name: str, values: np.ndarray, headings: Mapping[str, str] = _USUAL, most: bool = False
) -> Best | None:
    """The row in which a column is least, or else most. NaN does not count."""
    if np.isnan(values).all():
        return None
    row = np.nanargmax(values) if most else np.nanargmin(values)
    label = headings.get(name) or heading(name)
    return Best(int(row), f"{label} is {'highest' if most else 'lowest'} here")


class Layout(NamedTuple):
    """What a result shows of itself."""

    columns: Sequence[str] = ()
    """The main ones, of which the table may lack some. With none, all are shown."""
    subject: str = ""
    """What it is of, such as a detector's name."""
    run: Run | None = None
    facts: str = ""
    """The end of the first line, for a result that is not a run."""
    best: Best | None = None
    notes: Sequence[str] = ()
    headings: Mapping[str, str] = _USUAL
    """Those that differ from the usual."""
    table: Table | None = None
    """What to print, if that is not `to_table()`."""

    def main_columns(self, table: Table) -> list[str]:
        found = [name for name in dict.fromkeys(self.columns) if name in table]
        return found or without_errors(table)


class Listing(NamedTuple):
    title: str
    header: list[str]
    lines: list[list[str]]
    notes: list[str]

    @classmethod
    def of(cls, kind: str, layout: Layout, table: Table) -> "Listing":
        count = length(table)
        columns = main = layout.main_columns(table)
        best = layout.best if count > 1 else None
        if len(columns) > _MOST_COLUMNS:
            # A sweep's keys come first and its estimates last, and both matter.
            columns = columns[: _MOST_COLUMNS // 2] + columns[-_MOST_COLUMNS // 2 :]
        rows = _kept_rows(count, best)
        header = [_clipped(x, _LONGEST_CELL) for x in headings_of(columns, layout.headings)]
        cells = [
            [_clipped(cell.text, _LONGEST_CELL) for cell in cells_of(table, name, rows)]
            for name in columns
        ]
        notes = [note for note in layout.notes if note]
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES - 1 :] = [f"There are {len(notes) - _MOST_NOTES + 1:,} more notes."]
        if len(columns) < len(main):
            notes.insert(0, f"{len(columns)} of {len(main):,} columns are shown.")
        if len(rows) < count:
            notes.insert(0, f"{len(rows)} of {count:,} rows are shown.")
        if best is not None:
            header.append("")
            cells.append([_MARK if row == best.row else "" for row in rows])
            notes.insert(0, f"{_MARK} {best.meaning}.")
        lines = [list(line) for line in zip(*cells, strict=True)]
        for place in np.flatnonzero(np.diff(rows) > 1)[::-1]:
            lines.insert(place + 1, [_GAP] + [""] * (len(header) - 1))
        title, *notes = (_clipped(x, _LONGEST_LINE) for x in (_title(kind, layout), *notes))
        return cls(title, header, lines, notes)

    def text(self, sign: str = PLUS_MINUS) -> str:
        # Stand-ins are longer than what they replace, so they go in before the columns are aligned.
        header, *lines = ([printable(x, sign) for x in row] for row in (self.header, *self.lines))
        table = [aligned(header, lines)] if lines else []
        return printable("\n".join([self.title, *table, *self.notes]), sign)

    def html(self) -> str:
        def line(tag: str, cells: list[str]) -> str:
            start = f'<{tag} style="text-align: left; white-space: nowrap">'
            return f"<tr>{''.join(f'{start}{_escaped(x)}</{tag}>' for x in cells)}</tr>"

        body = "".join(line("td", cells) for cells in self.lines)
        table = f"<table><thead>{line('th', self.header)}</thead><tbody>{body}</tbody></table>"
        notes = "".join(f"<div>{_escaped(note)}</div>" for note in self.notes)
        return f"<div><div><b>{_escaped(self.title)}</b></div>{table if body else ''}{notes}</div>"


def _title(kind: str, layout: Layout) -> str:
    name = f"{kind} of {_clipped(layout.subject, 2 * _LONGEST_CELL)}" if layout.subject else kind
    run = layout.run
    facts = layout.facts if run is None else how_it_ran(run.realizations, run.stopped)
    return f"{name}: {facts}" if facts else name


def _kept_rows(count: int, best: Best | None) -> np.ndarray:
    """Both ends of a long table, and the best row with its neighbours."""
    if count <= _MOST_ROWS:
        return np.arange(count)
    ends = np.arange(_ROWS_AT_EACH_END)
    around = ends[:0] if best is None else best.row + np.arange(-1, 2)
    return np.unique(np.r_[ends, around, count - 1 - ends].clip(0, count - 1))


def _clipped(text: str, longest: int) -> str:
    """On one line, and without its middle if it is long, as paths differ at their ends."""
    if len(text) > longest:
        half = (longest - len(_GAP)) // 2
        text = text[:half] + _GAP + text[-half:]
    return "".join(x if x.isprintable() else " " for x in text)


def _escaped(text: str) -> str:
    """A notebook would set the text between two dollar signs of one element as mathematics."""
    return html.escape(text).replace("$", "<span>$</span>")
