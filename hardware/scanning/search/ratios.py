"""Power over the noise floor, in the whole band and in sub-bands, and how noise makes it vary."""

import functools
import math
from typing import NamedTuple

import numpy as np
import scipy

from .arrays import CELL, CELLS_PER_FRAME, FRAME, block_means, halved, product, spaced
from .cells import BANDS, Cells
from .floor import Floor
from .levels import lowest_level
from .likeness import whole_frames

_WIDTHS = np.repeat([1, 4, 16], [BANDS, BANDS // 2, BANDS // 8])
"""Of each sub-band, in the narrowest. The wider ones overlap by half."""
_TOO_SPARSE, _STRAYS = 100, 6
_FEWEST_FRAMES = 6
_GROUPED_FRAMES, _MOST_FRAMES = 8, 2**11


class Law(NamedTuple):
    """Of a mean of noise over its floor: a gamma law, shifted to have this skew."""

    variance: np.ndarray
    skew: np.ndarray
    """Over that of a gamma law that is not shifted."""

    def averaged(self, count: float) -> "Law":
        return Law(self.variance / count, self.skew)

    def exceeded(self, probability: float) -> np.ndarray:
        """The ratio that noise exceeds with this probability."""
        shape = 1 / (self.variance * self.skew**2)
        standard = (scipy.special.gammainccinv(shape, probability) - shape) / np.sqrt(shape)
        return 1 + standard * np.sqrt(self.variance)


class Ratios(NamedTuple):
    whole: np.ndarray
    """For each cell. It is 0 where the cell is not valid."""
    laws: list[Law]
    """For means of 1, 2, 4, ... cells. Longer means are taken to be of independent parts."""
    noise_cells: int
    bands: np.ndarray
    """For each frame and sub-band. It has no columns if too few frames are noise."""
    band_law: Law
    noise_frames: int
    independent_bands: float

    @property
    def widths(self) -> np.ndarray:
        """Each sub-band's share of the whole band."""
        return _WIDTHS[: self.bands.shape[1]] / BANDS

    def law(self, cells: int) -> Law:
        known = min(cells.bit_length(), len(self.laws)) - 1
        return self.laws[known].averaged(cells / 2**known)

    def shared_variance(self, cells: int) -> float:
        """What a noise level that flickers adds to the variance of every sub-band's mean."""
        return max(float(self.law(cells).variance) - 1 / (CELL * cells), 0)

    @property
    def samples_per_cell(self) -> float:
        """How many independent Gaussian samples a cell of noise is worth."""
        return float(1 / (self.laws[-1].variance * 2 ** (len(self.laws) - 1)))


def ratios_of(cells: Cells, floor: Floor) -> Ratios:
    whole = (cells.power.reshape(-1, CELLS_PER_FRAME) / floor.level[:, None]).ravel()
    count = int(np.count_nonzero(floor.is_quiet))
    sparseness = cells.step**2 / float(np.median(floor.level))
    if cells.toggles or not count or sparseness > _TOO_SPARSE:
        # There is no law to measure, so take that of white noise or of rare counts of one step.
        laws, frames = [Law(np.array(max(sparseness, 1) / CELL), np.array(1.0))], np.empty(0, int)
    else:
        laws, frames = _laws(whole[floor.is_quiet], floor.blocks.size), whole_frames(floor.is_quiet)
    count = count or len(whole)
    if len(frames) < _FEWEST_FRAMES:
        nothing = np.empty((len(floor.level), 0), np.float32)
        return Ratios(whole, laws, count, nothing, Law(np.empty(0), np.empty(0)), 1, 0)
    return Ratios(whole, laws, count, *_sub_bands(cells, floor, frames))


def _laws(noise: np.ndarray, block: int) -> list[Law]:
    """Measured at each length for which there are enough means. Less than white is chance."""
    laws, law, size = [], Law(np.array(2 / CELL), np.array(1.0)), 1
    while not laws or (len(noise) >= 48 and size <= block):
        centred = spaced(noise, 2**15).astype(float)
        # One stray edge of a burst would outweigh all the rest in the third moment.
        if len(centred) > 4 * _STRAYS:
            centred = np.minimum(centred, 1.5 * np.partition(centred, -_STRAYS)[-_STRAYS])
        centred -= centred.mean()
        squares, law = centred**2, law.averaged(2)
        variance = float(squares.mean())
        if variance > law.variance * (1 + 2 * math.sqrt(2 / len(centred))):
            law = law._replace(variance=np.array(variance))
        if len(centred) >= 2000 and variance > 0:
            skew = float(np.mean(squares * centred)) / (2 * variance**2)
            error = math.sqrt((6 + 60 * variance) / len(centred) / (4 * variance))
            if abs(skew - law.skew) > 2 * error:
                law = law._replace(skew=np.array(max(skew, 0.4)))
        laws.append(law)
        noise, size = halved(noise), 2 * size
    return laws


def _sub_bands(
    cells: Cells, floor: Floor, frames: np.ndarray
) -> tuple[np.ndarray, Law, int, float]:
    """Each has a floor of its own: the lowest of its levels, moving with the whole band's."""
    usual = np.median(floor.level[frames])
    # A spur or the converter's own noise does not fall with the gain.
    gain = np.maximum(floor.level, np.float32(0.6) * usual)
    frames = frames[gain[frames] == floor.level[frames]]
    whole = len(frames) // _GROUPED_FRAMES * _GROUPED_FRAMES
    if whole > _MOST_FRAMES:
        frames = spaced(
            frames[:whole].reshape(-1, _GROUPED_FRAMES), _MOST_FRAMES // _GROUPED_FRAMES
        ).ravel()
    noise = product(cells.spectra[frames] / gain[frames, None], _widening())
    # Neighbours' contrast is blind to a weak signal that comes and goes.
    one, other = spaced(noise[1:], 2**9), spaced(noise[:-1], 2**9)
    contrast = np.mean(((one - other) / np.maximum(one + other, 1e-30)) ** 2, 0, float)
    white = 1 / (_WIDTHS * FRAME / BANDS)
    variance = 2 * contrast / np.maximum(1 - contrast, 0.1)
    variance = np.where(variance > white * (1 + 3 / math.sqrt(len(one))), variance, white)

    level = noise.mean(0)
    # A stop band holds what leaks from the others, which follows no law of its own.
    least = 10 * _leakage() @ level[:BANDS] @ _widening() + 1e-6
    if len(noise) >= 8 * _GROUPED_FRAMES:
        groups = spaced(block_means(noise, _GROUPED_FRAMES), 2**9).T
        deviation = np.sqrt(variance / _GROUPED_FRAMES)
        lowest = lowest_level(groups, 1.25 * deviation)
        # What most sub-bands do together is no signal in one of them. Nor has one that stays put
        # meanwhile, as a spur's does, fallen: a lower level must show with and without the rest.
        if np.count_nonzero(is_passed := level > least) > len(level) // 2:
            common = np.median(groups[is_passed] / level[is_passed, None], 0)
            groups = groups / np.maximum(common / max(common.mean(), 1e-30), 1e-3)
            lowest = np.maximum(lowest, lowest_level(groups, 1.25 * deviation))
        level = np.where(lowest < level * (1 - np.maximum(deviation, 0.1)), lowest, level)
    # The floor may have been set above the noise's mean.
    level = level / np.clip(noise[:, :BANDS].mean(), 0.25, 1)
    weights = (_widening() / np.maximum(level, least)).astype(np.float32)
    bands = product(cells.spectra * (1 / gain)[:, None], weights)
    some = np.minimum(bands[spaced(frames, 2**8)], 5)
    some -= some.mean(0)
    some /= np.maximum(np.linalg.norm(some, axis=0), 1e-30)
    shared = np.maximum(np.square(np.square(product(some.T.copy(), some))).sum(1), 1)
    independent = float((level > least) @ (1 / shared))
    return bands, Law(variance, np.ones(len(variance))), len(frames), independent


@functools.cache
def _leakage() -> np.ndarray:
    """What the frames' sharp ends carry into each sub-band from those that are not beside it."""
    apart = np.subtract.outer(np.arange(BANDS), np.arange(BANDS)) % BANDS
    is_far = (apart > 1) & (apart < BANDS - 1)
    sines = np.where(is_far, np.sin(np.pi * apart / BANDS), np.inf)
    return 1 / (2 * FRAME * BANDS * sines**2)


@functools.cache
def _widening() -> np.ndarray:
    """The matrix that takes the narrowest sub-bands to the means over all of them."""
    firsts = np.concatenate([np.arange(0, BANDS, max(x // 2, 1)) for x in np.unique(_WIDTHS)])
    return (((np.arange(BANDS)[:, None] - firsts) % BANDS < _WIDTHS) / _WIDTHS).astype(np.float32)
