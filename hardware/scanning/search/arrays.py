"""Small array operations that the search's steps share."""

import numpy as np

CELL = 8
"""The samples whose mean power is the search's unit of time."""
FRAME = 256
"""The samples of one spectrum, and of one estimate of the DC offset."""
CELLS_PER_FRAME = FRAME // CELL
_UNTHREADED = 2**18
"""A product of up to this many terms stays in the cache, and BLAS keeps it on one thread."""


def runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and the stop of each run of True."""
    padded = np.concatenate([[False], mask, [False]])
    edges = np.flatnonzero(padded[1:] != padded[:-1])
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
    sums = values[:-1:2] + values[1::2]
    sums *= 0.5
    return sums


def block_means(values: np.ndarray, size: int) -> np.ndarray:
    """The mean of each `size` values, a power of two, along the first axis."""
    for _ in range(size.bit_length() - 1):
        values = halved(values)
    return values


def cumulative(values: np.ndarray) -> np.ndarray:
    """Sums along the first axis, from an empty one on, so that a difference is a span's sum."""
    sums = np.zeros((len(values) + 1, *values.shape[1:]), np.result_type(values, np.float64))
    sums[1:] = values
    return np.cumsum(sums, 0, out=sums)


def spaced(values: np.ndarray, most: int) -> np.ndarray:
    """About `most` of the values or fewer, at an odd stride that no power of two resonates with."""
    return values[:: len(values) // most | 1]


def power_of(samples: np.ndarray) -> np.ndarray:
    return np.real(samples) ** 2 + np.imag(samples) ** 2


def mean_power(samples: np.ndarray, size: int) -> np.ndarray:
    """Of each `size` complex64 samples."""
    parts, weights = (
        samples.view(np.float32).reshape(-1, 2 * size),
        np.full(2 * size, 1 / size, np.float32),
    )
    power, rows = np.empty(len(parts), np.float32), max(_UNTHREADED // (2 * size), 1)
    for first in range(0, len(parts), rows):
        np.matmul(np.square(parts[first : first + rows]), weights, power[first : first + rows])
    return power


def product(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`rows @ matrix`, as a stack of products too small for BLAS to start threads of its own."""
    count = _UNTHREADED // matrix.size
    whole = len(rows) // count * count
    result = np.empty((len(rows), matrix.shape[1]), np.float32)
    np.matmul(
        rows[:whole].reshape(-1, count, len(matrix)),
        matrix,
        result[:whole].reshape(-1, count, matrix.shape[1]),
    )
    result[whole:] = rows[whole:] @ matrix
    return result
