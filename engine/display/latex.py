"""A table for a paper, in LaTeX with booktabs."""

import re
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...detectors.support import checks
from .cells import MISSING, Cell, Table, cells_of, headings_of, length
from .listing import Layout
from .text import PLUS_MINUS

# pdfLaTeX reads accented Latin letters, but not these.
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
_SYMBOLS = {
    "≤": "le", "≥": "ge", "≠": "ne", "≈": "approx", "∞": "infty", "√": "surd", "Γ": "Gamma",
    "Δ": "Delta", "Θ": "Theta", "Λ": "Lambda", "Ξ": "Xi", "Π": "Pi", "Σ": "Sigma", "Φ": "Phi",
    "Ψ": "Psi", "Ω": "Omega",
}  # fmt: skip
SPECIALS = {x: rf"\{x}" for x in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
"""How to write each character that TeX would not print as it stands."""
_ESCAPES = str.maketrans(
    SPECIALS
    # At the start of a row, these would be read as arguments of the line break before it.
    | {x: f"{{{x}}}" for x in "[*"}
    | {chr(n): rf"$\{x}$" for n, x in enumerate(_GREEK.split(), 0x3B1) if x != "-"}
    | {symbol: rf"$\{name}$" for symbol, name in _SYMBOLS.items()}
    | {"\N{MINUS SIGN}": "$-$"}
)


def latex_table(
    table: Table,
    layout: Layout,
    columns: Sequence[str] | str | None,
    rows: Any,
    headings: Mapping[str, str] | None,
) -> str:
    """See `Tabular.to_latex`."""
    if columns is None:
        columns = layout.main_columns(table)
    columns = [columns] if isinstance(columns, str) else list(columns)
    if not columns:
        raise checks.InputError("A table needs a column, but none was found or chosen.")
    for name in columns:
        checks.choice("Each of columns", name, list(table))
    given = headings or {}
    checks.instance("headings", given, Mapping, '{"gp": "Penalty"}')
    for name in given:
        checks.choice("Each key of headings", name, columns)
    usual = map(_escaped, headings_of(columns, layout.headings))
    header = [str(given.get(name, text)) for name, text in zip(columns, usual, strict=True)]
    chosen = _chosen_rows(rows, length(table))
    cells = [cells_of(table, name, chosen) for name in columns]
    alignment = "".join("r" if all(x.is_number for x in column) else "l" for column in cells)
    lines = [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(header) + r" \\",
        r"\midrule",
        *(" & ".join(map(_typeset, line)) + r" \\" for line in zip(*cells, strict=True)),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _chosen_rows(rows: Any, count: int) -> np.ndarray:
    try:
        return np.arange(count)[slice(None) if rows is None else rows].ravel()
    except (IndexError, TypeError, ValueError) as error:
        raise checks.InputError(
            f"rows must be a slice, a list of places or a mask for the table's {count:,} rows, but "
            f"it is {reprlib.repr(rows)}."
        ) from error


def _typeset(cell: Cell) -> str:
    if not cell.is_number:
        return _escaped(cell.text)
    if cell.text == MISSING:
        return "--"
    text = re.sub(r"e([-+]\d+)", lambda power: rf" \times 10^{{{int(power[1])}}}", cell.text)
    text = text.removeprefix(r"1 \times ").replace(PLUS_MINUS, r"\pm").replace("inf", r"\infty")
    return f"${text}$"


def _escaped(text: str) -> str:
    return "".join(x if x.isprintable() else " " for x in text).translate(_ESCAPES)
