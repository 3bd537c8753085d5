"""task=capture: the busy intervals of a recording."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ... import engine, hardware
from ...detectors import BlockDetector, Detector
from ...detectors.support import checks
from ...engine.blocks.scenario import MOST_SAMPLES
from ...hardware.formats.sigmf_files import annotated, description_of
from ...hardware.scanning.watchers import Setting
from ..cli.building import build_one, call
from ..cli.captures import open_capture
from ..cli.requested import given, refuse_unused
from ..runs.outcome import Outcome, aligned, headline, rows_of, with_error

_COLUMNS = ("segment", "start", "stop", "alarm", "release")
_MOST_LISTED = 10


def run(
    detector: Any,
    capture: Any,
    scenario: Any,
    onsets: Any,
    mtfa: float,
    threshold: float | None,
    resume_threshold: float | None,
    block: int,
    realizations: int | None,
    precision: float | None,
    seed: int,
) -> Outcome:
    detector = _build_detector(detector, scenario, block)
    _refuse_unused(detector, threshold, resume_threshold)
    recording, noise = open_capture(capture)
    truth, label = call(lambda path, label: (path, label), onsets, "onsets.")
    if truth is None or description_of(Path(str(truth)).expanduser()) is None:
        reason = "onsets.path names no SigMF annotations"
        refuse_unused("onsets.label", reason=reason, depends_on=["onsets.path"])
    bursts = None if truth is None else hardware.read_onsets(truth, recording, label)
    levels: dict[str, Any] = {"threshold": threshold, "resume_threshold": resume_threshold}
    found = hardware.busy_intervals(
        recording, detector, noise=noise, mtfa=mtfa, block=block, seed=seed, **levels
    )

    rows = rows_of({name: getattr(found, name) for name in _COLUMNS})
    segments = [_segment_row(found, number) for number in range(len(recording.segments))]
    distinct = list(dict.fromkeys(found.settings))
    answer: dict[str, Any] = {
        "intervals": len(rows),
        "occupancy": found.occupancy,
        "samples": found.scanned,
        "threshold": found.settings[0].threshold,
        "notes": list(dict.fromkeys(note for each in distinct for note in each.notes(mtfa))),
    }
    lines = [
        f"{recording.path.name}: {found.scanned:,} samples in {len(segments):,} segment(s), "
        f"{len(rows):,} busy interval(s), {found.occupancy:.2%} busy.",
        *(_describe(each, found.settings.index(each), mtfa) for each in distinct[:_MOST_LISTED]),
    ]
    if rows:
        listed = ([str(cell) for cell in row.values()] for row in rows[:_MOST_LISTED])
        more = [f"and {len(rows) - _MOST_LISTED:,} more"] * (len(rows) > _MOST_LISTED)
        lines += ["", aligned(_COLUMNS, listed), *more]
    tables = {"segments": segments}
    if bursts is not None:
        score = hardware.score(found, bursts)
        tables["onsets"] = rows_of({name: getattr(score, name) for name in score._fields[:4]})
        answer |= (counts := _counts(score))
        lines += ["", ", ".join(f"{key.replace('_', ' ')} {x:g}" for key, x in counts.items())]

    def draw() -> dict[str, Any]:
        from ..figures.capture_figures import intervals

        return {"intervals": intervals(found, detector.name)}

    return Outcome(
        text="\n".join(lines),
        rows=rows,
        columns=_COLUMNS,
        answer=answer,
        headline=headline("Share of samples that are busy", {detector.name: (found.occupancy, 0)}),
        draw=draw,
        interrupted=found.scanned < recording.samples,
        tables=tables,
        documents={"intervals.sigmf-meta": annotated(recording, found.stretches(), "quicksense")},
    )


def _build_detector(node: Any, scenario: Any, block: int) -> Any:
    """The scenario acts through the detector's config, or by being handed to its target."""
    samples = checks.whole_number("block", block, 1, MOST_SAMPLES)
    snr_db = call(lambda snr_db, p: checks.snr_db(snr_db), scenario, "scenario.")

    def designed_at(snr_db: float) -> Any:
        band = engine.Band(samples=samples, snr_db=snr_db)
        return build_one(node, "detector", Detector | BlockDetector, "cusum", scenario=band)

    detector, unused = designed_at(snr_db), ["scenario.p"]
    if given("scenario.snr_db") and repr(designed_at(0 if snr_db else 1)) == repr(detector):
        unused.append("scenario.snr_db")
    refuse_unused(*unused, reason=f"{detector.name} does not take it", depends_on=["detector"])
    return detector


def _refuse_unused(detector: Any, threshold: float | None, resume_threshold: float | None) -> None:
    refuse_unused("realizations", "precision", reason="the whole recording is scanned")
    by_blocks = isinstance(detector, BlockDetector)
    refuse_unused(
        "resume_threshold" if by_blocks else "block",
        reason=f"{detector.name} decides {'block by block' if by_blocks else 'at every sample'}",
        depends_on=["detector"],
    )
    if threshold is None:
        return
    reason = f"threshold={threshold} is given, so none is calibrated"
    refuse_unused("seed", reason=reason, depends_on=["threshold"])
    if by_blocks or resume_threshold is not None:
        depends_on = ["threshold", "resume_threshold", "detector"]
        refuse_unused("mtfa", reason=reason, depends_on=depends_on)


def _describe(setting: Setting, segment: int, mtfa: float) -> str:
    noise, ideal = setting.noise, setting.ideal_threshold
    how = "as given" if ideal is None else f"where ideal noise needs {ideal:.4g}"
    source = "the given stretches" if noise.is_given else "the quietest parts"
    power = with_error(10 * math.log10(noise.power), 10 / math.log(10) * noise.power_error)
    first = (
        f"\nNoise of segment {segment}, from {source}: {power} dB in the file's units. "
        f"Threshold {setting.threshold:.4g}, {how}."
    )
    return "\n  ".join([first, *setting.notes(mtfa)])


def _segment_row(found: hardware.BusyIntervals, number: int) -> dict[str, Any]:
    segment, setting = found.recording.segments[number], found.settings[number]
    noise, own = setting.noise, slice(*found.segment.searchsorted([number, number + 1]))
    return {
        "segment": number,
        "channel": segment.channel,
        "frequency": segment.frequency,
        "start": segment.first,
        "stop": segment.stop,
        "occupancy": int((found.stop[own] - found.start[own]).sum()) / segment.length,
        "noise_samples": len(noise.samples),
        "noise_power": noise.power,
        "noise_power_se": noise.power * noise.power_error,
        "dc_i": noise.dc.real,
        "dc_q": noise.dc.imag,
        **{name: getattr(noise, name) for name in ("impulsiveness", "colour", "step", "clipped")},
        **{name: getattr(setting, name) for name in setting._fields[1:]},
    }


def _counts(score: hardware.Score) -> dict[str, float]:
    outcomes = ("detected", "missed", "already_busy")
    counts: dict[str, float] = {name: int((score.outcome == name).sum()) for name in outcomes}
    median = float(np.nanmedian(score.delay)) if counts["detected"] else math.nan
    return counts | {"false_alarms": score.false_alarms, "median_delay": median}
