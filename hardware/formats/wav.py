"""WAV files as radio programs write them.

Their sizes wrap at 4 GiB, stay 0 when a recorder is killed or hold a placeholder in a stream, and
KiwiSDR's have many data chunks. Audio libraries fail on those or read a part, so the chunks are
walked here.
"""

import re
import struct
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ...detectors.support.checks import InputError
from ..recording import Recording
from .archives import mapped
from .options import Options
from .sample_types import TYPES, is_real
from .views import Converted, segment_of

SIGNATURES = (b"RIFF", b"RIFX", b"RF64", b"BW64")
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_WRAP = 2**32
_PLACEHOLDERS = (range(2**31 - 2**12, 2**31 + 1), range(_WRAP - 2**12, _WRAP))
"""The sizes that programs write when they cannot know the length."""
_CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
_LONGEST_HEADER, _LONGEST_TRAILER = 256, 2**24


class _Layout(NamedTuple):
    order: str
    headers: dict[bytes, bytes]
    """The start of each chunk other than the data."""
    spans: list[tuple[int, int]]
    """The offset and size of each data chunk."""


def open_wav(file: Path, options: Options) -> Recording:
    options.allow(file)
    with file.open("rb") as stream:
        layout = _layout(file, stream, options.trust_format)
    dtype, width, channels, rate = _sample_format(file, layout, options.format)
    frame = width * channels
    offsets, sizes = np.array(layout.spans).T
    ends, load = (sizes // frame).cumsum(), mapped(file)
    starts = ends - sizes // frame

    def read(start: int, stop: int) -> np.ndarray:
        data, parts = load(), []
        for n in range(ends.searchsorted(start, "right"), starts.searchsorted(stop)):
            first, last = max(start, starts[n]) - starts[n], min(stop, ends[n]) - starts[n]
            parts.append(data[offsets[n] + first * frame : offsets[n] + last * frame])
        stored = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if width < dtype.itemsize:
            low_byte = (1, 0) if layout.order == "<" else (0, 1)
            stored = np.pad(stored.reshape(-1, width), ((0, 0), low_byte)).ravel()
        return stored.view(dtype).reshape(-1, 2) if channels == 2 else stored.view(dtype)

    def view() -> Any:
        is_mapped = len(sizes) == 1 and width == dtype.itemsize
        return read(0, length) if is_mapped else Converted(read, length)

    length = int(ends[-1])
    return Recording(file, [segment_of(view, length, 0, 0, _frequency(layout))], rate or None)


def _layout(file: Path, stream: BinaryIO, is_trusted: bool) -> _Layout:
    head, end = stream.read(12), file.stat().st_size
    if head[8:] != b"WAVE":
        raise InputError(f"{file} is a RIFF file, but not a WAV. Give the path of a recording.")
    layout, place = _Layout(">" if head.startswith(b"RIFX") else "<", {}, []), 12

    def chunk_at(place: int) -> tuple[bytes, int]:
        stream.seek(place)
        return struct.unpack(layout.order + "4sI", stream.read(8).ljust(8, b"\0"))

    def ends_data(place: int) -> bool:
        """Whether the end of the file, another chunk or an audio editor's tag is here."""
        name, size = chunk_at(place)
        is_chunk = _CHUNK_NAME.fullmatch(name) and size <= min(end - place, _LONGEST_TRAILER)
        return place >= end or bool(is_chunk) or name.startswith((b"data", b"kiwi", b"ID3", b"TAG"))

    while place + 8 <= end:
        (name, size), place = chunk_at(place), place + 8
        if name != b"data":
            if name not in layout.headers:
                layout.headers[name] = stream.read(min(size, _LONGEST_HEADER))
        elif b"kiwi" in layout.headers or layout.spans:
            layout.spans.append((place, min(size, end - place)))
        else:
            if size == _WRAP - 1 and b"ds64" in layout.headers:
                size = struct.unpack_from("<q", layout.headers[b"ds64"], 8)[0] % 2**64
            left = end - place
            is_unknown = size >= 2**63 - 1 or any(size in each for each in _PLACEHOLDERS)
            if size > left and not (is_unknown or is_trusted):
                raise InputError(
                    f"{file} is cut short: it has {left:,} of its {size:,} bytes of samples. Copy "
                    "it again, or set trust_format to true to read what is there."
                )
            size += max(left - size, 0) // _WRAP * _WRAP
            size = size if size <= left and ends_data(place + size + size % 2) else left
            layout.spans.append((place, size))
        place += size + size % 2
    if b"fmt " not in layout.headers or not layout.spans:
        raise InputError(f"{file} has no format or no data chunk. It may be cut short.")
    return layout


def _sample_format(
    file: Path, layout: _Layout, declared: str | None
) -> tuple[np.dtype, int, int, float]:
    """The type of a value, its bytes in the file, the channels and the rate.

    The byte rate is ignored, as `airspy_rx` writes half of it.
    """
    header = layout.headers[b"fmt "]
    code, channels, rate, _, frame, bits = struct.unpack_from(layout.order + "HHIIHH", header)
    if code == _EXTENSIBLE:
        code = struct.unpack_from(layout.order + "H", header, 24)[0]
    if not (code and channels and bits):
        if declared is None:
            raise InputError(
                f"The recorder of {file} was stopped before it wrote the sample type. Set format "
                "to ci16_le (Airspy's default) or cf32_le, and set rate."
            )
        return TYPES[declared], TYPES[declared].itemsize, 1 if is_real(declared) else 2, rate
    width = max(-(-bits // 8), frame // channels)
    if width not in {_PCM: (1, 2, 3, 4), _FLOAT: (4, 8)}.get(code, ()):
        raise InputError(
            f"{file} has the WAV format {code} with {bits} bits. Save it as PCM or as floats."
        )
    if channels > 2:
        raise InputError(
            f"{file} has {channels} channels. Save I and Q as stereo, or real as mono."
        )
    kind = "f" if code == _FLOAT else "u" if width == 1 else "i"
    return (
        np.dtype(f"{layout.order}{kind}{4 if width == 3 else width}"),
        width,
        channels,
        float(rate),
    )


def _frequency(layout: _Layout) -> float | None:
    """SpectraVue's `auxi` chunk has it after two dates. Some programs put text there instead."""
    year, frequency = struct.unpack_from(
        "<H30xI", layout.headers.get(b"auxi", b"").ljust(36, b"\0")
    )
    return float(frequency) if 1970 <= year < 2200 and frequency else None
