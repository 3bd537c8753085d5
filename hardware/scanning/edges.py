"""Where a burst most likely began and ended, given the alarms that came after each."""

import numpy as np

from ..noise import Noise
from ..recording import Segment

REACH = 512
"""The most samples by which an edge is put before its alarm."""
_AT_ONCE = 64


def edges(
    segment: Segment,
    noise: Noise,
    alarms: np.ndarray,
    earlier: np.ndarray,
    least_snr: float,
    rising: bool,
) -> np.ndarray:
    """The first sample of the new state, by maximum likelihood with an SNR of at least `least_snr`.

    Each is sought from its alarm back to `earlier`, the first sample that may be taken.
    """
    width, found = min(REACH, segment.length), np.empty_like(alarms)
    place = np.arange(width, dtype=np.float32)
    for first in range(0, len(alarms), _AT_ONCE):
        part = slice(first, first + _AT_ONCE)
        begin = np.maximum(alarms[part] + 1 - width, segment.first)
        samples = noise.normalised(segment.windows(begin, width))
        low, high = (
            np.maximum(x[part] - begin, 0).astype(np.float32)[:, None] for x in (earlier, alarms)
        )
        is_inside = (place >= low) & (place <= high)
        excess = (np.real(samples) ** 2 + np.imag(samples) ** 2 - 1) * is_inside
        if rising:
            total, count = excess[:, ::-1].cumsum(1)[:, ::-1], high + 1 - place
        else:
            total, count = excess.cumsum(1) - excess, place - low
        count = np.maximum(count, 1)
        snr = np.maximum(total / count, np.float32(least_snr))
        evidence = (total + count) * snr / (1 + snr) - count * np.log(1 + snr)
        found[part] = begin + np.where(is_inside, evidence, -np.inf).argmax(1)
    return found
