"""The lowest level of power that persists, in each chunk of time. It may still be a signal's."""

import math
from typing import NamedTuple

import numpy as np

from .arrays import CELLS_PER_FRAME, block_means, halved, spaced, widened

BLOCKS_PER_CHUNK = 32
_BLOCK_DEVIATION = 0.08
_FEWEST_BLOCKS = 8
_LONGEST_BLOCK = 2**11


class Blocks(NamedTuple):
    """Spans that are long enough for the noise's mean power to be much the same in each."""

    size: int
    """In cells."""
    deviation: float
    """The relative standard deviation of a block's mean."""


class Levels(NamedTuple):
    """One value for each chunk, which is NaN if it has no usable cell."""

    level: np.ndarray
    error: np.ndarray
    """Relative."""
    is_quiet: np.ndarray
    """For each cell, whether it is at its chunk's level."""


def choose_blocks(power: np.ndarray) -> Blocks:
    """Longer ones for noise with fewer independent samples. Unusable cells are NaN."""
    size, means = 4, block_means(power, 4)
    while True:
        deviation = _deviation(means)
        is_last = np.isfinite(means).sum() < 2 * _FEWEST_BLOCKS or size == _LONGEST_BLOCK
        if is_last or (deviation < _BLOCK_DEVIATION and size >= CELLS_PER_FRAME):
            # Nothing that is noise varies less than white noise does.
            return Blocks(size, float(np.clip(deviation, (8 * size) ** -0.5, 0.5)))
        size, means = 2 * size, halved(means)


def _deviation(means: np.ndarray) -> float:
    """From the contrast of neighbours, which for noise does not depend on their sum.

    So the quieter pairs can be chosen without bias.
    """
    one, other = spaced(means[1:], 2**12), spaced(means[:-1], 2**12)
    total = one + other
    if not (is_used := total > 0).any():
        return math.inf
    contrast, total = np.abs(one - other)[is_used] / total[is_used], total[is_used]
    quieter = contrast[total.argsort()[: max(len(total) // 2, 32)]]
    return float(np.median(quieter)) * math.sqrt(2) / 0.6745


def lowest_level(values: np.ndarray, deviation: float | np.ndarray) -> np.ndarray:
    """The mean of the lowest cluster in each row, climbing from its second lowest value."""
    values = np.where(np.isnan(values), np.float32(np.inf), values)
    second = min(1, values.shape[1] - 1)
    lowest = np.partition(values, second)[:, : second + 1]
    level = np.where(np.isfinite(lowest[:, -1]), lowest[:, -1], lowest[:, 0])
    finite = np.where(np.isfinite(values), values, 0)
    with np.errstate(invalid="ignore"):
        for _ in range(6):
            is_in = values < _ceiling(level, deviation, 2.5)[:, None]
            level = np.einsum("ij,ij->i", finite, is_in) / np.count_nonzero(is_in, 1)
    return level


def _ceiling(level: np.ndarray, deviation: float | np.ndarray, deviations: float) -> np.ndarray:
    """Wilson and Hilferty's quantile of a gamma law with this mean."""
    return (level * (1 + deviations * deviation / 3) ** 3).astype(np.float32)


def chunk_levels(power: np.ndarray, blocks: Blocks) -> Levels:
    """Long blocks tell a weak signal from noise. Short ones see the brief gaps of dense traffic."""
    span = blocks.size * BLOCKS_PER_CHUNK
    count = -(-len(power) // span)
    padded = np.pad(power, (0, count * span - len(power)), constant_values=np.nan)
    level, is_quiet = np.full(count, np.nan), np.zeros((count, span), bool)
    for size in (blocks.size // n for n in (1, 4, 16) if blocks.size >= 2 * n):
        deviation = blocks.deviation * math.sqrt(blocks.size / size)
        means = block_means(padded, size).reshape(count, -1)
        # Two blocks in a row must be this low before the cluster is worth finding.
        bar = np.nan_to_num(level, nan=np.inf) * math.exp(-0.1 - 2.5 * deviation)
        rows = np.flatnonzero(np.count_nonzero(means < bar[:, None], 1) > (size < blocks.size))
        own = lowest_level(np.where(means[rows] > 0, means[rows], np.nan), deviation)
        rows, own = rows[own < bar[rows]], own[own < bar[rows]]
        is_in = means[rows] < _ceiling(own, deviation, 3.2)[:, None]
        # A block beside a burst may hold its edge.
        is_inner = is_in & ~widened((means[rows] > _ceiling(own, deviation, 4.5)[:, None]).T).T
        is_in = np.where(is_inner.sum(1, keepdims=True) > 1, is_inner, is_in)
        level[rows] = np.where(is_in, means[rows], 0).sum(1) / is_in.sum(1)
        is_quiet[rows] = is_in.repeat(size, 1)
    cells = np.maximum(np.count_nonzero(is_quiet, 1), 1)
    error = blocks.deviation * np.sqrt(blocks.size / cells)
    return Levels(level, error, is_quiet.ravel()[: len(power)])
