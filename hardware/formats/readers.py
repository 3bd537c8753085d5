"""Opening the files that radios and their tools write."""

import dataclasses
import os
from pathlib import Path

import numpy as np

from ...detectors.support import checks
from ...detectors.support.checks import InputError
from ..recording import Recording, Segment
from . import arrays, sigmf_files
from .sample_types import TYPES, check_type, known_type, likelier_type

_MATLAB = b"MATLAB "
_CONTAINERS = {
    b"\x93NUMPY": arrays.open_npy,
    b"RIFF": arrays.open_wav,
    b"RIFX": arrays.open_wav,
    b"RF64": arrays.open_wav,
    _MATLAB: arrays.open_mat,
}
_LONGEST_WAVEFORM = 2**22
_HEAD_BYTES = 256
_MOST_CHANNELS = 1024


def open_recording(
    path: str | os.PathLike[str],
    format: str | None = None,
    *,
    channels: int = 1,
    channel: int | None = None,
    rate: float | None = None,
    variable: str | None = None,
    trust_format: bool = False,
) -> Recording:
    """Open SigMF, `.npy`, `.mat`, I/Q WAV or raw samples. The file is never changed.

    Args:
        format: The sample type of a raw file, such as "ci16_le", "cf32_le", "cu8" or "ci8", if its
            suffix does not give it. Other files state their own.
        channels: How many channels a raw file holds, one after the other.
        channel: The one channel or row to keep. By default all are kept.
        rate: Samples per second, for a file that does not say.
        variable: The array to read from a `.mat` file that has several.
        trust_format: Read raw bytes as `format` even if they look like another type.
    """
    file = Path(str(path)).expanduser()
    _refuse_unused(file, channels, variable)
    declared = None if format is None else check_type(format)
    channels = checks.whole_number("channels", channels, 1, _MOST_CHANNELS)
    if (description := sigmf_files.description_of(file)) is not None:
        recording = sigmf_files.open_sigmf(description)
    else:
        recording = _open_file(file, declared, channels, variable, trust_format)
    if not recording.samples:
        raise InputError(f"{file} holds no samples. Check that the recording ran.")
    stored = recording.segments[0].view().dtype
    if declared is not None and TYPES[declared] != stored:
        raise InputError(
            f"format is {format}, but {file} says that it holds {stored}. Drop format."
        )
    if channel is not None:
        last = max(segment.channel for segment in recording.segments)
        channel = checks.whole_number("channel", channel, 0, last)
        kept = [segment for segment in recording.segments if segment.channel == channel]
        recording = dataclasses.replace(recording, segments=kept)
    if rate is not None:
        recording = dataclasses.replace(recording, rate=checks.number("rate", rate, 1e-6, 1e15))
    return recording


def read_waveform(path: str | os.PathLike[str], format: str | None = None) -> np.ndarray:
    """The samples of a short recording, such as a pilot."""
    recording = open_recording(path, format, trust_format=True)
    checks.whole_number(f"The length of {path}", recording.samples, 1, _LONGEST_WAVEFORM)
    return recording.read()


def is_raw(file: Path) -> bool:
    """Whether the file holds bare samples, and so states neither their type nor their shape."""
    return sigmf_files.description_of(file) is None and not _head(file).startswith(
        tuple(_CONTAINERS)
    )


def _refuse_unused(file: Path, channels: int, variable: str | None) -> None:
    if channels != 1 and not is_raw(file):
        raise InputError(f"channels is {channels}, but {file} states its own. Drop channels.")
    if variable is not None and (
        sigmf_files.description_of(file) or not _head(file).startswith(_MATLAB)
    ):
        raise InputError(f"variable is {variable}, but {file} is not a .mat file. Drop variable.")


def _head(file: Path) -> bytes:
    if not file.is_file():
        raise InputError(f"There is no file {file}. Give the path of a recording.")
    with file.open("rb") as stream:
        return stream.read(_HEAD_BYTES)


def _open_file(
    file: Path, declared: str | None, channels: int, variable: str | None, trust_format: bool
) -> Recording:
    if not (head := _head(file)):
        raise InputError(f"{file} is empty. Check that the recording ran.")
    for signature, open_container in _CONTAINERS.items():
        if head.startswith(signature):
            return arrays.opened(open_container, file, variable)
    if b"rx_rate" in head:
        raise InputError(
            f"{file} is from GNU Radio's File Meta Sink, whose headers lie among the samples. "
            "Record with its Detached option on, or with the plain File Sink."
        )
    if file.suffix.lower() in (".npy", ".npz", ".wav", ".mat", ".pkl", ".gz", ".zip", ".csv"):
        raise InputError(
            f"{file} is not a recording that can be read: its first bytes are {head[:8]!r}. Save "
            "the samples with numpy.save, or as SigMF, I/Q WAV, MATLAB -v7 or raw I/Q."
        )
    declared = declared or known_type(file.suffix[1:])
    if declared is None or not trust_format:
        _check_contents(file, np.memmap(file, np.uint8, "r"), declared)
    assert declared is not None
    dtype, size = TYPES[declared], file.stat().st_size
    length, spare = divmod(size, 2 * dtype.itemsize * channels)
    if spare:
        raise InputError(
            f"{file} has {size:,} bytes, which is not a whole number of {declared} samples on "
            f"{channels} channel(s). Check format and channels. If it was cut short, drop its last "
            f"{spare} byte(s)."
        )

    def segment(channel: int) -> Segment:
        shape = channels, length, 2
        return Segment(lambda: np.memmap(file, dtype, "r", 0, shape)[channel], length, 0, channel)

    return Recording(file, [segment(channel) for channel in range(channels)])


def _check_contents(file: Path, data: np.ndarray, declared: str | None) -> None:
    likelier = likelier_type(data, declared)
    if declared is None:
        hint = f" Its bytes look most like {likelier}." if likelier else ""
        raise InputError(
            f"The name of {file} does not tell its sample type.{hint} Set format to ci16_le (UHD's "
            "default), cf32_le (GNU Radio's), cf64_le, cu8 (RTL-SDR) or ci8 (HackRF)."
        )
    if likelier is not None:
        raise InputError(
            f"The bytes of {file} do not look like {declared} samples, but like {likelier}. Set "
            f"format to {likelier}, or trust_format to true if {declared} is right."
        )
