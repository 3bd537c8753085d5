"""Which sub-bands of a recording are busy, and when."""

import array
import dataclasses
import math
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...detectors.support import checks
from ...detectors.support.processor import on_host
from ...engine.montecarlo.progress import Progress, Report, reporting
from ...engine.montecarlo.workers import Threads, available_workers
from ..formats.arrays import MOST_CHANNELS
from ..recording import Recording, Stretch, in_memory, whole_segments
from .background import Background, background
from .doubts import doubts
from .fragments import joined
from .rectangles import Rectangle, find_rectangles, overlap
from .results import BusyBands, Tuning
from .seeds import shapes
from .spectrogram import blank_impulses, judged_bins, over_noise, spectrogram

_PIECE_SAMPLES, _FEWEST_FRAMES = 2**19, 256
_COLUMNS, _MOST_PICTURES = 1200, 4
_SAME_BAND = 0.5


class _Piece(NamedTuple):
    rectangles: list[Rectangle]
    """Their frames count from the segment's first."""
    frames: tuple[int, int]
    busy: np.ndarray
    """The frames in which each bin is in a rectangle."""
    impulses: int


@on_host()
def busy_bands(
    recording: Recording | np.ndarray,
    *,
    noise: Any = None,
    floor: str = "auto",
    length: int = 256,
    mtfa: float = 1e8,
    rate: float | None = None,
    progress: bool | Report = True,
) -> BusyBands:
    """Find the rectangles of time and frequency that hold more power than the noise.

    Args:
        recording: From `open_recording`, or complex samples of shape (N,) or (rows, N).
        noise: Stretches of noise alone. By default it is measured under the signals.
        floor: "auto" follows the receiver's filters and colour, and "white" is one level.
        length: The samples in a frame, and the bins in the band. Frames overlap by half.
        mtfa: The least mean number of samples between false rectangles on Gaussian noise.
        rate: Samples per second, in place of the recording's.

    Ctrl-C keeps what has been found.
    """
    if not hasattr(recording, "__array__"):
        checks.instance("The recording", recording, Recording, "hardware.open_recording(path)")
    recording = recording if isinstance(recording, Recording) else in_memory(recording)
    if rate is not None:
        recording = dataclasses.replace(recording, rate=checks.number("rate", rate, 1e-6, 1e15))
    length = checks.whole_number("length", length, 32, 2**14)
    if length % 2:
        raise checks.InputError(f"length must be even, but it is {length}.")
    mtfa = checks.number("mtfa", mtfa, 1e4, 1e15, " (samples)")
    given = [] if noise is None else recording.stretches("noise", noise)
    scan, started = _Scan(recording, length, mtfa), time.monotonic()
    with reporting(progress, "occupancy", "samples") as report:
        try:
            for numbers in _groups(recording, length):
                members = set(numbers)
                own = [x for x in given if x.segment in members] or given * recording.has_rows
                measured = background(
                    recording, whole_segments(recording, numbers), own, length, floor
                )
                for _ in scan.run(numbers, measured, is_given=bool(own)):
                    report(Progress(scan.scanned, recording.samples, time.monotonic() - started))
        except KeyboardInterrupt:
            if not scan.scanned:
                raise
            return scan.result(interrupted=True)
    return scan.result(interrupted=False)


def _groups(recording: Recording, length: int) -> list[list[int]]:
    """The segments that share their noise: those of one channel and frequency, or many rows."""
    are_repeats = recording.has_rows and len(recording.segments) > MOST_CHANNELS
    groups: dict[object, list[int]] = defaultdict(list)
    for number, segment in enumerate(recording.segments):
        if segment.length >= length:
            groups[None if are_repeats else (segment.channel, segment.frequency)].append(number)
    if not groups:
        raise checks.InputError(
            f"No segment of {recording.path} holds a frame of {length} samples. Lower length."
        )
    return list(groups.values())


def _shared_band(one: Rectangle, other: Rectangle) -> float:
    """A user's side lobes may show in one piece and not in the next."""
    return max(overlap(one.bins, other.bins), overlap(one.core, other.core))


class _Scan:
    def __init__(self, recording: Recording, length: int, mtfa: float) -> None:
        self.recording, self.length, self.hop, self.mtfa = recording, length, length // 2, mtfa
        self.bins = judged_bins(recording, length)
        self.rows = array.array("d")
        self.tunings: list[Tuning] = []
        self.scanned = self.impulses = 0

    def run(self, numbers: list[int], noise: Background, is_given: bool) -> Iterator[None]:
        """Scan segments that share their noise, yielding after each piece."""
        segments = self.recording.segments
        tiles = shapes(self.length, self.mtfa, noise.floor.error)
        tuning = self._tuning(numbers, noise)
        self.tunings.append(tuning)
        first_row = len(self.rows)

        def judge(job: tuple[int, tuple[int, int]]) -> tuple[_Piece, Any]:
            number, (first, last) = job
            start = segments[number].first + first * self.hop
            stretch = Stretch(number, start, start + (last - first + 1) * self.hop)
            power = spectrogram(self.recording, stretch, noise, self.bins)
            columns = tuning.columns_of(power, stretch, self.hop)
            is_free, rises = blank_impulses(over_noise(power, noise, self.bins))
            found = find_rectangles(power.copy(), is_free, tiles, math.log(self.mtfa))
            # A user's switching on or off is as short and wide as an impulse.
            switches = np.add.outer([x.frames for x in found], range(-3, 3))
            impulses = len(np.setdiff1d(rises, switches))
            found = joined(found, power)
            is_busy = np.zeros(power.shape, bool)
            for each in found:
                is_busy[each.area] = True
                each.frames = first + each.frames[0], first + each.frames[1]
            busy = is_busy.sum(0) if found else np.zeros(len(self.bins))
            return _Piece(found, (first, last), busy, impulses), columns

        with Threads(available_workers()) as threads:
            jobs = ((number, frames) for number in numbers for frames in self._pieces(number))
            pieces = threads.map(judge, jobs)
            for number in numbers:
                ongoing: list[Rectangle] = []
                try:
                    for _ in self._pieces(number):
                        piece, columns = next(pieces)
                        frames = piece.frames[1] - piece.frames[0]
                        tuning.add(frames, piece.busy, columns)
                        ongoing = self._joined(number, ongoing, piece)
                        self.scanned += frames * self.hop
                        self.impulses += piece.impulses
                        yield
                finally:
                    self._keep(number, ongoing)
                self.scanned += segments[number].length - self._frames(number) * self.hop
        if not is_given:
            rows = np.array(self.rows[first_row:]).reshape(-1, 6)
            tuning.notes += doubts(
                self.recording, rows, self.bins / self.length, tuning.noise_power
            )

    def _tuning(self, numbers: list[int], noise: Background) -> Tuning:
        segments = self.recording.segments
        shown = numbers[:1] if self.recording.has_rows else numbers
        span = segments[shown[0]].first, segments[shown[-1]].stop
        columns = min(_COLUMNS, (span[1] - span[0]) // self.hop - 1)
        columns *= len(self.tunings) < _MOST_PICTURES
        return Tuning.empty(numbers, shown, span, columns, noise, self.bins)

    def _frames(self, number: int) -> int:
        return self.recording.segments[number].length // self.hop - 1

    def _pieces(self, number: int) -> Iterator[tuple[int, int]]:
        """The last one takes the remainder, so that none is too short for the tiles."""
        frames, size = self._frames(number), max(_PIECE_SAMPLES // self.hop, _FEWEST_FRAMES)
        starts = range(0, max(frames - size // 2, 1), size)
        return ((start, start + size if start < starts[-1] else frames) for start in starts)

    def _joined(self, number: int, ongoing: list[Rectangle], piece: _Piece) -> list[Rectangle]:
        """Continue the rectangles that reached the last piece's end. Return those that go on."""
        for new in piece.rectangles:
            if new.frames[0] != piece.frames[0] or not ongoing:
                continue
            old = max(ongoing, key=lambda old: _shared_band(old, new))
            if _shared_band(old, new) >= _SAME_BAND:
                ongoing.remove(old)
                new.frames = old.frames[0], new.frames[1]
                new.bins = old.bins if old.cells > new.cells else new.bins
                new.excess, new.cells = new.excess + old.excess, new.cells + old.cells
        self._keep(number, ongoing + [x for x in piece.rectangles if x.frames[1] < piece.frames[1]])
        return [x for x in piece.rectangles if x.frames[1] == piece.frames[1]]

    def _keep(self, number: int, rectangles: list[Rectangle]) -> None:
        """A frame stands for the half of its samples that lie in its middle."""
        segment, frames = self.recording.segments[number], self._frames(number)
        for each in rectangles:
            first, last = each.frames
            start = 0 if first == 0 else first * self.hop + self.hop // 2
            stop = segment.length if last == frames else last * self.hop + self.hop // 2
            band = [max((self.bins[0] + x - 0.5) / self.length, -0.5) for x in each.bins]
            self.rows.extend([number, segment.first + start, segment.first + stop, *band, each.snr])

    def result(self, interrupted: bool) -> BusyBands:
        rows = np.array(self.rows).reshape(-1, 6)
        segment, start, stop, low, high, snr = rows[np.lexsort(rows.T[[3, 1, 0]])].T
        return BusyBands(
            self.recording,
            segment.astype(np.int64),
            start.astype(np.int64),
            stop.astype(np.int64),
            low,
            high,
            10 * np.log10(snr),
            self.bins / self.length,
            self.tunings,
            self.scanned,
            self.impulses,
            interrupted,
        )
