"""One pass over a whole recording, by the search or by a named detector."""

import dataclasses
import functools
import itertools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...detectors.support.checks import InputError
from ...engine.montecarlo.progress import Progress, Report
from ..noise import FEWEST_SAMPLES, Noise, estimate_noise, measure_noise, sharing_noise
from ..recording import Recording, Stretch, whole_segments
from . import notes
from .scan import OutOfRoom
from .search.search import Found, Search
from .search.survey import Survey, survey
from .watchers import ByBlocks, BySamples, Setting

Part = TypeVar("Part")
_SIGNAL_IN_NOISE = 0.9


class Pass(NamedTuple):
    rows: np.ndarray
    """Segment, start, stop, alarm and release, in order."""
    noise_power: np.ndarray
    dc: np.ndarray
    """Both at each interval."""
    settings: list[Setting]
    scanned: int
    notes: list[str]
    floor: Callable[[int, np.ndarray], np.ndarray]
    """The noise's power at some samples of a segment."""
    has_impulses: bool = False
    """Whether any were read as noise, and so are no part of an interval."""


def _until_interrupted(
    parts: Iterator[tuple[int, Part]], total: int, report: Report
) -> tuple[list[Part], int]:
    """Collect what each part of so many samples gave. Ctrl-C keeps those that are done."""
    done, started = [], time.perf_counter()
    try:
        for samples, part in parts:
            done.append((samples + (done[-1][0] if done else 0), part))
            report(Progress(done[-1][0], total, time.perf_counter() - started))
    except KeyboardInterrupt:
        if not done:
            raise
    return [part for _, part in done], done[-1][0]


def searched(
    recording: Recording, noise: Any, noise_power: float | None, mtfa: float, report: Report
) -> Pass:
    if recording.samples < FEWEST_SAMPLES:
        raise InputError(
            f"{recording.path} has {recording.samples} samples, which are too few to tell noise "
            f"from a burst. Give {FEWEST_SAMPLES} or more."
        )
    settings: dict[int, Setting] = {}
    floors: dict[int, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {}
    readings: set[str] = set()

    def parts() -> Iterator[tuple[int, Found]]:
        for numbers, given in sharing_noise(recording, noise):
            stretches = whole_segments(recording, numbers)
            seen = survey(recording, stretches, given, noise_power)
            measured = _noise_of(recording, seen, given)
            readings.update(seen.readings)
            floors.update(dict.fromkeys(numbers, seen.track.power))
            setting = None
            for found in Search(recording, stretches, seen, mtfa).parts():
                if setting is None:
                    setting = Setting(measured, found.threshold, None, None)
                    settings.update(dict.fromkeys(numbers, setting))
                yield found.samples, found

    done, scanned = _until_interrupted(parts(), recording.samples, report)
    rows, power, dc = (np.concatenate(x) for x in list(zip(*done, strict=True))[:3])
    order = rows[:, 0].argsort(kind="stable")
    # Only Ctrl-C leaves a segment without its own.
    first = next(iter(settings.values()))
    listed = [settings.get(number, first) for number in range(len(recording.segments))]
    return Pass(
        rows[order][:, [0, 1, 2, 3, 2]],
        power[order],
        dc[order],
        listed,
        scanned,
        notes.of_search(readings, listed, done, scanned),
        lambda segment, samples: floors[segment](np.full(len(samples), segment), samples),
        any(part.impulses for part in done),
    )


def _noise_of(recording: Recording, seen: Survey, given: list[Stretch]) -> Noise:
    """For the report. Its power is the floor's, which a DC offset that moves does not add to."""
    stretches = given or seen.quiet_stretches()
    power = float(np.median(seen.track.level))
    try:
        measured = measure_noise(recording, stretches, bool(given))
    except InputError:
        if seen.reading == "given":
            raise
        silence = np.zeros(FEWEST_SAMPLES, np.complex64)
        return Noise(stretches, bool(given), 0j, power, silence, math.nan, 0, False)
    # Only these readings put the floor under the quietest samples.
    is_under = seen.reading in ("always_on", "fixed") and power < _SIGNAL_IN_NOISE * measured.power
    share = power / measured.power if is_under else 1.0
    return dataclasses.replace(measured, power=power, share=share)


def watched(
    recording: Recording,
    watcher: BySamples | ByBlocks,
    noise: Any,
    mtfa: float,
    seed: int,
    report: Report,
) -> Pass:
    setting_for = functools.cache(lambda noise: watcher.setting(noise, mtfa, seed))
    settings = [setting_for(each) for each in estimate_noise(recording, noise)]

    def parts() -> Iterator[tuple[int, tuple[int, int, np.ndarray]]]:
        scan_for = functools.cache(watcher.scan)
        for stretch in whole_segments(recording, range(len(settings))):
            scan = scan_for(settings[stretch.segment])
            for start, stop, flips, _ in scan.chunks(recording, stretch):
                yield stop - start, (stretch.segment, stop, flips)

    while True:
        try:
            done, scanned = _until_interrupted(parts(), recording.samples, report)
            break
        except OutOfRoom:
            assert isinstance(watcher, BySamples)
            watcher.switch = watcher.switch.enlarged()
    tables = []
    for segment, group in itertools.groupby(done, key=lambda each: each[0]):
        _, ends, flips = zip(*group, strict=True)
        columns = watcher.intervals(
            recording.segments[segment], settings[segment].noise, np.concatenate(flips), ends[-1]
        )
        tables.append(np.column_stack([np.full(len(columns[0]), segment), *columns]))
    rows = np.concatenate(tables)
    power = np.array([each.noise.power for each in settings])
    dc = np.array([each.noise.dc for each in settings])
    return Pass(
        rows,
        power[rows[:, 0]],
        dc[rows[:, 0]],
        settings,
        scanned,
        notes.of_detector(settings, watcher.scale),
        lambda segment, samples: np.full(len(samples), power[segment]),
    )
