"""task=roc with `solve`: the SNR or the number of samples that a pair of Pd and Pfa needs."""

import math
from typing import Any

from ...engine.blocks.requirement import Requirement
from ..runs.outcome import Outcome, aligned, headline, rows_by_detector, with_error
from ..runs.storage import Row

_LABELS = {"snr_db": "Required SNR (dB)", "samples": "Required length (samples)"}
MOST_LISTED = 40


def listing(header: list[str], lines: list[list[str]], count: int) -> str:
    """A table of the first of `count` rows."""
    more = f"\nand {count - len(lines)} more" if count > len(lines) else ""
    return aligned(header, lines) + more


def requirement_outcome(results: dict[str, Requirement], title: str, interrupted: bool) -> Outcome:
    rows, first = rows_by_detector(results), next(iter(results.values()))
    notes, solved = [note for each in results.values() for note in each.notes], first.solved
    given = {"pfa": "Pfa", "pd": "Pd"} | ({"snr_db": "SNR (dB)"} if solved == "samples" else {})
    lines = [
        [row["detector"], *(f"{row[name]:.6g}" for name in given), note or _answer(row, solved)]
        for row, note in zip(rows[:MOST_LISTED], notes, strict=False)
    ]
    header = ["detector", *given.values(), _LABELS[solved].replace("R", "r", 1)]

    def draw() -> dict[str, Any]:
        from ..figures.requirement_figures import requirement_figures

        return requirement_figures(results, title)

    firsts = {
        label: (getattr(each, solved)[0], getattr(each, f"{solved}_se")[0])
        for label, each in results.items()
    }
    return Outcome(
        text="\n".join([title, "", listing(header, lines, len(rows))]),
        rows=rows,
        answer={"points": rows[:MOST_LISTED], "notes": notes[:MOST_LISTED]},
        headline=headline(
            _LABELS[solved],
            {
                label: x if math.isfinite(x[0]) else (math.nan, math.nan)
                for label, x in firsts.items()
            },
        ),
        draw=draw,
        interrupted=interrupted,
        rate=first.rate,
    )


def _answer(row: Row, solved: str) -> str:
    value, error = row[solved], row[f"{solved}_se"]
    if solved == "snr_db":
        return with_error(value, error) if error else f"{value:.3f}"
    return f"{value:,.0f} +- {error:,.{0 if error >= 10 else 1}f}" if error else f"{value:,.0f}"
