"""The rectangles of time and frequency that explain a piece of a spectrogram.

The strongest tile that noise cannot explain is grown, in time and in frequency by turns, as far as
the likelihood rises. Its cells then count for nothing, so a weaker user beside or across it is
found in turn.
"""

import dataclasses
import math

import numpy as np

from ...engine.compressive.spectra import BINS_PER_LOOK, MAIN_LOBE
from .seeds import Shape, Tiles

_GAP = 12.0
"""The fall in log-likelihood that ends a rectangle."""
_WIDEST_CROSSED = 16
"""Bins of a stronger user that a rectangle may span."""
_ROUNDS, _FIRST_REACH, _LONGEST_OPEN = 5, 64, 64
_LEAST_SNR, _LEAST_CLIP = 0.2, 6.0
_EDGE_FRAMES = 2
"""How far a frame's window reaches."""
_MOST_STALE = 100
_SKIRT_OVERLAP, _SKIRT_FALL = 0.7, 2.0

LIKE = 3.0
"""Powers within this factor are of like strength."""

Span = tuple[int, int]


@dataclasses.dataclass
class Rectangle:
    frames: Span
    bins: Span
    excess: float
    """The sum over its cells of the power above the noise's."""
    cells: int
    """How many of them no stronger rectangle had taken."""
    core: Span = dataclasses.field(init=False)
    strength: float = dataclasses.field(init=False)
    """Its bins and its SNR without the skirts that have joined it."""

    def __post_init__(self) -> None:
        self.core, self.strength = self.bins, self.snr

    def absorb(self, other: "Rectangle") -> None:
        """Take in the other's band and power, but keep these frames."""
        if LIKE * other.strength >= self.strength:
            share = other.cells / max(self.cells + other.cells, 1)
            self.strength += share * (other.strength - self.strength)
            self.core = hull(self.core, other.core)
        self.bins = hull(self.bins, other.bins)
        self.excess, self.cells = self.excess + other.excess, self.cells + other.cells

    @property
    def snr(self) -> float:
        return self.excess / max(self.cells, 1)

    @property
    def area(self) -> tuple[slice, slice]:
        return slice(*self.frames), slice(*self.bins)


def overlap(one: Span, other: Span) -> float:
    """Their intersection over their union."""
    shared = min(one[1], other[1]) - max(one[0], other[0])
    return shared / (max(one[1], other[1]) - min(one[0], other[0]))


def hull(one: Span, other: Span) -> Span:
    return min(one[0], other[0]), max(one[1], other[1])


def find_rectangles(
    power: np.ndarray, is_free: np.ndarray, shapes: list[Shape], evidence: float
) -> list[Rectangle]:
    """`power` has the shape (frames, bins) and is 1 on noise. Only cells that are free count.

    `evidence` is the log-likelihood ratio that noise alone seldom gives a rectangle. The two arrays
    are overwritten.
    """
    search, tiles, summed_at = _Search(power, is_free, evidence), Tiles(power), 0
    for shape in shapes:
        corners = tiles.over_level(shape)
        if len(corners) > _MOST_STALE and summed_at < search.taken:
            tiles, summed_at = Tiles(power), search.taken
            corners = tiles.over_level(shape)
        for frame, first in corners.tolist():
            frames, bins = (frame, frame + shape.frames), (first, first + shape.bins)
            tile = power[slice(*frames), slice(*bins)]
            while tile.sum() > shape.level * tile.size:
                search.take(search.grown(search.measured(frames, bins)))
    return search.found


class _Search:
    def __init__(self, power: np.ndarray, is_free: np.ndarray, evidence: float) -> None:
        self.power, self.is_free, self.evidence = power, is_free, evidence
        self.found: list[Rectangle] = []
        self.taken = 0

    def measured(self, frames: Span, bins: Span) -> Rectangle:
        area = slice(*frames), slice(*bins)
        power = self.power[area]
        excess = float(power.sum(dtype=float)) - power.size
        return Rectangle(frames, bins, excess, int(np.count_nonzero(self.is_free[area])))

    def grown(self, seed: Rectangle) -> Rectangle:
        now = seed
        for _ in range(_ROUNDS):
            before = now
            now = self.measured(self._span(now, 0), now.bins)
            now = self.measured(now.frames, self._span(now, 1))
            if now.area == before.area:
                break
        snr = max(now.snr, 0)
        looks = max(now.cells / BINS_PER_LOOK, 1)
        # The fit of a faint signal can shrink onto a peak of the noise.
        return now if looks * (snr - math.log1p(snr)) > self.evidence / 2 else seed

    def _span(self, now: Rectangle, axis: int) -> Span:
        """Its likeliest extent along one axis, outwards from its strongest frame or bin."""
        along, across = (now.bins, now.frames) if axis else (now.frames, now.bins)
        power, is_free = (
            (x.T if axis else x)[:, slice(*across)] for x in (self.power, self.is_free)
        )
        snr = max(now.snr, _LEAST_SNR)
        # For a strong user the line is drawn half way up in dB, which parts it from a weaker one.
        level = max((1 + 1 / snr) * math.log1p(snr), math.sqrt(1 + snr))
        # Clipping makes the cells vote, so that a short crossing does not pull the edge.
        clip, weight = max(2 * level, _LEAST_CLIP), math.log1p(snr) / level / BINS_PER_LOOK

        def scores(start: int, stop: int) -> np.ndarray:
            free = is_free[start:stop].sum(1)
            total = np.minimum(power[start:stop], clip).sum(1) - (power.shape[1] - free)
            crossing = _GAP / _WIDEST_CROSSED if axis else 0
            return np.where(free > 0, (total - level * free) * weight, -crossing)

        reach = max(along[1] - along[0], _FIRST_REACH)
        while True:
            start, stop = max(along[0] - reach, 0), min(along[1] + reach, len(power))
            profile = scores(start, stop)
            # Ties and taken lines must not win, so the strongest is judged before clipping.
            peak = along[0] - start + int(power[slice(*along)].sum(1).argmax())
            (back, back_ends), (on, on_ends) = map(
                _extent, (profile[:peak][::-1], profile[peak + 1 :])
            )
            if (back_ends or start == 0) and (on_ends or stop == len(power)):
                break
            reach *= 8
        first, last = start + peak - back, start + peak + 1 + on
        if axis:
            return first, last

        def is_open(rest: np.ndarray) -> bool:
            """With no sign of a gap before the piece ends, the user may go on in the next one."""
            return len(rest) <= _EDGE_FRAMES or (len(rest) <= _LONGEST_OPEN and rest.mean() > 0.5)

        return (
            0 if not back_ends and is_open(is_free[:first]) else first,
            len(power) if not on_ends and is_open(is_free[last:]) else last,
        )

    def take(self, new: Rectangle) -> None:
        if (parent := self._parent(new)) is None:
            self.found.append(new)
        else:
            parent.absorb(new)
        start, stop = new.frames
        self._clear((start - 1, stop + 1), new.bins, MAIN_LOBE if new.snr > 3 else 1)
        # Switching on and off spreads power that falls with the square of the distance.
        splatter = math.ceil(math.sqrt(max(new.snr, 0) * (new.bins[1] - new.bins[0])))
        for edge in (start, stop):
            self._clear(
                (edge - _EDGE_FRAMES, edge + _EDGE_FRAMES),
                new.bins,
                min(splatter, self.power.shape[1]),
            )
        self.taken += 1

    def _clear(self, frames: Span, bins: Span, margin: int) -> None:
        rows, width = slice(max(frames[0], 0), frames[1]), self.power.shape[1]
        low, high = bins[0] - margin, bins[1] + margin
        # The spectrum wraps around.
        for shift in (-width, 0, width):
            columns = slice(max(low + shift, 0), max(high + shift, 0))
            self.power[rows, columns], self.is_free[rows, columns] = 1, False

    def _parent(self, new: Rectangle) -> Rectangle | None:
        """The stronger user whose spectral skirt this is: on at the same time, and fading off."""
        start, stop = new.frames
        for old in [x for x in self.found if x.frames[0] < stop and start < x.frames[1]]:
            beyond = max(old.frames[0] - start, stop - old.frames[1]) - _EDGE_FRAMES
            if overlap(old.frames, new.frames) < _SKIRT_OVERLAP or beyond > (stop - start) / 20:
                continue
            gap = max(old.bins[0], new.bins[0]) - min(old.bins[1], new.bins[1])
            if gap > MAIN_LOBE + 1:
                continue
            excess = self.power[new.area].mean(0) - 1
            third = max(len(excess) // 3, 1)
            inner, outer = excess[:third].mean(), excess[-third:].mean()
            if sum(new.bins) < sum(old.bins):
                inner, outer = outer, inner
            if gap < 0 or len(excess) <= 2 * MAIN_LOBE or inner > _SKIRT_FALL * outer:
                return old
        return None


def _extent(scores: np.ndarray) -> tuple[int, bool]:
    """How many of them give the highest sum before it falls by _GAP, and whether it does."""
    sums = np.concatenate([[0], scores.cumsum()])
    has_fallen = np.maximum.accumulate(sums) - sums > _GAP
    end = int(has_fallen.argmax()) or len(sums)
    return int(sums[:end].argmax()), end < len(sums)
