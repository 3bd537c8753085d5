"""Bare samples, and SDRangel's `.sdriq`, which puts a short header before them."""

import struct
import zlib
from pathlib import Path

import numpy as np

from ...detectors.support.checks import InputError
from ..recording import Recording, Segment
from .archives import mapped
from .options import Options
from .sample_types import TYPES, is_real, known_type, likelier_type
from .views import interleaved, segment_of

_SDRIQ = struct.Struct("<IQ8xI4xI")
"""The rate, the centre frequency, the bits of a value, and the CRC of all that comes before it."""


def open_raw(file: Path, options: Options) -> Recording:
    options.allow(file, "channels")
    declared, channels = options.format or known_type(file.suffix[1:]), options.channels
    load = mapped(file)
    if declared is None or not options.trust_format:
        _check_contents(file, load(), declared)
    assert declared is not None
    dtype, size = TYPES[declared], file.stat().st_size
    length, spare = divmod(size, (1 if is_real(declared) else 2) * dtype.itemsize * channels)
    if spare:
        raise InputError(
            f"{file} has {size:,} bytes, which is not a whole number of {declared} samples on "
            f"{channels} channel(s). Check format and channels. If it was cut short, drop its last "
            f"{spare} byte(s)."
        )

    def segment(channel: int) -> Segment:
        def view() -> np.ndarray:
            samples = interleaved(load(), dtype, is_real(declared), 1)
            return samples[channel * length : (channel + 1) * length, 0]

        return segment_of(view, length, 0, channel)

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


def is_sdriq(head: bytes) -> bool:
    checked = head[: _SDRIQ.size - 4]
    return len(head) >= _SDRIQ.size and _SDRIQ.unpack_from(head)[-1] == zlib.crc32(checked)


def open_sdriq(file: Path, options: Options) -> Recording:
    options.allow(file)
    head = mapped(file)()[: _SDRIQ.size].tobytes()
    if not is_sdriq(head):
        raise InputError(
            f"The header of {file} fails its checksum. Mend it with SDRangel's rescuesdriq."
        )
    rate, frequency, bits, _ = _SDRIQ.unpack(head)
    dtype = np.dtype("<i2" if bits <= 16 else "<i4")
    # A recorder that is killed may leave part of a sample.
    length = (file.stat().st_size - _SDRIQ.size) // (2 * dtype.itemsize)
    load = mapped(file, _SDRIQ.size, length * 2 * dtype.itemsize)
    segment = Segment(lambda: load().view(dtype).reshape(-1, 2), length, 0, 0, float(frequency))
    return Recording(file, [segment], float(rate) or None)
