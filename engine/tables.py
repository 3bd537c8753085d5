"""Reading numbers from a table that a user saved as CSV."""

import csv
import io
import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ..detectors.support.checks import InputError

_LARGEST_BYTES = 2**26
_DELIMITERS = ",;\t|"
# A comment, but not a spreadsheet's error such as #N/A; or a row of totals.
_NOT_DATA = re.compile(r"#(?![A-Z0/]+[!?]|N/A)|(?i:(total|sum)s?:?$)")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},000")
_SWAPPED_MARKS = str.maketrans(",.", ".,")


def read_columns(
    path: str | os.PathLike[str], spellings: Mapping[str, Sequence[str]], required: Sequence[str]
) -> dict[str, np.ndarray]:
    """Return the columns that the file has, of those named. Each may have other `spellings`.

    The header is the first line that names every required column. Blank lines, comments
    that start with # and rows of totals are skipped. Between semicolons, a comma is a decimal one.
    """
    file = Path(str(path)).expanduser()
    try:
        if file.stat().st_size > _LARGEST_BYTES:
            raise InputError(f"{file} is larger than 64 MiB, the limit for a table. Split it.")
        text = file.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    names = {spelling: name for name in spellings for spelling in (name, *spellings[name])}
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise InputError(f"Cannot read line {reader.line_num} of {file}: {error}.") from error
        for place, (_, cells) in enumerate(rows):
            header = [names.get(re.sub(r"\W+", "_", cell.lower()).strip("_")) for cell in cells]
            if set(required) <= set(header):
                return _numbers(file, header, rows[place + 1 :], delimiter)
    raise InputError(f"{file} needs a header line with the columns {', '.join(required)}.")


def _numbers(
    file: Path, header: list[str | None], rows: list[tuple[int, list[str]]], delimiter: str
) -> dict[str, np.ndarray]:
    columns: dict[str, list[tuple[int, str]]] = {name: [] for name in header if name}
    for name in columns:
        if header.count(name) > 1:
            raise InputError(f"{file} has two columns that both mean {name}. Rename one.")
    for line, cells in rows:
        if not any(cells) or _NOT_DATA.match(cells[0]):
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"Line {line} of {file} has more cells than its header. Drop commas in numbers."
            )
        for name, column in columns.items():
            cell = "".join(cells[header.index(name) :][:1]).replace("\N{MINUS SIGN}", "-")
            column.append((line, cell))
    texts = [cell for column in columns.values() for _, cell in column]
    mark = "," if delimiter == ";" and _has_decimal_commas(texts) else "."
    return {
        name: np.array([_number(file, name, *entry, mark) for entry in column])
        for name, column in columns.items()
    }


def _has_decimal_commas(cells: list[str]) -> bool:
    """Commas that only ever mark round thousands, as in 3,000, may well be separators."""
    return any("," in cell and not _THOUSANDS.fullmatch(cell) for cell in cells)


def _number(file: Path, name: str, line: int, cell: str, mark: str) -> float:
    """Among decimal commas a point groups thousands or is a slip, so it is refused."""
    text = cell.translate(_SWAPPED_MARKS) if mark == "," else cell
    if not _NUMBER.fullmatch(text) or not math.isfinite(float(text)):
        raise InputError(
            f"Line {line} of {file} has {cell[:40]!r} as its {name}. Write a plain number, "
            f"such as 1234{mark}5."
        )
    return float(text)
