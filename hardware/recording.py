"""A recording as unbroken runs of samples, read a piece at a time."""

import dataclasses
import reprlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..detectors.support.checks import InputError, whole_number
from ..engine.display.listing import Layout
from ..engine.display.tabular import Tabular
from ..engine.display.text import counted
from . import figures

if TYPE_CHECKING:
    from matplotlib.axes import Axes


MOST_SAMPLES = 2**22
"""More than this are thinned to evenly spread pieces, so memory stays flat."""
_PIECE = 2**14
_MOST_STRETCHES = 100_000
_SHORTEST_ROW = 100


@dataclasses.dataclass(frozen=True)
class Segment:
    """Samples with no gap between them, from one channel at one frequency."""

    view: Callable[[], np.ndarray] = dataclasses.field(repr=False)
    """Gives I and Q as an array of shape (length, 2). Each call maps the file anew, so that pages
    that have been read do not pile up in memory."""
    length: int
    first: int = 0
    """The index of its first sample. Rows and channels each count from 0."""
    channel: int = 0
    frequency: float | None = None

    @property
    def stop(self) -> int:
        return self.first + self.length

    def pairs(self, start: int, stop: int) -> np.ndarray:
        """I and Q as they are stored, from index `start` up to `stop`."""
        return self.view()[start - self.first : stop - self.first]

    def windows(self, starts: np.ndarray, length: int) -> np.ndarray:
        """I and Q as they are stored, a row of `length` pairs from each of these indices."""
        view: Any = self.view()
        places = starts - self.first
        if isinstance(view, np.ndarray):
            return sliding_window_view(view, (length, 2))[places, 0]
        # A view that converts its samples reads only the slices that it is asked for.
        return np.stack([view[place : place + length] for place in places.tolist()])


def as_pairs(samples: Any) -> np.ndarray:
    """Complex samples, or real I and Q along a last axis of 2, in the second form. No copy."""
    array = np.asarray(samples)
    if array.dtype.kind == "c" and array.ndim in (1, 2):
        return array[..., None].view(np.real(array).dtype)
    if array.dtype.kind in "iuf" and array.ndim in (2, 3) and array.shape[-1] == 2:
        return array
    raise InputError(
        f"The samples are {array.dtype} of shape {array.shape}. Give complex ones of shape (N,) "
        "or (rows, N), or real I and Q of shape (N, 2). For real x, pass x + 0j."
    )


def as_complex(pairs: np.ndarray) -> np.ndarray:
    """Join I and Q, which lie along the last axis."""
    return np.ascontiguousarray(pairs, np.float64).view(np.complex128)[..., 0]


class Stretch(NamedTuple):
    """The samples of one segment from `start` up to `stop`."""

    segment: int
    start: int
    stop: int


@dataclasses.dataclass(frozen=True)
class Recording(Tabular):
    """What `open_recording` returns. Nothing is read until it is needed."""

    _dimension: ClassVar = "segment"

    path: Path
    segments: list[Segment] = dataclasses.field(repr=False)
    rate: float | None = None
    """Samples per second, if known."""
    has_rows: bool = False
    """Whether the segments are the rows of an array, which may be channels or repeated captures."""
    metadata: dict[str, Any] | None = dataclasses.field(default=None, repr=False)
    """The SigMF metadata that came with it."""

    @property
    def samples(self) -> int:
        return sum(segment.length for segment in self.segments)

    def read(
        self, segment: int = 0, start: int | None = None, stop: int | None = None
    ) -> np.ndarray:
        """Complex samples in the file's own units; by default, the whole segment."""
        part = self.segments[segment]
        start = part.first if start is None else start
        samples = as_complex(part.pairs(start, part.stop if stop is None else stop))
        if not (is_finite := np.isfinite(samples)).all():
            raise InputError(
                f"{self.path} holds NaN or infinity at sample {start + is_finite.argmin()} of "
                f"segment {segment}. Cut that part out, or check that format is right."
            )
        return samples

    def stretches(self, name: str, given: Any) -> list[Stretch]:
        """Check [start, stop], [segment, start, stop] or a list of those; split them at gaps."""
        items = np.asarray(given).tolist() if isinstance(given, np.ndarray) else given
        if isinstance(items, list | tuple) and items and not isinstance(items[0], list | tuple):
            items = [items]
        if (
            not isinstance(items, list | tuple)
            or not 0 < len(items) <= _MOST_STRETCHES
            or any(not isinstance(item, list | tuple) or len(item) not in (2, 3) for item in items)
        ):
            raise InputError(
                f"{name} must be [start, stop], [segment, start, stop] or a list of up to "
                f"{_MOST_STRETCHES:,} of those, but it is {reprlib.repr(given)}."
            )
        return [stretch for item in items for stretch in self._locate(name, item)]

    def _locate(self, name: str, item: Any) -> list[Stretch]:
        numbers = range(1 if self.has_rows else len(self.segments))
        if len(item) == 3:
            numbers = [whole_number(f"The segment of {name}", item[0], 0, len(self.segments) - 1)]
        parts = {number: self.segments[number] for number in numbers}
        first, end = min(x.first for x in parts.values()), max(x.stop for x in parts.values())
        start = whole_number(f"The start of {name}", item[-2], first, end - 1)
        stop = whole_number(f"The stop of {name}", item[-1], start + 1, end)
        return [
            Stretch(number, max(start, part.first), min(stop, part.stop))
            for number, part in parts.items()
            if part.first < stop and start < part.stop
        ]

    def to_table(self) -> dict[str, np.ndarray]:
        """A row for each segment."""
        return {
            "segment": np.arange(len(self.segments)),
            "channel": np.array([x.channel for x in self.segments]),
            "frequency": np.array([x.frequency for x in self.segments], float),
            "start": np.array([x.first for x in self.segments]),
            "stop": np.array([x.stop for x in self.segments]),
        }

    def plot(self, ax: "Axes | None" = None, *, label: str | None = None, **line: Any) -> "Axes":
        """Draw the power along the recording. A long one is sampled at 1500 places."""
        return figures.power(self).plot(ax, label, line, self.rate)

    def _layout(self) -> Layout:
        rate = f" at {self.rate:g} per second" if self.rate else ""
        return Layout(subject=self.path.name, facts=counted(self.samples, "sample") + rate)


def in_memory(samples: Any, rate: float | None = None) -> Recording:
    """An array as a recording, with a segment for each row."""
    pairs = as_pairs(samples)
    if not pairs.size:
        raise InputError(f"The array of shape {np.shape(samples)} holds no samples. Give some.")
    rows = pairs if pairs.ndim == 3 else pairs[None]
    if len(rows) > rows.shape[1] and rows.shape[1] < _SHORTEST_ROW:
        raise InputError(
            f"The array has {len(rows):,} rows of {rows.shape[1]:,} samples. Time runs along each "
            "row, so transpose it."
        )
    segments = [Segment(lambda row=row: row, len(row), 0, n) for n, row in enumerate(rows)]
    return Recording(Path("the array"), segments, rate, has_rows=True)


def thinned(stretches: list[Stretch], most: int = MOST_SAMPLES) -> list[Stretch]:
    """The stretches, or evenly spread pieces of them with about `most` samples in all."""
    lengths = np.array([stop - start for _, start, stop in stretches])
    if lengths.sum() <= most:
        return stretches
    pieces = -(-lengths // _PIECE)
    ends, count = pieces.cumsum(), max(pieces.sum() * most // lengths.sum(), 1)
    chosen = np.unique(np.linspace(0, ends[-1] - 1, count).astype(int))
    kept = []
    for piece, owner in zip(chosen, ends.searchsorted(chosen, "right"), strict=True):
        segment, start, stop = stretches[owner]
        start += int(piece - ends[owner] + pieces[owner]) * _PIECE
        kept.append(Stretch(segment, start, min(start + _PIECE, stop)))
    return kept


def whole_segments(recording: Recording, numbers: Any) -> list[Stretch]:
    return [Stretch(n, recording.segments[n].first, recording.segments[n].stop) for n in numbers]
