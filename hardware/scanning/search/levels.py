"""The lowest level of power that persists, in each chunk of time. It may still be a signal's."""

import math
from typing import NamedTuple

import numpy as np

from .arrays import CELL, CELLS_PER_FRAME, halved, spaced, widened

BLOCKS_PER_CHUNK = 32
_BLOCK_DEVIATION = 0.08
_SETTLED = 0.4
"""Under this deviation, a mean is near enough to Gaussian for its spread to be measured well."""
_FEWEST_BLOCKS, _FEWEST_MEASURED = 8, 128
_LONGEST_BLOCK = 2**11


class Blocks(NamedTuple):
    """Spans that are long enough for the noise's mean power to be much the same in each."""

    deviations: dict[int, float]
    """The relative standard deviation of a mean of 2, 4, 8, ... cells, up to a block's."""

    @property
    def size(self) -> int:
        """In cells."""
        return max(self.deviations)

    @property
    def deviation(self) -> float:
        return self.deviations[self.size]


class Levels(NamedTuple):
    """One value for each chunk, which is NaN if it has no usable cell."""

    level: np.ndarray
    error: np.ndarray
    """Relative."""
    is_quiet: np.ndarray
    """For each cell, whether it is at its chunk's level."""


def choose_blocks(power: np.ndarray, step: float) -> Blocks:
    """Longer ones for noise with fewer independent samples. Unusable cells are NaN."""
    size, means = 2, halved(power)
    deviations = {size: max(_deviation(means, step**2 / (CELL * size)), (CELL * size) ** -0.5)}
    while size < CELLS_PER_FRAME or (deviations[size] > _BLOCK_DEVIATION and size < _LONGEST_BLOCK):
        last, means = deviations[size], halved(means)
        count = np.count_nonzero(np.isfinite(means))
        if count < _FEWEST_BLOCKS:
            break
        independent = last / math.sqrt(2)
        measured = _deviation(means, step**2 / (2 * CELL * size))
        if count < _FEWEST_MEASURED and last < _SETTLED:
            measured = independent
        if measured > 1.1 * last and last < _SETTLED:
            # Averaging never makes noise vary more, so these blocks straddle bursts.
            if size >= CELLS_PER_FRAME:
                break
            measured = independent
        size *= 2
        least = independent if last < _SETTLED else (CELL * size) ** -0.5
        deviations[size] = min(max(measured, least), last)
    return Blocks({size: min(each, 1) for size, each in deviations.items()})


def _deviation(means: np.ndarray, quantum: float) -> float:
    """From the contrast of neighbours, which for noise does not depend on their sum.

    So the quieter pairs can be chosen without bias. Under one step, means are a few `quantum`
    each, and many tie. Their spread is then at least that of a Poisson count.
    """
    one, other = spaced(means[1:], 2**12), spaced(means[:-1], 2**12)
    total = one + other
    if not (is_used := total > 0).any():
        return math.inf
    contrast, total = np.abs(one - other)[is_used] / total[is_used], total[is_used]
    quieter = contrast[total.argsort()[: max(len(total) // 2, 32)]]
    counted = math.sqrt(2 * quantum / np.quantile(total, 0.25))
    return max(float(np.median(quieter)) * math.sqrt(2) / 0.6745, counted)


def lowest_level(values: np.ndarray, deviation: float | np.ndarray) -> np.ndarray:
    """The mean of the lowest cluster in each row, climbing from its second lowest value."""
    values = np.where(np.isnan(values), np.float32(np.inf), values)
    second = min(1, values.shape[1] - 1)
    lowest = np.partition(values, second)[:, : second + 1]
    level = np.where(np.isfinite(lowest[:, -1]), lowest[:, -1], lowest[:, 0])
    finite = np.where(np.isfinite(values), values, 0)
    with np.errstate(invalid="ignore"):
        # The first step is a long one, to get away from values that are low by chance.
        for deviations in (3.5, 2.2, 2.2, 2.2, 2.2, 2.2):
            is_in = values < _ceiling(level, deviation, deviations)[:, None]
            level = np.einsum("ij,ij->i", finite, is_in) / np.count_nonzero(is_in, 1)
    return level


def _ceiling(level: np.ndarray, deviation: float | np.ndarray, deviations: float) -> np.ndarray:
    """Wilson and Hilferty's quantile of a gamma law with this mean."""
    return (level * (1 + deviations * deviation / 3) ** 3).astype(np.float32)


def chunk_levels(power: np.ndarray, blocks: Blocks, is_coarse: bool) -> Levels:
    """Long blocks tell a weak signal from noise. Short ones see the brief gaps of dense traffic.

    Noise that `is_coarse`, under one step, leaves short blocks empty by chance.
    """
    span = blocks.size * BLOCKS_PER_CHUNK
    count = -(-len(power) // span)
    padded = np.pad(power, (0, count * span - len(power)), constant_values=np.nan)
    pyramid = {1: padded}
    for size in blocks.deviations:
        pyramid[size] = halved(pyramid[size // 2])
    means = pyramid[blocks.size].reshape(count, -1)
    # Pairs of blocks, which overlap, part two levels that single ones would blur.
    pairs, deviation = (means[:, 1:] + means[:, :-1]) / 2, blocks.deviation / math.sqrt(2)
    level = lowest_level(pairs, deviation)
    is_pair = np.pad(pairs < _ceiling(level, deviation, 2.8)[:, None], ((0, 0), (1, 1)))
    is_in = is_pair[:, 1:] | is_pair[:, :-1]
    is_in &= means < _ceiling(level, blocks.deviation, 3.5)[:, None]
    is_quiet = _inner_cells(is_in, blocks.size)
    for size, deviation in list(blocks.deviations.items())[::-2]:
        if size < blocks.size and deviation > (0.15 if is_coarse else 0.35):
            break
        means = pyramid[size].reshape(count, -1)
        bar = np.nan_to_num(level, nan=np.inf) * math.exp(-0.1 - 2.5 * deviation)
        rows = np.flatnonzero(np.count_nonzero(means < bar[:, None], 1) > (size < blocks.size))
        if not len(rows):
            continue
        own = lowest_level(means[rows], deviation)
        rows, own = rows[own < bar[rows]], own[own < bar[rows]]
        level[rows] = own
        is_quiet[rows] = _inner_cells(means[rows] < _ceiling(own, deviation, 3.2)[:, None], size)
    cells = np.count_nonzero(is_quiet, 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        level = padded.reshape(count, -1).sum(1, where=is_quiet) / cells
        # The fewer of a chunk's cells were chosen, the more their being low may be chance.
        error = blocks.deviation * np.sqrt(blocks.size / cells) * (1.7 - 0.7 * cells / span)
    return Levels(level, error, is_quiet.ravel()[: len(power)])


def _inner_cells(is_in: np.ndarray, size: int) -> np.ndarray:
    """The cells of these blocks, less a quarter of a block where a burst may reach into one."""
    parts = min(size, 4)
    is_inner = ~widened(~is_in.repeat(parts, 1).T).T
    return is_inner.repeat(size // parts, 1)
