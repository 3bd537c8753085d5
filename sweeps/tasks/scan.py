"""task=scan: which channels of a wide band are occupied, compressed and at the Nyquist rate."""

import math
from typing import Any

from ... import engine, hardware
from ...detectors import Solver
from ...engine.compressive.figures import example_table
from ...engine.display.text import aligned, with_error
from ...engine.models.source import source_keywords
from ..cli.building import build_one, build_source
from ..cli.captures import open_capture
from ..cli.requested import refuse_unused
from ..runs.outcome import Outcome, headline, in_brackets, result_rows, rows_of
from .descriptions import source_phrases


def run(
    solver: Any,
    matrix: Any,
    capture: Any,
    scenario: Any,
    channels: Any,
    ratio: float,
    length: int,
    pfa: float,
    floor: str,
    realizations: int | None,
    precision: float | None,
    seed: int,
) -> Outcome:
    solver = build_one(solver, "solver", Solver, "fast_laplace")
    matrix = build_one(matrix, "matrix", engine.Matrix, "gaussian")
    scanner = engine.Scanner.of(channels, ratio, length, matrix, solver)
    refuse_unused(
        "scenario.spikes",
        reason=f"the solver {solver.name} does not take it",
        depends_on=["solver"],
    )
    if capture["path"] is None:
        refuse_unused(
            "capture.*",
            "floor",
            reason="a simulated band is scanned",
            remedy="set capture.path",
            depends_on=["capture.path"],
        )
        own = {name: scenario.pop(name) for name in ("occupied", "snr_db", "spikes")}
        occupied, snr_db, model = (
            own["occupied"],
            own["snr_db"],
            build_source(engine.Source, scenario),
        )
        limits: dict[str, Any] = {"realizations": realizations, "precision": precision}
        limits |= source_keywords(model)
        scan = engine.wideband_scan(scanner, occupied, snr_db, pfa=pfa, seed=seed, **limits)
        source = ", ".join([f"Channels {occupied} at {snr_db} dB", *source_phrases(model, None)])
    else:
        refuse_unused(
            "scenario.*",
            "precision",
            reason="the recording is scanned in place of a simulated band",
            depends_on=["capture.path"],
        )
        refuse_unused("capture.rate", reason="frequencies are given as shares of the rate")
        recording, noise = open_capture(capture)
        limits = {} if realizations is None else {"blocks": realizations}
        scan = hardware.scan_recording(
            scanner, recording, noise=noise, floor=floor, pfa=pfa, seed=seed, **limits
        )
        source = recording.path.name
    title = (
        f"{source}; {ratio:.0%} of {length} samples{in_brackets(length, scan.rate)}, Pfa {pfa:g}"
    )
    rows, occupied = result_rows(scan), scan.occupied(pfa)
    lines = (
        [
            str(row["channel"]),
            f"{row['low']:.4g} to {row['high']:.4g}",
            *(with_error(row[name], row[f"{name}_se"]) for name in ("nyquist", "compressed")),
        ]
        for row in rows
    )

    notes = list(scan.notes)
    if lost := sorted({*occupied["nyquist"]} - {*occupied["compressed"]}):
        notes.append(f"Channels {lost} are too weak or too crowded to be recovered. Raise ratio.")
    text = [
        f"{title}\nThe share of {scan.realizations:,} blocks that raise an alarm:\n",
        aligned(["channel", "frequency / rate", "Nyquist rate", "compressed"], lines),
        f"\nOccupied at the Nyquist rate: {occupied['nyquist']}",
        f"Occupied when compressed: {occupied['compressed']}",
        f"SNR of the whole band: {scan.snr_db:.1f} dB."
        if scan.snr_db > -math.inf
        else "No signal stands out from the noise.",
        *notes,
        *[f"The solver hit a limit on {scan.capped:.1%} of the blocks."] * (scan.capped > 0),
    ]
    agreement = abs(scan.compressed - scan.nyquist)
    return Outcome(
        text="\n".join(text),
        rows=rows,
        answer={"occupied": occupied, "snr_db": scan.snr_db, "capped": scan.capped, "notes": notes},
        headline=headline(
            "Largest gap to the Nyquist-rate share",
            {"scan": (agreement.max(), scan.compressed_se[agreement.argmax()])},
        ),
        title=title,
        tables={"example": rows_of(example_table(scan.example))},
        interrupted=scan.interrupted,
    )
