"""Small array operations that the search's steps share."""

import numpy as np

CELL = 8
"""The samples whose mean power is the search's unit of time."""
FRAME = 256
"""The samples of one spectrum, and of one estimate of the DC offset."""
CELLS_PER_FRAME = FRAME // CELL


def runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and the stop of each run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def spans(starts: np.ndarray, stops: np.ndarray, length: int) -> np.ndarray:
    """The mask that is True from each start up to its stop. They are in order, and apart."""
    edges = np.clip(np.column_stack([starts, stops]).ravel(), 0, length)
    return np.repeat(np.arange(len(edges) + 1) % 2 > 0, np.diff(edges, prepend=0, append=length))


def widened(mask: np.ndarray) -> np.ndarray:
    """True also beside each True, along the first axis."""
    wider = mask.copy()
    wider[1:] |= mask[:-1]
    wider[:-1] |= mask[1:]
    return wider


def halved(values: np.ndarray) -> np.ndarray:
    """The mean of each pair along the first axis. An odd one at the end is dropped."""
    return (values[:-1:2] + values[1::2]) * values.dtype.type(0.5)


def block_means(values: np.ndarray, size: int) -> np.ndarray:
    """The mean of each `size` values, a power of two, along the first axis."""
    for _ in range(size.bit_length() - 1):
        values = halved(values)
    return values


def cumulative(values: np.ndarray) -> np.ndarray:
    """Sums along the first axis, from an empty one on, so that a difference is a span's sum."""
    sums = np.zeros((len(values) + 1, *values.shape[1:]), np.result_type(values, np.float64))
    np.cumsum(values, 0, sums.dtype, sums[1:])
    return sums


def spaced(values: np.ndarray, most: int) -> np.ndarray:
    """About `most` of the values or fewer, at an odd stride that no power of two resonates with."""
    return values[:: len(values) // most | 1]


def power_of(samples: np.ndarray) -> np.ndarray:
    return samples.real**2 + samples.imag**2


def mean_power(samples: np.ndarray, size: int) -> np.ndarray:
    """Of each `size` complex64 samples."""
    parts = samples.view(np.float32).reshape(-1, 2 * size)
    return np.einsum("ij,ij->i", parts, parts) / np.float32(size)
