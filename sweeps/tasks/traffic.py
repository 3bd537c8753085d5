"""task=traffic: a recording's on and off probabilities and SNR, as a scenario for task=joint."""

from typing import Any

from ... import hardware
from ...engine.display.text import aligned, with_error
from ..cli.captures import open_capture
from ..cli.requested import refuse_unused
from ..runs.outcome import Outcome, headline, rows_of

_MEANINGS = {
    "p": "the chance per sample that the user comes",
    "p_off": "the chance per sample that it leaves",
    "snr_db": "while it is on, over the noise of the whole band",
}
_ENDED_BY = {"idle": "p", "busy": "p_off"}


def run(
    capture: Any,
    min_gap: int,
    min_length: int,
    realizations: int | None,
    precision: float | None,
    seed: int,
) -> Outcome:
    refuse_unused("seed", "realizations", "precision", reason="the whole recording is scanned")
    recording, noise = open_capture(capture)
    found = hardware.busy_intervals(recording, noise=noise, min_gap=min_gap, min_length=min_length)
    traffic = hardware.estimate_traffic(found)
    (row,) = rows_of(traffic.to_table())
    if traffic.rate:
        row |= {f"mean_{x}_s": 1 / (row[p] * traffic.rate) for x, p in _ENDED_BY.items()}
    settings = " ".join(
        f"scenario.{key}={value:.{12 if key in ('horizon', 'rate') else 4}g}"
        for key, value in traffic.settings().items()
    )
    command = f"quicksense task=joint {settings}"
    estimates = ([x, with_error(row[x], row[f"{x}_se"]), text] for x, text in _MEANINGS.items())
    notes = [x.replace("et noise to", "et capture.noise to") for x in found.notes] + traffic.notes
    lines = [
        f"{recording.path.name}: the user comes {traffic.arrivals:,} time(s) and leaves "
        f"{traffic.departures:,} time(s) in {found.scanned:,} samples.\n",
        aligned(["", "estimate", ""], estimates),
        *(f"\n{note}" for note in notes),
        f"\nTo design frames for it:\n{command}",
    ]
    return Outcome(
        text="\n".join(lines),
        rows=[row],
        answer=row | {"scenario": traffic.settings(), "command": command, "notes": notes},
        headline=headline("Chance per sample that the user comes", {"p": (row["p"], row["p_se"])}),
        title=recording.path.name,
        interrupted=found.scanned < recording.samples,
    )
