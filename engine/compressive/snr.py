"""The SNR of some samples, from the eigenvalues of their covariance."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy

from ...detectors.support import checks


class SnrEstimate(NamedTuple):
    snr_db: float
    """-inf if no eigenvalue stands out from the noise."""
    noise_power: float


def estimate_snr(samples: Any, lags: int = 32) -> SnrEstimate:
    """Split the eigenvalues into the signal's and the noise's by minimum description length.

    `samples` is one block, or one in each row. The noise must be white, and the signal must leave
    part of the band free.
    """
    blocks, lags = np.atleast_2d(samples), checks.whole_number("lags", lags, 2, 1024)
    if (
        blocks.ndim != 2
        or blocks.shape[1] < 2 * lags
        or not np.isfinite(blocks).all()
        or not blocks.any()
    ):
        raise checks.InputError(
            f"The SNR needs blocks of at least {2 * lags} finite samples, not all 0."
        )
    length = blocks.shape[1]
    correlations = [np.vdot(blocks[:, : length - lag], blocks[:, lag:]) for lag in range(lags)]
    values = scipy.linalg.eigvalsh(scipy.linalg.toeplitz(correlations) / blocks.size)
    values, kept = np.maximum(values, 1e-12 * values[-1]), np.arange(1, lags + 1)
    means = values.cumsum() / kept
    misfit = blocks.size * (kept * np.log(means) - np.log(values).cumsum())
    noise = float(means[(misfit + (lags**2 - kept**2) / 2 * math.log(blocks.size)).argmin()])
    snr = means[-1] / noise - 1
    return SnrEstimate(10 * math.log10(snr) if snr > 0 else -math.inf, noise)
