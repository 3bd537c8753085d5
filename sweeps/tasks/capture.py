"""task=capture: the busy intervals of a recording."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ... import detectors, engine, hardware
from ...detectors import BlockDetector, Detector
from ...detectors.support import checks
from ...engine.blocks.scenario import MOST_SAMPLES
from ...engine.display.text import aligned, with_error
from ...engine.figures.titles import title_of
from ...hardware.formats.sigmf_files import description_of
from ...hardware.formats.sigmf_output import annotated
from ...hardware.scanning.figures import picture
from ..cli.building import build_one, call, note_approximations
from ..cli.captures import open_capture
from ..cli.requested import given, refuse_unused, resolved_with
from ..cli.scenario_keys import is_designed
from ..runs.outcome import Outcome, headline, rows_of
from ..runs.storage import Row

_MOST_LISTED, _MOST_ANNOTATED = 10, 100_000
_ROWS_AT_ONCE = 2**12


@dataclasses.dataclass(frozen=True)
class _Rows(Sequence[Row]):
    """Made as they are read, since a million of them would fill the memory."""

    columns: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.columns["start"])

    def __getitem__(self, index: Any) -> Any:
        rows = rows_of({name: np.atleast_1d(x[index]) for name, x in self.columns.items()})
        return rows if isinstance(index, slice) else rows[0]

    def __iter__(self) -> Iterator[Row]:
        for first in range(0, len(self), _ROWS_AT_ONCE):
            yield from self[first : first + _ROWS_AT_ONCE]


def run(
    detector: Any,
    capture: Any,
    scenario: Any,
    onsets: Any,
    mtfa: float | None,
    min_gap: int,
    min_length: int,
    noise_power: float | None,
    threshold: float | None,
    resume_threshold: float | None,
    block: int,
    realizations: int | None,
    precision: float | None,
    seed: int,
) -> Outcome:
    has_threshold = threshold is not None or resume_threshold is not None
    if is_designed(detector):
        detector = _matched_to(capture, detector, scenario)
    else:
        detector = _build_detector(detector, scenario, block, has_threshold)
    _refuse_unused(detector, threshold, resume_threshold)
    recording, noise = open_capture(capture)
    truth, label = call(lambda path, label: (path, label), onsets, "onsets.")
    if truth is None or description_of(Path(str(truth)).expanduser()) is None:
        reason = "onsets.path names no SigMF annotations"
        refuse_unused("onsets.label", reason=reason, depends_on=["onsets.path"])
    bursts = None if truth is None else hardware.read_onsets(truth, recording, label)
    found = hardware.busy_intervals(
        recording,
        detector,
        noise=noise,
        noise_power=noise_power,
        mtfa=mtfa,
        threshold=threshold,
        resume_threshold=resume_threshold,
        block=block,
        min_gap=min_gap,
        min_length=min_length,
        seed=seed,
    )

    name, rows = "search" if detector is None else detector.name, _Rows(found.to_table())
    notes = [note.replace("et noise to", "et capture.noise to") for note in found.notes]
    if len(rows) > _MOST_ANNOTATED:
        notes.append(f"Only the first {_MOST_ANNOTATED:,} intervals are annotated in SigMF.")
    answer: dict[str, Any] = {
        "intervals": len(rows),
        "occupancy": found.occupancy,
        "samples": found.scanned,
        "threshold": found.settings[0].threshold,
        "notes": notes,
    }
    lines = _report(found, rows) + [f"\nNote: {note}" for note in notes]
    tables = {"segments": [_segment_row(found, n) for n in range(len(recording.segments))]}
    if bursts is not None:
        score = hardware.score(found, bursts)
        tables["onsets"] = rows_of(score.to_table())
        answer |= (counts := _counts(score))
        known = (f"{key.replace('_', ' ')} {x:.4g}" for key, x in counts.items() if x == x)
        lines += ["", ", ".join(known)]

    return Outcome(
        text="\n".join(lines),
        rows=rows,
        columns=list(rows.columns),
        answer=answer,
        figure_data=lambda: {"intervals": picture(found)},
        headline=headline("Share of samples that are busy", {name: (found.occupancy, 0)}),
        title=f"{recording.path.name}, {title_of(name)}; busy intervals are shaded",
        interrupted=found.scanned < recording.samples,
        tables=tables,
        documents={"intervals.sigmf-meta": _annotations(found)},
    )


def _matched_to(capture: Any, node: Any, scenario: Any) -> Detector:
    """The rule that is fitted to the recording's own noise."""
    snr_db, p = call(lambda snr_db, p: (snr_db or 0, p), scenario, "scenario.")
    noise = hardware.recorded_noise(*open_capture(capture))
    model = engine.Appearance(snr_db=snr_db, p=p, noise=noise)
    detector = build_one(node, "detector", Detector, "cusum", scenario=model)
    note_approximations(detector.name, detector)
    return detector


def _build_detector(node: Any, scenario: Any, block: int, has_threshold: bool) -> Any:
    """None for the search.

    The scenario acts through a detector's config, or by being handed to its target.
    """
    samples = checks.whole_number("block", block, 1, MOST_SAMPLES)
    asked = call(lambda snr_db, p: snr_db, scenario, "scenario.")
    snr_db = checks.snr_db(0 if asked is None else asked)
    if isinstance(node, dict) and node.keys() == {"snr_db"}:
        refuse_unused("scenario.p", reason="no detector is named", depends_on=["detector"])
        if node["snr_db"] is not None:
            refuse_unused("scenario.snr_db", reason="detector.snr_db is given")
            return detectors.cusum(node["snr_db"])
        return detectors.cusum(snr_db) if has_threshold or asked is not None else None
    if asked is None:
        node = resolved_with("detector", "scenario.snr_db", snr_db)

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
    if detector is None:
        deciders = ["detector", "threshold", "resume_threshold", "scenario.snr_db"]
        reason = "the search takes neither blocks nor random numbers"
        refuse_unused("block", "seed", reason=reason, remedy="name a detector", depends_on=deciders)
        return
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


def _annotations(found: hardware.BusyIntervals) -> str:
    table = {name: column[:_MOST_ANNOTATED] for name, column in found.to_table().items()}
    stretches = np.column_stack([table["segment"], table["start"], table["stop"]]).tolist()
    bands = None
    if "centre_hz" in table and np.isfinite(table["centre_hz"]).all():
        bands = (
            table["centre_hz"][:, None] + table["bandwidth_hz"][:, None] * [-0.5, 0.5]
        ).tolist()
    return annotated(found.recording, stretches, "quicksense", bands)


def _report(found: hardware.BusyIntervals, rows: _Rows) -> list[str]:
    recording, firsts = found.recording, {}
    for number, setting in enumerate(found.settings):
        firsts.setdefault(setting, number)
    lines = [
        f"{recording.path.name}: {found.scanned:,} samples in {len(recording.segments):,} "
        f"segment(s), {len(rows):,} busy interval(s), {found.occupancy:.2%} busy.",
        *(_describe(found, number) for number in list(firsts.values())[:_MOST_LISTED]),
    ]
    if not rows:
        return lines
    formats = dict.fromkeys(("segment", "start", "stop"), "d") | {"snr_db": ".1f"}
    if recording.rate:
        formats |= {"start_s": ".6f", "stop_s": ".6f", "centre_hz": ",.0f", "bandwidth_hz": ",.0f"}
    else:
        formats |= {"centre": ".3f", "bandwidth": ".3f"}
    listed = ([format(row[key], x) for key, x in formats.items()] for row in rows[:_MOST_LISTED])
    more = [f"and {len(rows) - _MOST_LISTED:,} more"] if len(rows) > _MOST_LISTED else []
    return [*lines, "", aligned(list(formats), listed), *more]


def _describe(found: hardware.BusyIntervals, segment: int) -> str:
    noise, threshold, _, ideal = found.settings[segment]
    if not noise.power:
        return f"Segment {segment} has no noise."
    decibels = 10 * math.log10(noise.power)
    if found.watcher is None:
        return f"Noise floor of segment {segment}: {decibels:.1f} dB in the file's units."
    how = "as given" if ideal is None else f"where ideal noise needs {ideal:.4g}"
    how = "from this noise alone" if ideal == -math.inf else how
    source = "the given stretches" if noise.is_given else "the quietest parts"
    power = with_error(decibels, 10 / math.log(10) * noise.power_error)
    return (
        f"Noise of segment {segment}, from {source}: {power} dB in the file's units. "
        f"Threshold {threshold:.4g}, {how}."
    )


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
    outcomes = ("detected", "partial", "missed", "already_busy")
    counts: dict[str, float] = {name: int((score.outcome == name).sum()) for name in outcomes}
    median = float(np.nanmedian(score.delay)) if counts["detected"] else math.nan
    known = score.coverage[np.isfinite(score.coverage)]
    coverage = float(known.mean()) if len(known) else math.nan
    return counts | {
        "false_alarms": score.false_alarms,
        "median_delay": median,
        "coverage": coverage,
    }
