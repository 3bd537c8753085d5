"""The search's way through a recording, a few million samples at a time."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....engine.montecarlo.workers import Threads, available_workers
from ...recording import Recording, Stretch
from .arrays import CELL, FRAME
from .cells import Cells, read_cells
from .floor import Floor, trace_floor
from .hits import find_hits
from .levels import Blocks
from .outline import outline
from .ratios import ratios_of
from .survey import Survey, busy_unless_silent

PART, _OVERLAP = 2**21, 2**15
_MOST_THREADS = 6
"""Each holds about 60 MB."""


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
            yield self._examine(self.survey.cells, self.survey.floor, self.stretches)
            return
        workers = available_workers()
        with Threads(workers._replace(devices=workers.devices[:_MOST_THREADS])) as threads:
            yield from threads.map(self._part, _parts(self.stretches))

    def _part(self, owned: list[Stretch]) -> Found:
        segments = self.recording.segments
        read = [
            Stretch(n, max(start - _OVERLAP, segments[n].first), min(stop + _OVERLAP, segments[n].stop))
            for n, start, stop in owned
        ]
        cells, floor = read_cells(self.recording, read), None
        if self.survey.reading in ("floor", "given"):
            ends = np.array([read[0][:2], read[-1][::2]])
            before, after = (self.survey.track.power(*ends.T) / cells.scale**2).tolist()
            floor = trace_floor(cells, outside=(before, after))
            if self.survey.reading == "given":
                floor = self._held_to_given(cells, floor)
        return self._examine(cells, floor, owned)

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

    def _examine(self, cells: Cells, floor: Floor | None, owned: list[Stretch]) -> Found:
        if self.survey.reading == "fixed":
            power = self.survey.track.level[0] / cells.scale**2
            level = np.full(len(cells.spectra), np.clip(power, 1e-18, 1e18), np.float32)
            floor = Floor(level, np.zeros(len(cells.power), bool), Blocks(1, 1), set())
        elif self.survey.reading in ("always_on", "squelched"):
            floor = None
        if floor is None:
            spans, threshold = busy_unless_silent(cells), math.nan
        else:
            ratios = ratios_of(cells, floor)
            hits = find_hits(ratios, cells.is_valid, self.mtfa)
            spans, threshold = outline(cells, floor, ratios, hits), hits.threshold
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
        bursts = (x[is_owned] for x in (rows, power, cells.dc[middle]))
        return Found(*bursts, samples, threshold, cells.impulses, cells.longest_impulse)


def _parts(stretches: list[Stretch]) -> Iterator[list[Stretch]]:
    """Long stretches are cut into equal parts, and short ones are gathered."""
    gathered, size = [], 0
    for segment, start, stop in stretches:
        count = max(round((stop - start) / PART), 1)
        cuts = [start + (stop - start) * n // count for n in range(count + 1)]
        for first, last in itertools.pairwise(cuts):
            if gathered and (count > 1 or size + last - first > PART):
                yield gathered
                gathered, size = [], 0
            gathered.append(Stretch(segment, first, last))
            size += last - first + FRAME
    yield gathered
