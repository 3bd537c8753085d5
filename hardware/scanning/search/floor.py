"""The noise floor. It moves gradually, whereas a burst steps up from it and back down."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
import scipy

from .arrays import CELL, CELLS_PER_FRAME, block_means, runs, widened
from .cells import TOGGLE_POWER, Cells
from .dips import rare_dips, recoveries
from .interference import restless_noise
from .levels import BLOCKS_PER_CHUNK, Blocks, Levels, choose_blocks, chunk_levels
from .likeness import is_like_noise

_STEP = 0.06
"""The least change between chunks that is a step, in nepers of power: 0.26 dB."""
_LEAST_RISE = 0.1
"""The least by which a plateau stands above another. A burst under it would not be found."""
_HIDDEN_DRIFT, _MOST_HIDDEN_DRIFT = 2.5e-6, 0.7
"""How far the floor may move unseen under a burst, in each sample and in all."""
_LEAST_LASTING_RISE = 0.3
_STEEPEST_DRIFT = 0.15
_OUTSIDE_ERROR = 0.08
_SMOOTHED_CHUNKS = 3


class Floor(NamedTuple):
    level: np.ndarray
    """The noise's power in each frame, in the units of the cells."""
    is_quiet: np.ndarray
    """The cells that were taken for noise."""
    blocks: Blocks
    readings: set[str]
    """The ambiguities that were met, by their names in `notes`."""


@dataclasses.dataclass
class _Plateau:
    """Chunks with no step between them. One with no chunks stands for the floor outside."""

    chunks: list[int]
    first: tuple[float, float, float]
    """The logarithm of its level, the error of that and the time in samples."""
    last: tuple[float, float, float]
    slopes: tuple[float, float] = (0, 0)
    """How fast the logarithm drifts at each end, per sample."""


def trace_floor(
    cells: Cells,
    is_given: bool = False,
    is_busy: np.ndarray | None = None,
    outside: tuple[float, float] | None = None,
    reads_freely: bool = True,
) -> Floor | None:
    """None if too few cells are valid.

    Args:
        is_given: Whether all the cells are known to be noise.
        is_busy: Cells that are known not to be.
        outside: The floor before and after these cells, if they are part of a longer recording.
        reads_freely: Whether a level that comes and goes may be read as noise.
    """
    power = np.where(cells.is_valid, cells.power, np.float32(np.nan))
    if cells.toggles:
        power = np.maximum(power, np.float32(TOGGLE_POWER * cells.step**2))
    if is_busy is not None:
        power[is_busy] = np.nan
    blocks, readings = choose_blocks(power, cells.step), set()
    if not is_given:
        power[recoveries(cells, power, blocks)] = np.nan
    levels = chunk_levels(power, blocks, cells.step > 0)
    if not is_given and (is_dip := rare_dips(cells, power, levels, blocks)).any():
        power[is_dip] = np.nan
        levels = chunk_levels(power, blocks, cells.step > 0)
        readings.add("dips")
    span = blocks.size * BLOCKS_PER_CHUNK
    plateaus = _plateaus(levels, span * CELL)
    if outside is not None:
        first, last = (
            (math.log(max(level, 1e-30)), _OUTSIDE_ERROR, time)
            for level, time in zip(outside, (0, len(cells.samples)), strict=True)
        )
        before, after = _Plateau([], first, first), _Plateau([], last, last)
        plateaus = _without_peaks([before, *plateaus, after])
    elif not is_given:
        plateaus = _without_raised_ends(
            _without_peaks(plateaus), cells, power, levels, span, readings
        )
    if not plateaus:
        return None
    is_noise = np.zeros(len(levels.level), bool)
    is_noise[[chunk for each in plateaus for chunk in each.chunks]] = True
    is_quiet = levels.is_quiet & is_noise.repeat(span)[: len(power)]
    level = _interpolated(plateaus, levels, span * CELL, len(power) // CELLS_PER_FRAME)
    if reads_freely and (restless := restless_noise(cells, level, is_quiet, blocks)):
        rise, is_near = restless
        return Floor(level * np.float32(rise), is_quiet | is_near, blocks, {"interference"})
    return Floor(level, is_quiet, blocks, readings)


def _plateaus(levels: Levels, samples: int) -> list[_Plateau]:
    chunks = np.flatnonzero(levels.level > 0)
    logs, errors = np.log(levels.level[chunks]), levels.error[chunks]
    if not len(chunks):
        return []
    # A drift changes every chunk alike, and a step only one or two.
    slopes = scipy.ndimage.median_filter(np.append(np.diff(logs), 0), 7, mode="mirror")
    slopes = np.clip(slopes, -_STEEPEST_DRIFT, _STEEPEST_DRIFT) * (len(chunks) > 7)
    changes = np.diff(logs) - slopes[:-1]
    is_step = np.abs(changes) > _STEP + 2 * np.hypot(errors[1:], errors[:-1])
    # The chunk that holds the edge of a weak burst may split its step in two.
    is_split = np.abs(changes[1:] + changes[:-1]) > 1.5 * _STEP + 2 * np.hypot(
        errors[2:], errors[:-2]
    )
    is_split &= ~is_step[1:] & ~is_step[:-1]
    is_step[1:] |= is_split
    is_step[:-1] |= is_split

    first = np.append(0, np.flatnonzero(is_step) + 1)
    last = np.append(first[1:], len(chunks)) - 1

    def ends(own: np.ndarray, beside: np.ndarray) -> list[tuple[float, float, float]]:
        """From the two chunks at one end of each plateau."""
        both = np.array([own, beside])
        weights = errors[both] ** -2.0 * [own >= 0, own != beside]
        level, time = (np.average(x[both], 0, weights) for x in (logs, (chunks + 0.5) * samples))
        return list(
            zip(level.tolist(), (weights.sum(0) ** -0.5).tolist(), time.tolist(), strict=True)
        )

    heads, tails = ends(first, np.minimum(first + 1, last)), ends(last, np.maximum(last - 1, first))
    drifts = (slopes[np.array([first, np.maximum(last - 1, first)])].T / samples).tolist()
    return [
        _Plateau(chunks[start : stop + 1].tolist(), head, tail, (drift[0], drift[1]))
        for start, stop, head, tail, drift in zip(first, last, heads, tails, drifts, strict=True)
    ]


def _rise(one: _Plateau, other: _Plateau) -> int:
    """1 if the later is clearly the higher, -1 if the earlier is, and otherwise 0."""
    (before, error, start), (after, other_error, stop) = one.last, other.first
    slope = max(_HIDDEN_DRIFT, 1.5 * abs(one.slopes[1]), 1.5 * abs(other.slopes[0]))
    drift = min(slope * (stop - start), _MOST_HIDDEN_DRIFT)
    tolerance = max(_LEAST_RISE, drift) + 2 * math.hypot(error, other_error)
    return int(after - before > tolerance) - int(before - after > tolerance)


def _without_peaks(plateaus: list[_Plateau]) -> list[_Plateau]:
    """Drop each plateau that stands above both neighbours, and join those that then meet."""
    kept: list[_Plateau] = []
    for new in plateaus:
        while len(kept) > 1 and _rise(kept[-2], kept[-1]) > 0 > _rise(kept[-1], new):
            kept.pop()
        if kept and _rise(kept[-1], new) == 0:
            old = kept.pop()
            slopes = old.slopes[0], new.slopes[1]
            # A lone chunk may hold the edge of a burst, and must not make a stair of its step.
            is_lone = len(new.chunks) == 1 and old.chunks[-1:] == [new.chunks[0] - 1]
            last = (*old.last[:2], new.last[2]) if is_lone else new.last
            kept.append(_Plateau(old.chunks + new.chunks, old.first, last, slopes))
        else:
            kept.append(new)
    return kept


def _without_raised_ends(
    kept: list[_Plateau],
    cells: Cells,
    power: np.ndarray,
    levels: Levels,
    span: int,
    readings: set[str],
) -> list[_Plateau]:
    """A plateau at either end is a burst that the recording cut short, or else a change of gain."""

    def own_cells(plateau: _Plateau) -> np.ndarray:
        is_own = np.zeros(len(levels.level), bool)
        is_own[plateau.chunks] = True
        return levels.is_quiet & is_own.repeat(span)[: len(power)]

    for end, inner, sign in ((0, 1, -1), (-1, -2, 1)):
        while len(kept) > 1:
            pair = (kept[0], kept[1]) if end == 0 else (kept[-2], kept[-1])
            if _rise(*pair) != sign:
                break
            if is_like_noise(cells, own_cells(kept[end]), own_cells(kept[inner])):
                if abs(pair[0].last[0] - pair[1].first[0]) < _LEAST_LASTING_RISE:
                    break
                if _bursts_on(kept[end], power, levels, span) > 1:
                    readings.add("gain_step")
                    break
                readings.add("lasting_rise")
            kept.pop(end)
    return kept


def _bursts_on(plateau: _Plateau, power: np.ndarray, levels: Levels, span: int) -> int:
    """How often the power rises well above a plateau, between its first chunk and its last."""
    own = power[plateau.chunks[0] * span : (plateau.chunks[-1] + 1) * span]
    is_loud = block_means(own, span // BLOCKS_PER_CHUNK) > 2 * levels.level[plateau.chunks].max()
    return len(runs(widened(is_loud))[0])


def _interpolated(
    plateaus: list[_Plateau], levels: Levels, samples: int, frames: int
) -> np.ndarray:
    """Smooth within each plateau. Between two, and in the chunks that meet, the higher holds."""
    times, values = [], []
    for plateau in plateaus:
        chunks = np.array(plateau.chunks, int)
        if not len(chunks):
            times.append(np.array([plateau.first[2]], float))
            values.append(np.exp([plateau.first[0]]))
            continue
        times.append((chunks + 0.5) * samples)
        values.append(_smoothed(chunks, levels.level[chunks], levels.error[chunks]))
    now = (np.arange(frames) + 0.5) * (CELLS_PER_FRAME * CELL)
    level = np.interp(now, np.concatenate(times), np.concatenate(values))
    for n in range(1, len(plateaus)):
        between = slice(
            *now.searchsorted([times[n - 1][-1] - samples / 2, times[n][0] + samples / 2])
        )
        level[between] = max(values[n - 1][-1], values[n][0])
    return level.astype(np.float32)


def _smoothed(chunks: np.ndarray, level: np.ndarray, error: np.ndarray) -> np.ndarray:
    """A line through each chunk's neighbours, so that a drift has no bias at the ends."""
    # A burst too weak to make a plateau of its own must not lift the line.
    level = np.minimum(
        level, scipy.ndimage.median_filter(level, 5, mode="nearest") * (1 + 2 * error)
    )
    near = np.arange(len(chunks))[:, None] + np.arange(-_SMOOTHED_CHUNKS, _SMOOTHED_CHUNKS + 1)
    is_inside, near = (near >= 0) & (near < len(chunks)), np.clip(near, 0, len(chunks) - 1)
    weights, apart, logs = (
        is_inside / error[near] ** 2,
        chunks[near] - chunks[:, None],
        np.log(level)[near],
    )
    middle, mean = (np.average(x, 1, weights)[:, None] for x in (apart, logs))
    spread = (weights * (apart - middle) ** 2).sum(1) + _STEP**-2
    slope = (weights * (apart - middle) * (logs - mean)).sum(1) / spread
    return np.exp(mean[:, 0] - slope * middle[:, 0])
