"""The power over the floor between any two cells, and what it says about a signal there."""

import functools

import numpy as np

from .arrays import CELLS_PER_FRAME, cumulative
from .hits import margin
from .ratios import Ratios

WHOLE_BAND = -1
_CLEAR_EVIDENCE = 16


class Profile:
    """Mean ratios between any two cells, in the whole band or in a sub-band."""

    def __init__(self, ratios: Ratios) -> None:
        self.ratios, self.whole = ratios, cumulative(ratios.whole)
        in_bands = 1 / (ratios.band_law.variance * CELLS_PER_FRAME)
        self.samples_per_cell = np.append(in_bands, ratios.samples_per_cell)
        self.margins = margin(np.append(ratios.widths, 1))

    @functools.cached_property
    def bands(self) -> np.ndarray:
        """Cumulative sums. NumPy's own would go down each column, at a third of this speed."""
        count, width = self.ratios.bands.shape
        sums = np.zeros((count // 32 + 1, 32, width))
        sums.reshape(-1, width)[1 : count + 1] = self.ratios.bands
        for row in range(1, 32):
            sums[:, row] += sums[:, row - 1]
        sums += cumulative(sums[:-1, -1])[:, None]
        return sums.reshape(-1, width)

    def total(self, band: np.ndarray, cell: np.ndarray) -> np.ndarray:
        if (band == WHOLE_BAND).all():
            return self.whole[cell]
        band, cell = np.broadcast_arrays(band, cell)
        total = self.whole[cell]
        is_narrow = band != WHOLE_BAND
        frame, rest = np.divmod(cell[is_narrow], CELLS_PER_FRAME)
        own, last = band[is_narrow], len(self.ratios.bands) - 1
        partial = rest * self.ratios.bands[np.minimum(frame, last), own]
        total[is_narrow] = self.bands[frame, own] * CELLS_PER_FRAME + partial
        return total

    def mean(self, band: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        return (self.total(band, stop) - self.total(band, start)) / np.maximum(stop - start, 1)

    def best_band(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """The whole band resolves time best, so a sub-band must be far better to be chosen."""
        band = np.full(len(start), WHOLE_BAND)
        level = self.mean(band, start, stop)
        weak = np.flatnonzero((level < 2.5) & (stop - start >= 2 * CELLS_PER_FRAME))
        if len(weak) and self.ratios.bands.shape[1]:
            every = np.arange(self.ratios.bands.shape[1])
            own = self.mean(every, start[weak, None], stop[weak, None])
            evidence = self.samples_per_cell[:-1] * _divergence(own)
            is_better = evidence.max(1) > 1.5 * self.samples_per_cell[-1] * _divergence(level[weak])
            band[weak[is_better]] = evidence.argmax(1)[is_better]
        return band

    def is_busy(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """Whether each span holds a signal in both of its halves, away from its neighbours."""
        inset = np.minimum((stop - start + 3) // 4, CELLS_PER_FRAME)
        start, stop = start + inset, np.maximum(stop - inset, start + inset)
        band, middle = self.best_band(start, stop), (start + stop) // 2
        level = np.minimum(self.mean(band, start, middle), self.mean(band, middle, stop))
        evidence = self.samples_per_cell[band] * (stop - start) * _divergence(level)
        return (evidence > _CLEAR_EVIDENCE) & (level > 1 + self.margins[band])


def _divergence(level: np.ndarray) -> np.ndarray:
    """The mean evidence that a sample of noise gives against a signal that raises it to `level`."""
    level = np.maximum(level, 1)
    return np.log(level) + 1 / level - 1


def log_likelihood_ratio(total: np.ndarray, count: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The log-likelihood ratio for a signal, of `count` samples whose ratios sum to `total`."""
    return total * (1 - 1 / level) - count * np.log(level)
