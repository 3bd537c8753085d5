"""The tables and summaries in a run's folder."""

import csv
import io
import json
import math
from pathlib import Path
from typing import Any

from ..engine.files import FORMAT_VERSION, replacing

RESULTS, SUMMARY = "results.csv", "summary.json"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def write_rows(path: Path, rows: list[dict[str, Any]]) -> None:
    """Write a CSV with every column that any row has. A missing or undefined value is blank."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    columns = list(dict.fromkeys(column for row in rows for column in row))
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    with replacing(path) as file:
        file.write(text.getvalue().encode())


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write strict JSON, led by the format version. An undefined number becomes null."""
    strict = json.loads(json.dumps(content), parse_constant=lambda _: None)
    with replacing(path) as file:
        file.write(
            json.dumps({"format_version": FORMAT_VERSION} | strict, indent=2).encode() + b"\n"
        )


def _cell(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):
        return None
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
