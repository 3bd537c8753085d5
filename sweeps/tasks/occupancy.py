"""task=occupancy: which sub-bands of a recording are busy, and when."""

from typing import Any

import numpy as np

from ... import hardware
from ...engine.display.text import aligned
from ...hardware.spectrum.figures import picture
from ..cli.captures import open_capture
from ..cli.requested import refuse_unused
from ..runs.outcome import Outcome, headline, rows_of
from ..runs.storage import Row

_MOST_LISTED = 10


def run(
    capture: Any,
    length: int,
    mtfa: float,
    floor: str,
    realizations: int | None,
    precision: float | None,
    seed: int,
) -> Outcome:
    refuse_unused("seed", "realizations", "precision", reason="the whole recording is scanned")
    recording, noise = open_capture(capture)
    found = hardware.busy_bands(recording, noise=noise, floor=floor, length=length, mtfa=mtfa)
    table = found.to_table()
    rows = rows_of(table)
    lines = [
        f"{recording.path.name}: {found.scanned:,} samples, {len(rows):,} busy sub-band(s), "
        f"{found.occupancy:.2%} of the time and band busy.",
        *found.notes,
    ]
    if recording.rate is None:
        lines.append(
            "Frequencies are shares of the rate. For seconds, hertz and SigMF's frequency edges, "
            "set capture.rate."
        )
    if rows:
        lines += ["", _listing(rows[:_MOST_LISTED], recording.rate is not None)]
    if len(rows) > _MOST_LISTED:
        lines.append(f"and {len(rows) - _MOST_LISTED:,} more")

    def figure_data() -> dict[str, Any]:
        shown = [tuning for tuning in found.tunings if tuning.column_frames.any()]
        return {f"tuning_{n}": picture(found, tuning) for n, tuning in enumerate(shown)}

    return Outcome(
        text="\n".join(lines),
        rows=rows,
        columns=list(table),
        answer={
            "bands": len(rows),
            "occupancy": found.occupancy,
            "samples": found.scanned,
            "notes": found.notes,
        },
        headline=headline("Share of time and band that is busy", {"busy": (found.occupancy, 0)}),
        title=f"{recording.path.name}; busy sub-bands are outlined",
        figure_data=figure_data,
        interrupted=found.interrupted,
        tables={"bins": _bin_rows(found)},
        documents={"bands.sigmf-meta": found.to_sigmf()},
    )


def _listing(rows: list[Row], has_rate: bool) -> str:
    if has_rate:
        formats = {"start_s": ".6f", "stop_s": ".6f", "low_hz": ",.0f", "high_hz": ",.0f"}
    else:
        formats = {"start": "d", "stop": "d", "low": ".4f", "high": ".4f"}
    formats = {"segment": "d", **formats, "snr_db": ".1f"}
    cells = ([format(row[name], style) for name, style in formats.items()] for row in rows)
    return aligned(list(formats), cells)


def _bin_rows(found: hardware.BusyBands) -> list[Row]:
    rows = []
    for tuning in found.tunings:
        first = tuning.segments[0]
        columns = {
            "segment": np.full(len(found.frequencies), first),
            "frequency": found.frequencies,
        }
        if found.recording.rate:
            columns["frequency_hz"] = found.hertz(found.frequencies, first)
        rows += rows_of(
            columns | {"noise_power": tuning.noise_power, "occupancy": tuning.occupancy}
        )
    return rows
