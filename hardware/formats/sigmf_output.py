"""Describing any recording, and the intervals found in it, in SigMF."""

import copy
import json
from collections.abc import Iterable
from typing import Any

from ..recording import Recording, Stretch
from .sample_types import TYPES, type_name
from .views import stored_type

_OF_THE_DATASET = ("core:dataset", "core:trailing_bytes", "core:sha512", "core:collection")
"""Keys that tie metadata to files, which SigMF forbids or makes void in metadata alone."""


def annotated(
    recording: Recording,
    intervals: Iterable[Stretch],
    generator: str,
    bands: Iterable[tuple[float, float]] | None = None,
) -> str:
    """The recording's SigMF metadata, with an annotation for each interval.

    `bands` are the intervals' lower and upper frequencies, in Hz. Rows and channels that lie one
    after the other are described as successive captures.
    """
    import sigmf

    segments, metadata = recording.segments, copy.deepcopy(recording.metadata)
    if metadata is None:
        shifts = [segment.channel * segment.length for segment in segments]
        metadata = _described(recording, shifts)
    else:
        shifts = [index_offset(metadata)] * len(segments)
    overall = {key: x for key, x in metadata["global"].items() if key not in _OF_THE_DATASET}
    overall |= {"core:sample_rate": recording.rate} if recording.rate else {}
    overall.setdefault("core:version", sigmf.__specification__)
    metadata["global"] = overall | {"core:metadata_only": True}
    for capture in metadata["captures"]:
        capture.pop("core:header_bytes", None)
    added: list[dict[str, Any]] = [
        {
            "core:sample_start": shifts[segment] + start,
            "core:sample_count": stop - start,
            "core:label": "busy",
            "core:comment": f"channel {segments[segment].channel}",
            "core:generator": generator,
        }
        for segment, start, stop in intervals
    ]
    if bands is not None:
        for annotation, (low, high) in zip(added, bands, strict=True):
            annotation |= {"core:freq_lower_edge": low, "core:freq_upper_edge": high}
    metadata["annotations"] += added
    metadata["annotations"].sort(key=lambda annotation: annotation["core:sample_start"])
    return json.dumps(metadata, indent=1) + "\n"


def _described(recording: Recording, shifts: list[int]) -> dict[str, Any]:
    datatype = type_name(*stored_type(recording.segments[0]))
    overall = {
        "core:datatype": datatype if datatype in TYPES else f"{datatype[0]}f64_le",
        "core:description": f"Busy intervals of {recording.path.name}",
    }
    captures = [
        {"core:sample_start": shift}
        | ({} if segment.frequency is None else {"core:frequency": segment.frequency})
        for shift, segment in zip(shifts, recording.segments, strict=True)
    ]
    return {"global": overall, "captures": captures, "annotations": []}


def index_offset(metadata: dict[str, Any], section: str = "annotations") -> int:
    """What the indices in a section of the metadata add to those of the file.

    They should count from `core:offset`, but writers count captures, annotations or both from 0.
    """
    offset = metadata["global"].get("core:offset", 0)
    return offset if all(x["core:sample_start"] >= offset for x in metadata[section]) else 0
