"""The search's way through a recording, a few million samples at a time."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....engine.montecarlo.workers import Threads, available_workers
from ...recording import Recording, Stretch
from . import arrays
from .arrays import CELL, FRAME
from .cells import Cells, read_cells
from .floor import Floor, trace_floor
from .hits import find_hits
from .levels import Blocks
from .outline import outline
from .ratios import ratios_of
from .survey import Survey, busy_unless_silent

PART, _OVERLAP = 7 * 2**19, 2**15
_MOST_ROUNDS, _MISTAKEN, _FALSE_ALARM_LENGTH = 3, 0.03, 2000
_LEAST_FREE = 0.02
_MOST_THREADS = 4
"""Each holds about 100 MB."""


class Found(NamedTuple):
    """What one part of a recording holds."""

    rows: np.ndarray
    """Segment, start, stop and alarm."""
    noise_power: np.ndarray
    dc: np.ndarray
    """Both at each burst, in the file's units."""
    samples: int
    threshold: float
    impulses: int
    longest_impulse: int


class Search(NamedTuple):
    """Of segments that share their noise."""

    recording: Recording
    stretches: list[Stretch]
    survey: Survey
    mtfa: float

    def parts(self) -> Iterator[Found]:
        """In order. A burst that crosses from one to the next is cut there."""
        if self.survey.cells.stretches == self.stretches:
            yield self._examine(self.survey.cells, self.stretches)
            return
        workers = available_workers()
        with Threads(workers._replace(devices=workers.devices[:_MOST_THREADS])) as threads:
            yield from threads.map(self._part, _parts(self.stretches))

    def _part(self, owned: list[Stretch]) -> Found:
        segments = self.recording.segments
        read = [
            Stretch(
                n, max(start - _OVERLAP, segments[n].first), min(stop + _OVERLAP, segments[n].stop)
            )
            for n, start, stop in owned
        ]
        return self._examine(read_cells(self.recording, read), owned)

    def _floor(self, cells: Cells, is_busy: np.ndarray | None = None) -> Floor | None:
        reading = self.survey.reading
        if reading in ("always_on", "squelched"):
            return None
        if reading == "fixed":
            power = np.clip(self.survey.track.level[0] / cells.scale**2, 1e-18, 1e18)
            level = np.full(len(cells.spectra), power, np.float32)
            return Floor(level, np.zeros(len(cells.power), bool), Blocks({1: 1}), set())
        if cells is self.survey.cells:
            if is_busy is None:
                return self.survey.floor
            return trace_floor(cells, reading == "given", is_busy)
        ends = np.array([cells.stretches[0][:2], cells.stretches[-1][::2]])
        before, after = (
            self.survey.track.power(ends[:, 0], ends[:, 1], np.maximum) / cells.scale**2
        ).tolist()
        floor = trace_floor(
            cells,
            False,
            is_busy,
            (before, after),
            reading != "given" or "interference" in self.survey.readings,
        )
        return self._held_to_given(cells, floor) if reading == "given" else floor

    def _bursts(self, cells: Cells) -> tuple[np.ndarray, Floor | None, float]:
        """Weak bursts that passed for noise raise the floor, so it is traced again without them."""
        spans, threshold, used, floor = None, math.nan, None, self._floor(cells)
        for _ in range(_MOST_ROUNDS):
            if floor is None:
                break
            ratios, used = ratios_of(cells, floor), floor
            hits = find_hits(ratios, cells.is_valid, self.mtfa, "interference" in floor.readings)
            spans, threshold = outline(cells, floor, ratios, hits), hits.threshold
            is_busy = arrays.spans(spans[:, 0] // CELL, spans[:, 1] // CELL, len(cells.power))
            mistaken = np.count_nonzero(is_busy & floor.is_quiet)
            # False alarms are noise, and must stay in it.
            allowed = _MISTAKEN + _FALSE_ALARM_LENGTH / self.mtfa
            if not allowed < mistaken / max(np.count_nonzero(floor.is_quiet), 1) < 0.8:
                break
            floor = self._floor(cells, is_busy)
        return busy_unless_silent(cells) if spans is None else spans, used, threshold

    def _held_to_given(self, cells: Cells, floor: Floor | None) -> Floor | None:
        """Drift is followed from the given noise, but nothing quieter than it lowers the floor."""
        if floor is None:
            return None
        frames = np.arange(len(floor.level)) * FRAME
        given = self.survey.track.power(*cells.located(frames, frames).T[:2]) / cells.scale**2
        is_lower = floor.level < 0.7 * given
        is_quiet = floor.is_quiet & ~is_lower.repeat(len(floor.is_quiet) // len(given))
        level = np.where(is_lower, given, floor.level).astype(np.float32)
        return floor._replace(level=level, is_quiet=is_quiet)

    def _examine(self, cells: Cells, owned: list[Stretch]) -> Found:
        spans, floor, threshold = self._bursts(cells)
        rows = cells.located(spans[:, 0], spans[:, 1])
        alarm = rows[:, 1] + spans[:, 2] - spans[:, 0]
        middle = spans[:, :2].sum(1) // (2 * FRAME)
        if floor is None:
            power = self.survey.track.power(rows[:, 0], rows[:, 1])
        else:
            power = floor.level[middle].astype(float) * cells.scale**2
        bounds = np.array(owned)[cells.offsets.searchsorted(spans[:, 0], "right") - 1]
        start, stop = np.maximum(rows[:, 1], bounds[:, 1]), np.minimum(rows[:, 2], bounds[:, 2])
        # The last few samples of a segment fill no cell, and share the fate of those before them.
        stop = np.where(bounds[:, 2] - stop < CELL, bounds[:, 2], stop)
        rows = np.column_stack([rows[:, 0], start, stop, np.clip(alarm, start, stop - 1)])
        samples = sum(each.stop - each.start for each in owned)
        is_owned = start < stop
        bursts = rows[is_owned], power[is_owned], cells.dc[middle][is_owned]
        return Found(*bursts, samples, threshold, _impulses(cells, spans), cells.longest_impulse)


def _impulses(cells: Cells, spans: np.ndarray) -> int:
    """A signal's own peaks are blanked too, so the rate between the bursts bounds the count."""
    is_busy = arrays.spans(spans[:, 0] // CELL, spans[:, 1] // CELL, len(cells.power))
    free = np.count_nonzero(cells.is_valid & ~is_busy) / max(np.count_nonzero(cells.is_valid), 1)
    if free < _LEAST_FREE:
        return cells.impulses
    return min(cells.impulses, round(np.count_nonzero(~is_busy[cells.blanked]) / free))


def _parts(stretches: list[Stretch]) -> Iterator[list[Stretch]]:
    """Long stretches are cut into equal parts, and short ones are gathered."""
    gathered, size = [], 0
    for segment, start, stop in stretches:
        count = -(-(stop - start) // PART)
        cuts = [start + (stop - start) * n // count for n in range(count + 1)]
        for first, last in itertools.pairwise(cuts):
            if gathered and (count > 1 or size + last - first > PART):
                yield gathered
                gathered, size = [], 0
            gathered.append(Stretch(segment, first, last))
            size += last - first + FRAME
    yield gathered
