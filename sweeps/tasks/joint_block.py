"""task=joint scheme=block: the sensing time of most throughput at a required Pd."""

import functools
from typing import Any

from ... import engine
from ...detectors import BlockDetector, InputError
from ...engine.display.text import aligned, with_error
from ...optim.frames.figures import FREE_THROUGHPUT
from ...optim.frames.tradeoff import SensingTradeoff, sensing_tradeoff, with_samples
from ..cli.building import build_scenario
from ..cli.requested import refuse_unused
from ..runs.outcome import Outcome, for_each, headline, in_brackets, result_rows, rows_by_detector
from .descriptions import source_phrases
from .roc import block_detectors

_EXAMPLE = "scheme=block scenario=band detector=energy frame=10000"


def run(
    detector: Any,
    scenario: Any,
    fusion: Any,
    frame: int | None,
    pd: float,
    t_se: Any,
    guard: int,
    estimator: str,
    realizations: int | None,
    seed: int,
) -> Outcome:
    if frame is None:
        raise InputError(f"scheme=block needs the frame's length in samples, as in {_EXAMPLE}.")
    band = build_scenario(scenario, engine.Band, "band")
    refuse_unused("scenario.samples", reason="t_se takes its place", depends_on=["scheme"])

    @functools.cache
    def designed_for(samples: int) -> dict[str, BlockDetector]:
        return block_detectors(detector, fusion, with_samples(band, samples))

    def evaluate(label: str) -> SensingTradeoff:
        return sensing_tradeoff(
            lambda at: designed_for(at.samples)[label],
            band,
            frame=frame,
            pd=pd,
            t_se=t_se,
            guard=guard,
            estimator=estimator,
            realizations=realizations,
            seed=seed,
        )

    labels = {label: label for label in designed_for(band.samples)}
    results, interrupted = for_each(labels, evaluate, lambda found: found)
    bests = {label: result_rows(x, detector=label)[x.best] for label, x in results.items()}
    winner = max(bests.values(), key=lambda row: row["throughput"])
    frames = f"frames of {frame:g} samples{in_brackets(frame, band.rate)}"
    title = ", ".join([*source_phrases(band, band.snr_db), frames, f"Pd = {pd:g}"])

    names = "threshold", "pfa", "throughput"
    lines = (
        [
            label,
            f"{row['t_se']}{in_brackets(row['t_se'], band.rate)}",
            *(with_error(row[name], row[f"{name}_se"]) for name in names),
        ]
        for label, row in bests.items()
    )
    table = aligned(["detector", "t_se", "threshold", "Pfa", "throughput while free"], lines)
    values = {label: (row["throughput"], row["throughput_se"]) for label, row in bests.items()}
    return Outcome(
        text=f"{title}\n\n{table}",
        rows=list(bests.values()),
        answer=winner | {"detectors": bests},
        headline=headline(FREE_THROUGHPUT, values),
        title=title,
        interrupted=interrupted,
        rate=band.rate,
        tables={"tradeoff": rows_by_detector(results)},
    )
