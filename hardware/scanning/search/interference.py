"""Noise whose level comes and goes by a few dB, as that of a dimmer, a motor or mains hum does."""

import numpy as np

from .arrays import CELLS_PER_FRAME, block_means, power_of, runs, spaced, widened
from .cells import Cells
from .levels import Blocks
from .likeness import is_like_noise

_IMPULSIVE_RATE, _STRONGEST_SPIKY, _SPIKY = 1e-4, 4, 1.15
_STRONGEST_FLICKER, _FEWEST_FLICKERS = 1.4, 8


def restless_noise(
    cells: Cells, floor: np.ndarray, is_quiet: np.ndarray, blocks: Blocks
) -> tuple[float, np.ndarray] | None:
    """How far it rises over the floor, and the cells that hold nothing else."""
    ratio = block_means(cells.power, CELLS_PER_FRAME) / floor
    ratio[~cells.is_valid[::CELLS_PER_FRAME]] = np.nan
    found = _spiky(cells, ratio, blocks) or _flickering(cells, ratio, is_quiet, blocks)
    return found and (found[0], found[1].repeat(CELLS_PER_FRAME) & cells.is_valid)


def _spiky(cells: Cells, ratio: np.ndarray, blocks: Blocks) -> tuple[float, np.ndarray] | None:
    """It is spikier than Gaussian noise even once the clear impulses are gone.

    A signal on top of such noise would make it less spiky.
    """
    if cells.impulses < _IMPULSIVE_RATE * len(cells.samples):
        return None
    is_near = ~widened(ratio > _STRONGEST_SPIKY)
    is_raised = is_near & (ratio > 1 + 4 * blocks.deviations.get(CELLS_PER_FRAME, 1))
    if is_raised.mean() < 0.05:
        return None
    power = power_of(
        cells.samples.reshape(len(ratio), -1)[spaced(np.flatnonzero(is_raised), 2**10)]
    )
    if np.median(power.var(1) / power.mean(1) ** 2) < _SPIKY:
        return None
    return float(np.quantile(ratio[is_raised], 0.75)), is_near


def _flickering(
    cells: Cells, ratio: np.ndarray, is_quiet: np.ndarray, blocks: Blocks
) -> tuple[float, np.ndarray] | None:
    """It rises again and again, by under 1.5 dB, and keeps its spectrum."""
    size = max(4 * blocks.size // CELLS_PER_FRAME, 1)
    means = block_means(ratio, size)
    is_near = ~widened(means > _STRONGEST_FLICKER)
    is_raised = is_near & (means > 1 + 1.5 * blocks.deviation)
    if (
        np.count_nonzero(is_raised) < 0.1 * len(means)
        or len(runs(widened(is_raised))[0]) < _FEWEST_FLICKERS
    ):
        return None
    near, raised = (np.pad(x.repeat(size), (0, len(ratio) % size)) for x in (is_near, is_raised))
    if not is_like_noise(cells, raised.repeat(CELLS_PER_FRAME), is_quiet, 0.04):
        return None
    return float(np.quantile(means[is_raised], 0.75)), near
