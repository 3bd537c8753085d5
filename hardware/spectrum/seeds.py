"""Tiles of a spectrogram, in many shapes, that hold more power than noise would."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from ...engine.compressive.spectra import noise_level

_SIDES = (64, 16, 4, 1)
_LARGEST_AREA = 1024
_NOISE_UNCERTAINTY = 1.05
"""No receiver's noise is steadier than this, however long it is measured."""


class Shape(NamedTuple):
    frames: int
    bins: int
    level: float
    """The mean power, over the floor, above which a tile holds a signal."""


def shapes(length: int, mtfa: float, floor_error: float) -> list[Shape]:
    """From the largest down. Together they give one false alarm in `mtfa` samples at most."""
    sides = [
        (frames, bins)
        for frames in _SIDES
        for bins in _SIDES
        if frames * bins <= _LARGEST_AREA and bins <= length // 4
    ]
    found = []
    for frames, bins in sorted(sides, key=math.prod, reverse=True):
        tiles_per_sample = (length / bins) / (frames * length / 2)
        pfa = min(1 / (mtfa * len(sides) * tiles_per_sample), 0.01)
        level = noise_level(length, bins, pfa, frames)
        # The floor's error and the noise's own spread add as variances do, on a log scale.
        margin = math.hypot(math.log(level), scipy.special.ndtri(pfa) * floor_error)
        found.append(Shape(frames, bins, math.exp(margin) * _NOISE_UNCERTAINTY))
    return found


class Tiles:
    """The sums over a spectrogram's tiles. Each shape is summed from a smaller one."""

    def __init__(self, power: np.ndarray) -> None:
        self.sums = {(1, 1): power}

    def of(self, frames: int, bins: int) -> np.ndarray:
        if (frames, bins) not in self.sums:
            smaller = self.of(frames, bins // 4).T if bins > 1 else self.of(frames // 4, 1)
            end = len(smaller) // 4 * 4
            total = smaller[0:end:4] + smaller[1:end:4]
            total += smaller[2:end:4]
            total += smaller[3:end:4]
            self.sums[frames, bins] = total.T if bins > 1 else total
        return self.sums[frames, bins]

    def over_level(self, shape: Shape) -> np.ndarray:
        """The first frame and bin of each tile that is, from the strongest down."""
        sums = self.of(shape.frames, shape.bins)
        places = np.flatnonzero(sums > shape.level * shape.frames * shape.bins)
        rows, columns = np.divmod(places, max(sums.shape[1], 1))
        order = np.argsort(-sums[rows, columns], kind="stable")
        return np.column_stack([rows * shape.frames, columns * shape.bins])[order]
