"""Opening the files that radios and their tools write."""

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ...detectors.support import checks
from ...detectors.support.checks import InputError
from ..recording import Recording
from . import array_files, raw, sigmf_files, wav
from .arrays import STREAMS
from .options import Options
from .sample_types import check_type, type_name
from .views import stored_type

Reader = Callable[[Path, Options], Recording]

_BY_SIGNATURE: dict[bytes, Reader] = {
    b"\x93NUMPY": array_files.open_npy,
    b"PK\3\4": array_files.open_npz,
    b"MATLAB ": array_files.open_mat,
    b"\x89HDF\r\n": array_files.open_hdf5,
    **dict.fromkeys(wav.SIGNATURES, wav.open_wav),
}
_NEVER_RAW = (".npy", ".npz", ".wav", ".mat", ".h5", ".hdf5", ".pkl", ".gz", ".zip", ".csv")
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
    streams: str | None = None,
    trust_format: bool = False,
) -> Recording:
    """Open SigMF, NumPy, MATLAB, HDF5, WAV, `.sdriq` or raw samples. The file is never changed.

    Args:
        format: The sample type of a raw file, such as "ci16_le", "cf32_le", "cu8" or, for real
            samples, "ri16_le", if its suffix does not give it. Other files state their own.
        channels: How many channels a raw file holds, one after the other.
        channel: The one channel or row to keep. By default all are kept.
        rate: Samples per second, for a file that does not say.
        variable: The array to read from a file that has several, such as "x" or "capture.iq", or
            the recording to read from such a SigMF archive.
        streams: Whether the "rows" or the "columns" of a matrix are streams of samples.
        trust_format: Read the bytes as their type even if they look like another, and a WAV even
            if it is cut short.
    """
    file = Path(str(path)).expanduser()
    options = Options(
        None if format is None else check_type(format),
        checks.whole_number("channels", channels, 1, _MOST_CHANNELS),
        None if variable is None else str(variable),
        None if streams is None else checks.choice("streams", streams, STREAMS),
        trust_format,
    )
    recording = _opened(file, options)
    if options.format not in (None, stored := type_name(*stored_type(recording.segments[0]))):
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
    """The samples of a short recording, such as a pilot. Real ones stay as they are."""
    recording = open_recording(path, format, trust_format=True)
    checks.whole_number(f"The length of {path}", recording.samples, 1, _LONGEST_WAVEFORM)
    samples = recording.read()
    return np.real(samples) + 0j if stored_type(recording.segments[0])[1] else samples


def takes_trust(file: Path) -> bool:
    """Whether files of this kind have a check that `trust_format` overrules."""
    return _reader(file) in (raw.open_raw, wav.open_wav, sigmf_files.open_sigmf)


def _opened(file: Path, options: Options) -> Recording:
    """Each library reports a damaged file by an exception of its own."""
    try:
        recording = _reader(file)(file, options)
        if not recording.samples:
            raise InputError(f"{file} holds no samples. Check that the recording ran.")
        recording.segments[-1].view()
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"Cannot read {file}: {error}. It may be cut short, or hold something other than "
            "samples. Copy or save it again."
        ) from error
    return recording


def _reader(file: Path) -> Reader:
    if sigmf_files.description_of(file) is not None:
        return sigmf_files.open_sigmf
    if not file.is_file():
        raise InputError(f"There is no file {file}. Give the path of a recording.")
    with file.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    if not head:
        raise InputError(f"{file} is empty. Check that the recording ran.")
    for signature, reader in _BY_SIGNATURE.items():
        if head.startswith(signature):
            return reader
    if raw.is_sdriq(head) or file.suffix.lower() == ".sdriq":
        return raw.open_sdriq
    if b"rx_rate" in head:
        raise InputError(
            f"{file} is from GNU Radio's File Meta Sink, whose headers lie among the samples. "
            "Record with its Detached option on, or with the plain File Sink."
        )
    if file.suffix.lower() in _NEVER_RAW:
        raise InputError(
            f"{file} is not a recording that can be read: its first bytes are {head[:8]!r}. Save "
            "the samples with numpy.save, or as SigMF, WAV, MATLAB -v7 or raw I/Q."
        )
    return raw.open_raw
