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
        squares = np.square(noise.normalised_pairs(segment.windows(begin, width)).view(np.float32))
        low, high = (
            np.maximum(x[part] - begin, 0).astype(np.float32)[:, None] for x in (earlier, alarms)
        )
        is_inside = (place >= low) & (place <= high)
        energy = (squares[:, ::2] + squares[:, 1::2]) * is_inside
        if rising:
            total, count = energy[:, ::-1].cumsum(1)[:, ::-1], high + 1 - place
        else:
            total, count = energy.cumsum(1) - energy, place - low
        level = np.maximum(total / np.maximum(count, 1), np.float32(1 + least_snr))
        evidence = total - total / level - count * np.log(level)
        evidence[~is_inside] = -np.inf
        found[part] = begin + evidence.argmax(1)
    return found
