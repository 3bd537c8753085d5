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


def read_columns(
    path: str | os.PathLike[str], spellings: Mapping[str, Sequence[str]], required: Sequence[str]
) -> dict[str, np.ndarray]:
    """Return the columns that the file has, of those named. Each may have other `spellings`.

    The header is the first line that names every required column. Blank lines, comments
    that start with # and rows of totals are skipped.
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
                return _numbers(file, header, rows[place + 1 :])
    raise InputError(f"{file} needs a header line with the columns {', '.join(required)}.")


def _numbers(
    file: Path, header: list[str | None], rows: list[tuple[int, list[str]]]
) -> dict[str, np.ndarray]:
    columns: dict[str, list[float]] = {name: [] for name in header if name}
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
        for name, values in columns.items():
            cell = "".join(cells[header.index(name) :][:1]).replace("\N{MINUS SIGN}", "-")
            if not _NUMBER.fullmatch(cell) or not math.isfinite(float(cell)):
                raise InputError(
                    f"Line {line} of {file} has {cell[:40]!r} as its {name}. Write a plain number, "
                    "such as 1234.5."
                )
            values.append(float(cell))
    return {name: np.array(values) for name, values in columns.items()}
