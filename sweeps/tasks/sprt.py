"""task=sprt: error rates and sample counts of Wald's sequential probability ratio test."""

import math
from typing import Any

from ... import engine
from ...detectors.support import checks
from ...engine.display.text import aligned, with_error
from ..cli.building import call
from ..runs.outcome import Outcome, headline, result_rows


def run(
    scenario: Any,
    pfa: float,
    pmd: float,
    realizations: int | None,
    precision: float | None,
    seed: int,
) -> Outcome:
    snr_db = call(lambda snr_db: checks.snr_db(snr_db), scenario, "scenario.")
    pfa, pmd = (
        checks.number(name, rate, 1e-17, 0.99) for name, rate in (("pfa", pfa), ("pmd", pmd))
    )
    result = engine.sprt_errors(
        snr_db,
        math.log(pmd),
        -math.log(pfa),
        realizations=realizations,
        precision=precision,
        seed=seed,
    )
    (row,) = result_rows(result)
    hypotheses = (("noise alone", "pfa", pfa, "samples_h0"), ("signal", "pmd", pmd, "samples_h1"))
    lines = (
        [
            name,
            with_error(row[rate], row[f"{rate}_se"]),
            f"{bound:g}",
            with_error(row[count], row[f"{count}_se"]),
        ]
        for name, rate, bound, count in hypotheses
    )
    return Outcome(
        text=f"SPRT at {snr_db:g} dB\n\n"
        + aligned(["truth", "error rate", "Wald's bound", "mean samples"], lines),
        rows=[row],
        answer=row,
        headline=headline(
            "Mean samples",
            {name: (row[count], row[f"{count}_se"]) for name, _, _, count in hypotheses},
        ),
        title=f"SPRT at {snr_db:g} dB",
        interrupted=result.interrupted,
    )
