"""Reading SigMF pairs, collections and archives.

The sigmf library's reading ignores `core:offset`, misplaces samples after `core:header_bytes` and
pairs the wrong members of an archive, so the samples are found and mapped here.
"""

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from ...detectors.support import checks
from ...detectors.support.checks import InputError
from ..recording import Recording, Segment
from .archives import Bytes, mapped, members
from .options import Options
from .sample_types import TYPES, is_real, known_type, likelier_type
from .sigmf_output import index_offset as index_offset
from .views import interleaved, segment_of

META, DATA, COLLECTION = ".sigmf-meta", ".sigmf-data", ".sigmf-collection"
_ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")
_DESCRIPTIONS = (META, COLLECTION, *_ARCHIVES)
_LARGEST = 2**63 - 1

Find = Callable[[Any], Bytes | None]
"""Gives the file at a path, on the disk or in an archive."""


def description_of(file: Path) -> Path | None:
    """The metadata file or archive that `file` belongs to, if it is part of a SigMF recording."""
    if file.name.lower().endswith(_DESCRIPTIONS):
        return file
    if file.suffix == DATA:
        return file.with_suffix(META)
    named = (file.with_name(file.name + suffix) for suffix in _DESCRIPTIONS)
    return None if file.exists() else next((each for each in named if each.is_file()), None)


def read_metadata(file: Path) -> dict[str, Any]:
    try:
        return _metadata(file, _on_disk)
    except InputError:
        raise
    except Exception as error:
        raise _damaged(file, error) from error


def open_sigmf(path: Path, options: Options | None = None) -> Recording:
    file, options = description_of(path) or path, options or Options(trust_format=True)
    try:
        if file.name.lower().endswith(_ARCHIVES):
            options.allow(file, "variable")
            inside = members(file)
            described, find = _chosen(file, list(inside), options.variable), inside.get
        else:
            options.allow(file)
            described, find = file, _on_disk
        read = _collection if described.suffix.lower() == COLLECTION else _recording
        return read(file, described, find, options)
    except InputError:
        raise
    except Exception as error:
        raise _damaged(file, error) from error


def _damaged(file: Path, error: Exception) -> InputError:
    if isinstance(error, OSError) and error.strerror:
        return InputError(f"Cannot read {file}: {error.strerror}.")
    cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
    return InputError(f"{file} is not valid SigMF: {cause}. Correct it, or copy it again.")


def _on_disk(path: Path) -> Bytes | None:
    return mapped(path) if path.is_file() else None


def _chosen(file: Path, paths: list[Any], variable: str | None) -> PurePath:
    recordings = [path for path in paths if path.suffix == META]
    collections = [path for path in paths if path.suffix == COLLECTION]
    if variable is None:
        fitting = collections or recordings
    else:
        fitting = [
            path for path in recordings if variable in (path.stem, str(path.with_suffix("")))
        ]
    if len(fitting) == 1:
        return fitting[0]
    if not recordings:
        raise InputError(f"{file} holds no {META} file. Give the path of a SigMF archive.")
    names = ", ".join(str(path.with_suffix("")) for path in recordings)
    raise InputError(f"{file} holds {len(recordings)} recordings. Set variable to one of {names}.")


def _json(path: PurePath, find: Find) -> Any:
    if (load := find(path)) is None:
        raise InputError(f"Cannot read the SigMF metadata {path}: there is no such file.")
    return json.loads(load().tobytes())


def _metadata(path: PurePath, find: Find) -> dict[str, Any]:
    metadata = _json(path, find)
    overall = metadata["global"]
    overall["core:offset"] = _count(overall, "core:offset", 0)
    for section in ("captures", "annotations"):
        metadata[section] = metadata.get(section) or []
        for entry in metadata[section]:
            entry["core:sample_start"] = _count(entry, "core:sample_start", 0)
        metadata[section].sort(key=lambda entry: entry["core:sample_start"])
    return metadata


def _count(entry: dict[str, Any], key: str, least: int) -> int:
    return checks.whole_number(key, entry.get(key, least), least, _LARGEST)


def _hertz(entry: dict[str, Any], key: str, least: float) -> float | None:
    return None if entry.get(key) is None else checks.number(key, entry[key], least, 1e15)


def _collection(file: Path, path: PurePath, find: Find, options: Options) -> Recording:
    """Each of its recordings becomes a channel, or several."""
    streams = _json(path, find)["collection"]["core:streams"]
    names = [each["name"] if isinstance(each, dict) else each[0] for each in streams]
    # Writers keep the folder that they were run from in the name.
    parts = [
        _recording(file, path.with_name(PurePath(x).name + META), find, options) for x in names
    ]
    if len(rates := {part.rate for part in parts}) != 1:
        raise InputError(
            f"The recordings of {file} must have one sample rate, but they have {len(rates)}. "
            "Open one of them."
        )
    segments, channels = [], 0
    for part in parts:
        segments += [dataclasses.replace(x, channel=x.channel + channels) for x in part.segments]
        channels += (part.metadata or {})["global"].get("core:num_channels", 1)
    metadata = parts[0].metadata or {}
    metadata["global"]["core:num_channels"] = channels
    return dataclasses.replace(parts[0], segments=segments)


def _recording(file: Path, path: PurePath, find: Find, options: Options) -> Recording:
    metadata = _metadata(path, find)
    overall = metadata["global"]
    data = path.with_name(PurePath(overall.get("core:dataset") or path.stem + DATA).name)
    if (load := find(data)) is None or not len(load()):
        if overall.get("core:metadata_only"):
            raise InputError(f"{file} holds metadata only. Open the recording that it describes.")
        raise InputError(f"{data} is missing or empty. Put it beside {path.name}.")
    rate = _hertz(overall, "core:sample_rate", 0) or None
    return Recording(file, _segments(file, metadata, load, options), rate, False, metadata)


def _segments(file: Path, metadata: dict[str, Any], load: Bytes, options: Options) -> list[Segment]:
    """One for each capture and channel. Their indices count from the file's first sample."""
    overall, captures = metadata["global"], metadata["captures"] or [{}]
    if (datatype := known_type(str(overall["core:datatype"]))) is None:
        raise InputError(
            f"{file} has the type {overall['core:datatype']}. Set core:datatype to one of "
            f"{', '.join(TYPES)}."
        )
    offset, channels = index_offset(metadata, "captures"), _count(overall, "core:num_channels", 1)
    starts = [capture.get("core:sample_start", offset) - offset for capture in captures]
    headers = np.cumsum([_count(capture, "core:header_bytes", 0) for capture in captures]).tolist()
    sample_bytes = (1 if is_real(datatype) else 2) * TYPES[datatype].itemsize * channels
    total, spare = divmod(
        len(load()) - headers[-1] - _count(overall, "core:trailing_bytes", 0), sample_bytes
    )
    stops = [*starts[1:], total]

    def stored(capture: int) -> np.ndarray:
        first, last = (headers[capture] + x[capture] * sample_bytes for x in (starts, stops))
        return load()[first:last]

    longest = int(np.argmax(np.subtract(stops, starts)))
    if not options.trust_format and (likelier := likelier_type(stored(longest), datatype)):
        raise InputError(
            f"The bytes of {file} do not look like {datatype} samples, but like {likelier}. Set "
            f"its core:datatype to {likelier}, or trust_format to true if {datatype} is right."
        )
    if spare or total < starts[-1]:
        raise InputError(
            f"The data of {file} is cut short: it has {total:,} samples and {spare} spare byte(s), "
            f"and its last capture starts at {starts[-1]:,}. Copy it again, or check core:datatype."
        )

    def segment(capture: int, channel: int) -> Segment:
        def view() -> np.ndarray:
            samples = interleaved(stored(capture), TYPES[datatype], is_real(datatype), channels)
            return samples[:, channel]

        frequency = _hertz(captures[capture], "core:frequency", -1e15)
        first, length = starts[capture], stops[capture] - starts[capture]
        return segment_of(view, length, first, channel, frequency)

    return [
        segment(capture, channel)
        for capture in range(len(captures))
        for channel in range(channels)
        if stops[capture] > starts[capture]
    ]
