"""Recordings that are arrays: which one holds the samples, and which of its axes is time."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ...detectors.support.checks import InputError
from ..recording import Recording, Segment
from .options import Options
from .views import Converted, segment_of

MOST_CHANNELS = 16
"""More rows than this are repeated captures. With this few columns, each is a stream."""
STREAMS = ("rows", "columns")
_MOST_ROWS = 100_000
_FEWEST_SAMPLES = 16
_SHORTEST_ROW = 64


class Array(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype
    at: Callable[[tuple[Any, ...]], np.ndarray]
    """Index it."""
    is_mapped: bool = True
    """Whether indexing it reads nothing."""

    @classmethod
    def of(cls, load: Callable[[], np.ndarray]) -> "Array":
        return cls(load().shape, load().dtype, lambda index: load()[index])

    @property
    def is_complex(self) -> bool:
        """MATLAB's HDF5 and some NumPy users keep I and Q in two fields."""
        if (fields := self.dtype.fields) is None:
            return self.dtype.kind == "c" and self.dtype.itemsize <= 16
        types = [field[0] for field in fields.values()]
        return len(types) == 2 and types[0] == types[1] and types[0].kind in "iuf"

    @property
    def is_numeric(self) -> bool:
        return self.is_complex or self.dtype.kind in "iuf"


def chosen(file: Path, arrays: Mapping[str, Array], variable: str | None) -> Array:
    """The array that `variable` names, or else the only one that is long enough to be samples."""
    numeric = {name: array for name, array in arrays.items() if array.is_numeric}
    long = [name for name, array in numeric.items() if math.prod(array.shape) >= _FEWEST_SAMPLES]
    if variable in numeric:
        return numeric[variable]
    if not long:
        raise InputError(
            f"{file} has no array of {_FEWEST_SAMPLES} or more numbers. Save it again."
        )
    if variable is not None or len(long) > 1:
        given = "" if variable is None else f"There is no array {variable}. "
        raise InputError(
            f"{given}Set variable to the array of samples in {file}: one of {', '.join(long)}."
        )
    return numeric[long[0]]


def recording_of(file: Path, array: Array, options: Options, is_matlab: bool = False) -> Recording:
    """A segment for each stream of the array."""
    shape, axes = array.shape, [axis for axis, size in enumerate(array.shape) if size != 1]
    twos = [axis for axis in axes if shape[axis] == 2]
    pair_axis = None
    # Two real streams are I and Q, unless the user says that they are streams.
    if twos and len(axes) > (2 if options.streams else 1) and not array.is_complex:
        axes.remove(pair_axis := twos[-1])
    if not array.is_numeric or len(axes) not in (1, 2):
        raise InputError(
            f"{file} holds {array.dtype} of shape {shape}, which is not samples. Save complex or "
            "real ones of shape (N,) or (rows, N), or I and Q of shape (N, 2)."
        )
    time_axis, stream_axis = axes[0], None
    if len(axes) == 1:
        options.allow(file, "variable")
    else:
        streams = options.streams or _streams(file, shape[axes[0]], shape[axes[1]], is_matlab)
        stream_axis, time_axis = axes if streams == "rows" else axes[::-1]
    count, length = 1 if stream_axis is None else shape[stream_axis], shape[time_axis]
    if count > _MOST_ROWS:
        raise InputError(
            f"{file} has {count:,} streams, and the limit is {_MOST_ROWS:,}. Split it."
        )

    def segment(stream: int) -> Segment:
        def read(start: int, stop: int) -> np.ndarray:
            places = {pair_axis: slice(None), stream_axis: stream, time_axis: slice(start, stop)}
            values = array.at(tuple(places.get(axis, 0) for axis in range(len(shape))))
            if pair_axis is not None:
                return values.T if pair_axis < time_axis else values
            return _pairs(values) if array.is_complex else values

        def view() -> Any:
            return read(0, length) if array.is_mapped else Converted(read, length)

        return segment_of(view, length, 0, stream)

    return Recording(file, [segment(stream) for stream in range(count)], has_rows=True)


def _streams(file: Path, rows: int, columns: int, is_matlab: bool) -> str:
    """NumPy's users keep a stream in each row and MATLAB's in each column, but not all do."""
    if rows <= MOST_CHANNELS and rows <= columns:
        return "rows"
    if not is_matlab:
        return "columns" if columns < min(rows, _SHORTEST_ROW) else "rows"
    if columns > rows:
        raise InputError(
            f"The matrix in {file} has {rows:,} rows and {columns:,} columns, and time could run "
            "along either. Set streams to columns if each column is a signal, or else to rows."
        )
    return "columns"


def _pairs(values: np.ndarray) -> np.ndarray:
    if values.dtype.fields is not None:
        return structured_to_unstructured(values)
    return values[:, None].view(np.real(values).dtype)
