"""Recordings in files that state their own type and shape: `.npy`, WAV and `.mat`."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ...detectors.support.checks import InputError
from ..recording import Recording, Segment

MOST_CHANNELS = 16
"""More rows than this are repeated captures. With this few columns, each is a stream."""
_MOST_ROWS = 100_000
_FEWEST_SAMPLES = 16

Load = Callable[[], np.ndarray]


def opened(
    open_container: Callable[[Path, str | None], Recording], file: Path, variable: str | None
) -> Recording:
    """Each library reports a damaged file by an exception of its own."""
    try:
        return open_container(file, variable)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"Cannot read {file}: {error}. It may be cut short, or hold something other than one "
            "array of numbers. Save the samples again."
        ) from error


def open_npy(file: Path, _: str | None) -> Recording:
    return _of_array(file, lambda: np.load(file, mmap_mode="r", allow_pickle=False))


def open_wav(file: Path, _: str | None) -> Recording:
    from scipy.io import wavfile

    def read(mmap: bool) -> tuple[int, np.ndarray]:
        with warnings.catch_warnings():
            # SDR programs add chunks of their own, which is harmless. A missing end is not.
            warnings.simplefilter("ignore", wavfile.WavFileWarning)
            warnings.filterwarnings("error", "Reached EOF", wavfile.WavFileWarning)
            return wavfile.read(file, mmap)

    try:
        (rate, samples), load = read(True), lambda: read(True)[1]
    except ValueError:
        # 24-bit samples cannot be mapped.
        (rate, samples), load = read(False), lambda: samples
    if samples.ndim != 2 or samples.shape[1] != 2:
        raise InputError(f"{file} is not stereo. An I/Q WAV has I on the left and Q on the right.")
    return Recording(file, [Segment(load, len(samples))], float(rate))


def open_mat(file: Path, variable: str | None) -> Recording:
    from scipy import io

    if io.matlab.matfile_version(file)[0] > 1:
        raise InputError(f"{file} is in MATLAB's -v7.3 format. Save it with -v7, or as raw I/Q.")
    shapes = {name: shape for name, shape, kind in io.whosmat(file) if kind != "char"}
    long = [name for name, shape in shapes.items() if np.prod(shape) >= _FEWEST_SAMPLES]
    if variable not in shapes and (variable is not None or len(long) != 1):
        raise InputError(
            f"Set variable to the array of samples in {file}: one of {', '.join(shapes)}."
        )
    name = variable or long[0]
    samples = io.loadmat(file, variable_names=[name])[name]
    return _of_array(file, lambda: samples)


def _of_array(file: Path, load: Load) -> Recording:
    rows, length, _ = _as_rows(file, load()).shape
    if rows > _MOST_ROWS:
        raise InputError(f"{file} has {rows:,} rows, and the limit is {_MOST_ROWS:,}. Split it.")

    def segment(row: int) -> Segment:
        return Segment(lambda: _as_rows(file, load())[row], length, channel=row)

    return Recording(file, [segment(row) for row in range(rows)], has_rows=True)


def _as_rows(file: Path, array: np.ndarray) -> np.ndarray:
    """A view of shape (rows, samples, 2)."""
    if array.dtype.kind == "c" and array.ndim in (1, 2) and array.itemsize <= 16:
        if array.ndim == 2 and array.shape[1] <= MOST_CHANNELS < array.shape[0]:
            array = array.T
        return np.atleast_2d(array)[..., None].view(np.real(array).dtype)
    if array.dtype.kind in "iuf" and array.ndim in (2, 3):
        if array.shape[-1] == 2:
            return array if array.ndim == 3 else array[None]
        if array.ndim == 2 and len(array) == 2:
            return array.T[None]
    raise InputError(
        f"{file} holds {array.dtype} of shape {array.shape}, which is not I/Q. Save complex "
        "samples of shape (N,) or (rows, N), or real ones of shape (N, 2)."
    )
