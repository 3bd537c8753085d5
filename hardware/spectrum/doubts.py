"""Notes on the rows that could as well be read another way."""

import numpy as np

from ..recording import Recording

_WHOLE_BAND, _LASTING, _ALWAYS = 0.9, 0.5, 0.95
_CROWDED, _RAISED_FLOOR = 0.5, 4
_END = 0.01
"""The share of a segment within which a row reaches its end."""


def doubts(
    recording: Recording, rows: np.ndarray, frequencies: np.ndarray, noise_power: np.ndarray
) -> list[str]:
    """For one tuning whose noise was not given. A row begins segment, start, stop, low, high."""
    segment, start, stop, low, high = rows.T[:5]
    first, length = np.array([(x.first, x.length) for x in recording.segments])[
        segment.astype(int)
    ].T
    share = (stop - start) / length
    reaches_end = np.minimum(start - first, first + length - stop) <= _END * length
    low, high = frequencies.searchsorted(low), frequencies.searchsorted(high)
    # Behind a filter, the whole band is the part that holds the noise.
    below = np.append(0, noise_power.cumsum()) / noise_power.sum()
    is_whole = below[high] - below[low] >= _WHOLE_BAND
    is_step = is_whole & ((reaches_end & (share > _END)) | (share >= _LASTING))
    notes = []
    if is_step.any():
        notes.append(
            "A lasting rise of the whole band was read as a user, over the noise of the quieter "
            "part. If it is a change of gain, set noise to a stretch of the louder part."
        )
    is_steady, is_hidden = (share >= _ALWAYS) & ~is_step, np.zeros(len(frequencies), bool)
    for band in zip(low[is_steady], high[is_steady], strict=True):
        is_hidden[slice(*band)] = True
    if is_hidden.any() and (
        is_hidden.mean() >= _CROWDED
        or np.median(noise_power[is_hidden]) > _RAISED_FLOOR * np.median(noise_power)
    ):
        notes.append(
            f"{is_hidden.mean():.0%} of the band is never free, so its noise was read from the "
            "level beside it. If that level is the signal's own skirt, the SNR is too low: set "
            "noise to a stretch in which the signal is off."
        )
    return notes
