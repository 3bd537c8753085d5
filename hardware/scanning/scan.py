"""A switch's way through a long segment, as many pieces side by side.

Each piece is a lane that first runs over the end of the piece before it. A detector forgets, so
that usually brings it to the very state in which the earlier piece ends. Every seam is checked bit
for bit and redone if it differs, so the answer is that of one serial pass.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from ...detectors.switch import Mode, Switch, first_mode
from ...engine.montecarlo.simulation import as_float32
from ...engine.montecarlo.workers import Threads, available_workers
from ..noise import Noise
from ..recording import Recording, Stretch
from .pieces import PACKED, WARM_UP, Followed, Raw, follow

_LANES = 256
# A power of two would map every lane's samples to the same few lines of a CPU's cache.
PIECE, LONG_PIECE = 15 * WARM_UP, 61 * WARM_UP
# Large tiles spread the cost of a call, but a short stretch would be mostly padding.
_LONG_STRETCH = 2**24
_FEW_SEAMS = 8


class OutOfRoom(Exception):
    """A statistic was NaN."""


class Chunk(NamedTuple):
    """What the switch did over some samples."""

    start: int
    stop: int
    flips: np.ndarray
    """The indices of the samples that raised an alarm, in order."""
    statistic: np.ndarray | None


class _Tile(NamedTuple):
    start: int
    stop: int
    lead: int
    """1 if the first lane repeats the last of the tile before, to warm up the second."""
    raw: Raw

    @property
    def piece(self) -> int:
        return self.raw.samples.shape[1]


class Scan:
    """Runs one switch at one pair of thresholds over stretches that share their noise."""

    def __init__(
        self, switch: Switch, levels: Any, noise: Noise, keeps_statistic: bool = False
    ) -> None:
        self.workers, self.noise, self.keeps_statistic = available_workers(), noise, keeps_statistic
        self.switch, self.levels = as_float32(switch), np.array(levels, np.float32)
        self.first = jax.tree.map(lambda leaf: np.asarray(leaf)[..., None], first_mode(self.switch))

    def chunks(self, recording: Recording, stretch: Stretch) -> Iterator[Chunk]:
        """Start afresh at the stretch's start, and yield its chunks in order."""
        piece = LONG_PIECE if stretch.stop - stretch.start >= _LONG_STRETCH else PIECE
        end = max(stretch.stop - piece, stretch.start + 1)
        starts = range(stretch.start, end, (_LANES - 1) * piece)
        carried = self.first
        with Threads(self.workers) as threads:
            guesses = threads.map(lambda at: self._guess(recording, stretch, at, piece), starts)
            for tile, followed in guesses:
                followed = self._confirmed(tile, followed, carried)
                carried = _lane(followed.ended, -1)
                yield _chunk(tile, followed)

    def _guess(
        self, recording: Recording, stretch: Stretch, start: int, piece: int
    ) -> tuple[_Tile, Followed]:
        stop = min(start + _LANES * piece, stretch.stop)
        pairs = recording.segments[stretch.segment].pairs(start, stop)
        centre = np.array([self.noise.dc.real, self.noise.dc.imag])
        scale = 1 / math.sqrt(self.noise.power)
        if pairs.dtype.name not in PACKED:
            # float32 may lack the range or the digits for these until they are normalised.
            pairs, centre, scale = ((pairs - centre) * scale).astype(np.float32), 0 * centre, 1
        pairs = np.ascontiguousarray(pairs, pairs.dtype.newbyteorder("="))
        if len(pairs) < _LANES * piece:
            pairs = np.resize(pairs, (_LANES * piece, 2))
        packed = pairs.view(PACKED[pairs.dtype.name]).reshape(_LANES, piece)
        raw = Raw(packed, centre.astype(np.float32), np.float32(scale))
        fresh = jax.tree.map(lambda leaf: np.repeat(leaf, _LANES, -1), self.first)
        followed = self._follow(raw, fresh, guesses=True)
        if followed.energy is not None and not np.isfinite(followed.energy).all():
            recording.read(stretch.segment, start, stop)
        return _Tile(start, stop, int(start > stretch.start), raw), followed

    def _confirmed(self, tile: _Tile, followed: Followed, carried: Mode) -> Followed:
        """Redo lanes until each begins as the one before it ends."""
        used, earlier = slice(tile.lead, -(-(tile.stop - tile.start) // tile.piece)), math.inf
        while True:
            due = _shifted(followed.ended, carried, tile.lead)
            wrong = np.count_nonzero(_differs(due, followed.begun)[used])
            if not wrong:
                break
            if wrong > max(0.75 * earlier, _FEW_SEAMS):
                followed = self._one_by_one(tile.raw, followed, carried, used)
                break
            followed, earlier = self._follow(tile.raw, due), wrong
        if np.isnan(followed.ended.busy[used]).any():
            raise OutOfRoom
        return followed

    def _one_by_one(self, raw: Raw, followed: Followed, carried: Mode, used: slice) -> Followed:
        """For a detector that does not forget, such as one that counts."""
        followed = jax.tree.map(np.array, followed)
        for lane in range(used.start, used.stop):
            redone = self._follow(raw._replace(samples=raw.samples[[lane]]), carried)
            for whole, part in zip(jax.tree.leaves(followed), jax.tree.leaves(redone), strict=True):
                whole[..., lane] = part[..., 0]
            carried = redone.ended
        return followed

    def _follow(self, raw: Raw, mode: Mode, guesses: bool = False) -> Followed:
        kernel = self.workers.kernel(follow, "keeps_statistic")
        inputs = self.switch, self.levels, raw, mode, np.bool_(guesses)
        return jax.tree.map(np.asarray, kernel(*inputs, keeps_statistic=self.keeps_statistic))


def _chunk(tile: _Tile, followed: Followed) -> Chunk:
    start, statistic = tile.start + tile.lead * tile.piece, followed.statistic
    flips = tile.start + followed.alarm_places()
    if statistic is not None:
        statistic = np.moveaxis(statistic, -1, 0).ravel()[
            start - tile.start : tile.stop - tile.start
        ]
    return Chunk(start, tile.stop, flips[(start <= flips) & (flips < tile.stop)], statistic)


def _lane(mode: Mode, lane: int) -> Mode:
    return jax.tree.map(lambda leaf: leaf[..., [lane]], mode)


def _shifted(ended: Mode, first: Mode, lane: int) -> Mode:
    """Give each lane the mode in which the one before it ended, and `first` to `lane`."""

    def shift(leaf: np.ndarray, own: np.ndarray) -> np.ndarray:
        return np.concatenate([leaf[..., :lane], own, leaf[..., lane:-1]], -1)

    return jax.tree.map(shift, ended, first)


def _differs(one: Mode, other: Mode) -> np.ndarray:
    pairs = zip(jax.tree.leaves(one), jax.tree.leaves(other), strict=True)
    unequal = [((x != y) & ((x == x) | (y == y))).reshape(-1, x.shape[-1]) for x, y in pairs]
    return np.logical_or.reduce(np.concatenate(unequal))
