"""Spans that are quieter than the noise, and so must not be taken for its floor."""

import math

import numpy as np

from .arrays import block_means, halved, runs, spans, widened
from .cells import Cells
from .levels import BLOCKS_PER_CHUNK, Blocks, Levels
from .likeness import is_like_noise

_RARE = 0.02
_FEWEST_GAPS, _GAP_DEPTH, _LONE_GAP_DEPTH = 4, 10, 300
_LEAST_RISES = 4
_LONGEST_HOLD = 4
"""How many times longer than its recovery a gain control may hold the gain down."""


def rare_dips(cells: Cells, power: np.ndarray, levels: Levels, blocks: Blocks) -> np.ndarray:
    """Cells under all but 2% of the recording, as when a receiver starts or its gain stumbles.

    They are the floor after all if the rest is unlike noise, if they are deep and recur as gaps
    do, or if they are very deep and nothing stands out from the rest.
    """
    size, none = max(blocks.size // 4, 1), np.zeros(len(power), bool)
    means = block_means(power, size)
    if not (is_used := np.isfinite(means)).any():
        return none
    low, usual = np.quantile(means[is_used], [_RARE, 5 * _RARE])
    is_low = levels.level < low * np.exp(-_RARE - 2 * levels.error)
    is_dip = levels.is_quiet & is_low.repeat(blocks.size * BLOCKS_PER_CHUNK)[: len(power)]
    if not is_dip.any():
        return none
    depth = low / max(float(power[is_dip].mean()), 1e-30)
    if depth > _GAP_DEPTH and len(runs(is_dip)[0]) >= _FEWEST_GAPS:
        return none
    if depth > _LONE_GAP_DEPTH and np.nanmax(means) < _GAP_DEPTH * usual:
        return none
    is_next = _to_cells((means >= low) & (means < 2 * usual), size, len(power))
    if not is_like_noise(cells, is_next, is_dip):
        return none
    return _to_cells(widened(means < low), size, len(power)) | is_dip


def recoveries(cells: Cells, power: np.ndarray, blocks: Blocks) -> np.ndarray:
    """Cells in which a gain control holds the noise down, or lets it ramp back up."""
    means = block_means(power, blocks.size)
    with np.errstate(divide="ignore"):
        logs = np.where(means > 0, np.log(means), np.nan)
    is_dip = np.zeros(len(logs), bool)

    def cells_of(start: int, stop: int) -> np.ndarray:
        return spans(np.array([start]) * blocks.size, np.array([stop]) * blocks.size, len(power))

    for start, stop in zip(*runs(_is_ramp(logs, blocks.deviation)), strict=True):
        # The ramp's last, slow part passes for the floor itself.
        top = np.fmin.reduce(logs[stop - 1 : stop + 1]) - 2 * blocks.deviation
        higher = np.flatnonzero(logs[:start] > top)
        first = higher[-1] if len(higher) else 0
        length = stop - start
        if start - first <= _LONGEST_HOLD * length and is_like_noise(
            cells, cells_of(stop - length // 2, stop), cells_of(start, start + length // 4 + 1)
        ):
            after = logs[stop : stop + 2 * length + BLOCKS_PER_CHUNK]
            is_dip[first:stop] = True
            if np.isfinite(after).any():
                # Whatever is left of the recovery lies under the level that follows it.
                settled = min(float(np.nanmedian(after)), top + 1) - blocks.deviation
                is_dip[stop : stop + int(np.argmax(after > settled))] = True
    return _to_cells(is_dip, blocks.size, len(power))


def _is_ramp(logs: np.ndarray, deviation: float) -> np.ndarray:
    """Blocks in several rises in a row that are all clear and of like size, at any scale."""
    is_ramp, size = np.zeros(len(logs), bool), 1
    while len(logs) > _LEAST_RISES and size <= BLOCKS_PER_CHUNK:
        rises = np.lib.stride_tricks.sliding_window_view(np.diff(logs), _LEAST_RISES).T.copy()
        least, most = rises.min(0), rises.max(0)
        is_clear = least > max(
            2 * deviation * math.sqrt(2 / size), 0.05, 0.15 * size / BLOCKS_PER_CHUNK
        )
        for first in np.flatnonzero(is_clear & (most < 3 * least)):
            is_ramp[first * size : (first + _LEAST_RISES + 1) * size] = True
        logs, size = halved(logs), 2 * size
    return is_ramp


def _to_cells(mask: np.ndarray, size: int, length: int) -> np.ndarray:
    return np.pad(mask.repeat(size), (0, length - len(mask) * size))
