"""I and Q that no array can map, and that are converted a piece at a time."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from ..recording import Segment

_HILBERT_REACH = 31


class Converted:
    """Stands in for an array whose first axis is time. Only a slice of that axis is ever read."""

    def __init__(self, read: Callable[[int, int], np.ndarray], length: int) -> None:
        self.read, self.length = read, length

    @property
    def dtype(self) -> np.dtype:
        return self.read(0, 1).dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.length, *self.read(0, 1).shape[1:]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: Any) -> np.ndarray:
        if not isinstance(index, slice) or index.step is not None:
            return np.asarray(self)[index]
        start, stop, _ = index.indices(self.length)
        return self.read(start, stop) if start < stop else self.read(0, 1)[:0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


class Analytic(Converted):
    """Real samples as I, and their Hilbert transform as Q.

    Indices and the rate stay the file's, and the noise's power is exponential, as detectors expect.
    """

    def __init__(self, values: np.ndarray | Converted) -> None:
        super().__init__(self._pairs, len(values))
        self.values = values

    def _pairs(self, start: int, stop: int) -> np.ndarray:
        low, high = start - _HILBERT_REACH, stop + _HILBERT_REACH
        stored = self.values[max(low, 0) : high]
        real = np.asarray(stored, np.result_type(stored.dtype, np.float32))
        real = np.pad(real, (max(-low, 0), max(high - self.length, 0)), "reflect")
        imaginary = np.convolve(real, _hilbert_taps().astype(real.dtype), "valid")
        return np.column_stack([real[_HILBERT_REACH:-_HILBERT_REACH], imaginary])


@functools.cache
def _hilbert_taps() -> np.ndarray:
    lags = np.arange(-_HILBERT_REACH, _HILBERT_REACH + 1)
    ideal = np.divide(2 / np.pi, lags, out=np.zeros(len(lags)), where=lags % 2 == 1)
    return ideal * scipy.signal.windows.kaiser(len(lags), 6)


def segment_of(view: Callable[[], Any], length: int, *place: Any) -> Segment:
    """`view` gives pairs, or real values of shape (length,). `place` goes to `Segment`."""

    def pairs() -> Any:
        stored = view()
        return Analytic(stored) if len(stored.shape) == 1 else stored

    return Segment(pairs, length, *place)


def interleaved(data: np.ndarray, dtype: np.dtype, is_real: bool, channels: int) -> np.ndarray:
    """Bytes as an array of shape (samples, channels), with a last axis for I and Q unless real."""
    return data.view(dtype).reshape((-1, channels) if is_real else (-1, channels, 2))


def stored_type(segment: Segment) -> tuple[np.dtype, bool]:
    """The type of one stored value, and whether the samples are real."""
    view: Any = segment.view()
    return (view.values.dtype, True) if isinstance(view, Analytic) else (view.dtype, False)
