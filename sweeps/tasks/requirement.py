"""task=roc with `solve`: the SNR or the number of samples that a pair of Pd and Pfa needs."""

import math

from ...engine.blocks.requirement import Requirement
from ...engine.blocks.requirement_figures import REQUIRED, trial_table, varying
from ...engine.display.text import aligned, with_error
from ..runs.outcome import Outcome, headline, rows_by_detector, rows_of
from ..runs.storage import Row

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
    header = ["detector", *given.values(), REQUIRED[solved].replace("R", "r", 1)]

    firsts = {
        label: (getattr(each, solved)[0], getattr(each, f"{solved}_se")[0])
        for label, each in results.items()
    }
    where = f"Pd {first.pd[0]:g} and Pfa {first.pfa[0]:g}"
    where += f", {first.snr_db[0]:g} dB" if "snr_db" in varying(first.to_table()) else ""
    trials = [
        {"detector": label} | row
        for label, each in results.items()
        for row in rows_of(trial_table(each.trials, solved))
    ]
    return Outcome(
        text="\n".join([title, "", listing(header, lines, len(rows))]),
        rows=rows,
        answer={"points": rows[:MOST_LISTED], "notes": notes[:MOST_LISTED]},
        headline=headline(
            f"{REQUIRED[solved]},\nat {where}",
            {
                label: x if math.isfinite(x[0]) else (math.nan, math.nan)
                for label, x in firsts.items()
            },
        ),
        title=title,
        interrupted=interrupted,
        rate=first.rate,
        tables={"search": trials},
    )


def _answer(row: Row, solved: str) -> str:
    value, error = row[solved], row[f"{solved}_se"]
    if solved == "snr_db":
        return with_error(value, error) if error else f"{value:.3f}"
    return f"{value:,.0f} +- {error:,.{0 if error >= 10 else 1}f}" if error else f"{value:,.0f}"
