"""The SNR of some samples, from their spectrum or from the eigenvalues of their covariance."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy

from ...detectors.support import checks
from .floor import SHAPES, floor_under_signals
from .spectra import periodograms

_BINS_PER_LAG = 8


class SnrEstimate(NamedTuple):
    snr_db: float
    """-inf if nothing stands out from the noise."""
    noise_power: float


def estimate_snr(samples: Any, lags: int = 32, floor: str = "auto") -> SnrEstimate:
    """`samples` is one block, or one in each row. The signal must leave part of the band free.

    By default the noise is the floor under the mean spectrum, so it may be filtered or coloured.
    With `floor="white"`, the eigenvalues of the covariance over `lags` samples are split into the
    signal's and the noise's by minimum description length, which also finds weaker signals.
    """
    blocks, lags = np.atleast_2d(samples), checks.whole_number("lags", lags, 2, 1024)
    fewest = max(2 * lags, 16)
    if (
        blocks.ndim != 2
        or blocks.shape[1] < fewest
        or not np.isfinite(blocks).all()
        or not blocks.any()
    ):
        raise checks.InputError(
            f"The SNR needs blocks of at least {fewest} finite samples, not all 0."
        )
    if checks.choice("floor", floor, SHAPES) == "white":
        return _by_eigenvalues(blocks, lags)
    bins = min(_BINS_PER_LAG * lags, blocks.shape[1])
    frames = periodograms(blocks.astype(complex), bins).reshape(-1, bins)
    mean = frames.mean(0)
    found = floor_under_signals(mean[None], len(frames))
    return SnrEstimate(found.snr_db(mean, len(frames)), float(found.power.mean()))


def _by_eigenvalues(blocks: np.ndarray, lags: int) -> SnrEstimate:
    length = blocks.shape[1]
    correlations = [np.vdot(blocks[:, : length - lag], blocks[:, lag:]) for lag in range(lags)]
    values = scipy.linalg.eigvalsh(scipy.linalg.toeplitz(correlations) / blocks.size)
    values, kept = np.maximum(values, 1e-12 * values[-1]), np.arange(1, lags + 1)
    means = values.cumsum() / kept
    misfit = blocks.size * (kept * np.log(means) - np.log(values).cumsum())
    noise = float(means[(misfit + (lags**2 - kept**2) / 2 * math.log(blocks.size)).argmin()])
    snr = means[-1] / noise - 1
    return SnrEstimate(10 * math.log10(snr) if snr > 0 else -math.inf, noise)
