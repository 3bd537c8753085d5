"""The tables and summaries in a run's folder."""

import codecs
import csv
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...detectors.support.checks import InputError
from ...engine.files import FORMAT_VERSION, check_format, replacing
from .stamps import digest

RESULTS, SUMMARY, STATUS = "results.csv", "summary.json", "job.json"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")

Row = dict[str, Any]


def write_rows(path: Path, rows: Sequence[Row], first_columns: Sequence[str] = ()) -> None:
    """Write a CSV with every column that any row has. A missing or undefined value is blank."""
    columns = dict.fromkeys(first_columns)
    for row in rows:
        columns.update(row)
    with replacing(path) as file:
        writer = csv.writer(codecs.getwriter("utf-8")(file), lineterminator="\n")
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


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
    try:
        return int(text) if text.strip().lstrip("+-").isdecimal() else float(text)
    except ValueError:
        return text.removeprefix("'") or None


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write strict JSON, led by the format version. An undefined number becomes null."""
    strict = json.loads(json.dumps(content), parse_constant=lambda _: None)
    with replacing(path) as file:
        file.write(
            json.dumps({"format_version": FORMAT_VERSION} | strict, indent=2).encode() + b"\n"
        )


def read_json(path: Path, keys: Sequence[str] = ()) -> dict[str, Any]:
    """The file's content, or nothing if it is missing, cut short or lacks one of `keys`."""
    try:
        content = json.loads(path.read_bytes())
        version = content["format_version"]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}
    try:
        check_format(version)
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    return content if content.keys() >= set(keys) else {}


def read_status(folder: Path) -> dict[str, Any]:
    """What a sweep's job has left of its fate."""
    return read_json(folder / STATUS, ("launch", "number", "overrides", "error"))


def write_summary(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    """Mark a job's folder as finished, with what `finished_summary` needs to check it.

    Returns the summary as it reads back.
    """
    digests = {name: _digest(folder / name) for name in summary["files"]}
    write_json(folder / SUMMARY, summary | {"digests": digests, "keys": list(summary)})
    return read_json(folder / SUMMARY)


def finished_summary(folder: Path, checked: Sequence[str] | None = None) -> dict[str, Any] | None:
    """The folder's summary, if it is whole and its files are there and as they were written.

    `checked` limits the files whose content is compared. Figures can be drawn again, so they may
    have been edited, and those that were deleted drop out of the summary.
    """
    summary = read_json(folder / SUMMARY, ("seed", "config", "files"))
    if not summary or not summary.keys() >= set(summary.get("keys", ())):
        return None
    if lost := [name for name in summary["files"] if not (folder / name).is_file()]:
        if not all(map(is_figure, lost)):
            return None
        summary |= {"files": [x for x in summary["files"] if x not in lost], "figures": False}
    for name, written in summary.get("digests", {}).items():
        is_checked = not is_figure(name) and (checked is None or name in checked)
        if is_checked and _digest(folder / name) != written:
            return None
    return summary


def is_figure(name: str) -> bool:
    return name.endswith((".png", ".pdf"))


def _digest(path: Path) -> str:
    """Git and editors change line endings and the byte order mark, so neither counts."""
    return digest(path.read_bytes().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"))


def _cell(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):
        return None
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
