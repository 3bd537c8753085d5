"""The tables and summaries in a run's folder."""

import contextlib
import csv
import io
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..detectors.checks import InputError
from ..engine.files import FORMAT_VERSION, check_format, replacing

RESULTS, SUMMARY, STATUS = "results.csv", "summary.json", "job.json"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")

Row = dict[str, Any]


def write_rows(path: Path, rows: list[Row], first_columns: Sequence[str] = ()) -> None:
    """Write a CSV with every column that any row has. A missing or undefined value is blank."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    columns = list(dict.fromkeys([*first_columns, *(column for row in rows for column in row)]))
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    with replacing(path) as file:
        file.write(text.getvalue().encode())


def read_rows(path: Path) -> list[Row]:
    """Read what `write_rows` wrote. A blank is None."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *lines = [line for line in csv.reader(file) if any(line)] or [[]]
    columns = [name.removeprefix("'") for name in header]
    if any(len(line) != len(columns) for line in lines) or (columns and ";" in columns[0]):
        raise InputError(
            f"{path} is not the comma-separated table that quicksense wrote. If a spreadsheet "
            "saved over it, delete it and repeat the run into the same folder."
        )
    return [dict(zip(columns, map(parse_cell, line), strict=True)) for line in lines]


def parse_cell(text: str) -> Any:
    """A number if the text is one."""
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return text.removeprefix("'") or None


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write strict JSON, led by the format version. An undefined number becomes null."""
    strict = json.loads(json.dumps(content), parse_constant=lambda _: None)
    with replacing(path) as file:
        file.write(
            json.dumps({"format_version": FORMAT_VERSION} | strict, indent=2).encode() + b"\n"
        )


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        check_format(content["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    return content


def finished_summary(folder: Path) -> dict[str, Any] | None:
    """The folder's summary, if it and every file that it lists are there."""
    if not (folder / SUMMARY).is_file():
        return None
    summary = read_json(folder / SUMMARY)
    return summary if all((folder / name).is_file() for name in summary["files"]) else None


def _cell(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):
        return None
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
