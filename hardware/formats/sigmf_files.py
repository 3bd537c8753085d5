"""Reading SigMF recordings, and describing any recording in SigMF.

The sigmf library parses, validates and finds the data. Samples are mapped here, because its own
reading ignores `core:offset` and misplaces them after `core:header_bytes`.
"""

import copy
import json
import tarfile
import warnings
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ...detectors.support.checks import InputError
from ..recording import Recording, Segment, Stretch
from .sample_types import TYPES, known_type

META, DATA = ".sigmf-meta", ".sigmf-data"
_ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")
_LARGEST_UNPACKED = 2**31

Bytes = Callable[[], np.ndarray]


def description_of(file: Path) -> Path | None:
    """The metadata file or archive that `file` belongs to, if it is part of a SigMF recording."""
    if file.name.lower().endswith((META, *_ARCHIVES)):
        return file
    if file.suffix == DATA:
        return file.with_suffix(META)
    named = (file.with_name(file.name + suffix) for suffix in (META, *_ARCHIVES))
    return None if file.exists() else next((each for each in named if each.is_file()), None)


def read_metadata(file: Path) -> dict[str, Any]:
    import sigmf

    try:
        described = sigmf.SigMFFile(json.loads(file.read_bytes()))
        for section in ("captures", "annotations"):
            described._metadata.setdefault(section, []).sort(key=lambda x: x["core:sample_start"])
        return described.ordered_metadata()
    except OSError as error:
        raise InputError(f"Cannot read the SigMF metadata {file}: {error.strerror}.") from error
    except Exception as error:
        raise _damaged(file, error) from error


def open_sigmf(file: Path) -> Recording:
    try:
        with warnings.catch_warnings(action="ignore"):
            metadata, load = (
                _open_pair(file) if file.suffix.lower() == META else _open_archive(file)
            )
        segments = _segments(file, metadata, load)
    except InputError:
        raise
    except Exception as error:
        raise _damaged(file, error) from error
    return Recording(file, segments, metadata["global"].get("core:sample_rate"), False, metadata)


def _damaged(file: Path, error: Exception) -> InputError:
    cause = str(error).partition("\n")[0]
    return InputError(f"{file} is not valid SigMF: {type(error).__name__}: {cause}")


def _open_pair(file: Path) -> tuple[dict[str, Any], Bytes]:
    from sigmf import sigmffile

    metadata = read_metadata(file)
    data = sigmffile.get_dataset_filename_from_metadata(file, metadata)
    if data is None or not data.stat().st_size:
        raise InputError(
            f"{file.with_suffix(DATA)} is missing or empty. Put it beside {file.name}."
        )
    return metadata, lambda: np.memmap(data, np.uint8, "r")


def _open_archive(file: Path) -> tuple[dict[str, Any], Bytes]:
    """Nothing is extracted: a plain archive is mapped, and a compressed one unpacked in memory."""
    from sigmf.archivereader import SigMFArchiveReader

    if file.suffix.lower() == ".zip":
        with zipfile.ZipFile(file) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
    else:
        with tarfile.open(file) as archive:
            sizes = {member.name: member.size for member in archive}
    # The library would pair one recording's metadata with another's samples.
    if (count := sum(name.endswith(META) for name in sizes)) > 1:
        raise InputError(f"{file} holds {count} recordings. Extract it, and open one of them.")
    if file.suffix.lower() != ".sigmf" and sum(sizes.values()) > _LARGEST_UNPACKED:
        raise InputError(
            f"{file} unpacks to more than 2 GiB. Extract it, and open its {META} file."
        )
    inner = SigMFArchiveReader(file, skip_checksum=True).sigmffile
    metadata, header = inner.ordered_metadata(), inner._get_ncd_offset()
    start = inner.data_offset - header
    stop = inner.data_offset + (inner.data_size_bytes or 0)
    stop += metadata["global"].get("core:trailing_bytes", 0)
    if (buffer := inner.data_buffer) is not None:
        return metadata, lambda: np.frombuffer(buffer.getbuffer(), np.uint8)[start:stop]
    return metadata, lambda: np.memmap(file, np.uint8, "r")[start:stop]


def _segments(file: Path, metadata: dict[str, Any], load: Bytes) -> list[Segment]:
    """One for each capture and channel. Their indices count from the file's first sample."""
    overall, captures = metadata["global"], metadata["captures"] or [{}]
    datatype = overall["core:datatype"]
    if (known := known_type(datatype.replace("8_le", "8"))) is None:
        raise InputError(
            f"{file} has the type {datatype}. Convert it to one of {', '.join(TYPES)}."
        )
    dtype = TYPES[known]
    offset, channels = index_offset(metadata), overall.get("core:num_channels", 1)
    starts = [capture.get("core:sample_start", offset) - offset for capture in captures]
    headers = np.cumsum([capture.get("core:header_bytes", 0) for capture in captures]).tolist()
    sample_bytes = 2 * dtype.itemsize * channels
    total, spare = divmod(
        len(load()) - headers[-1] - overall.get("core:trailing_bytes", 0), sample_bytes
    )
    if spare or total < starts[-1]:
        raise InputError(
            f"The data of {file} is cut short: it has {total:,} samples and {spare} spare byte(s), "
            f"and its last capture starts at {starts[-1]:,}. Copy it again, or check core:datatype."
        )

    def segment(capture: int, stop: int, channel: int) -> Segment:
        first, length = starts[capture], stop - starts[capture]
        begin = headers[capture] + first * sample_bytes

        def view() -> np.ndarray:
            stored = load()[begin : begin + length * sample_bytes].view(dtype)
            return stored.reshape(length, channels, 2)[:, channel]

        return Segment(view, length, first, channel, captures[capture].get("core:frequency"))

    return [
        segment(capture, stop, channel)
        for capture, stop in enumerate([*starts[1:], total])
        for channel in range(channels)
        if stop > starts[capture]
    ]


def annotated(recording: Recording, intervals: Iterable[Stretch], generator: str) -> str:
    """The recording's SigMF metadata, with an annotation for each interval.

    Rows and channels that lie one after the other are described as successive captures.
    """
    import sigmf

    segments, metadata = recording.segments, copy.deepcopy(recording.metadata)
    if metadata is None:
        shifts = [segment.channel * segment.length for segment in segments]
        dtype = segments[0].view().dtype
        datatype = next((name for name in TYPES if TYPES[name] == dtype), "cf64_le")
        overall = {"core:datatype": datatype, "core:metadata_only": True}
        overall["core:description"] = f"Busy intervals of {recording.path.name}"
        captures = [{"core:sample_start": shift} for shift in shifts]
        metadata = {"global": overall, "captures": captures, "annotations": []}
    else:
        shifts = [index_offset(metadata)] * len(segments)
    metadata["global"] |= {"core:sample_rate": recording.rate} if recording.rate else {}
    metadata["annotations"] += [
        {
            "core:sample_start": shifts[segment] + start,
            "core:sample_count": stop - start,
            "core:label": "busy",
            "core:comment": f"channel {segments[segment].channel}",
            "core:generator": generator,
        }
        for segment, start, stop in intervals
    ]
    metadata["annotations"].sort(key=lambda annotation: annotation["core:sample_start"])
    metadata["global"].setdefault("core:version", sigmf.__specification__)
    return json.dumps(metadata, indent=1) + "\n"


def index_offset(metadata: dict[str, Any]) -> int:
    """What the metadata's indices add to those of the file."""
    offset = metadata["global"].get("core:offset", 0)
    # Some writers count from 0 although the offset says otherwise.
    is_used = all(x.get("core:sample_start", offset) >= offset for x in metadata["captures"])
    return offset if is_used else 0
