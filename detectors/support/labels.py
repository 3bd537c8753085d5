"""Names for the several detectors that one call compares."""

import collections
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .checks import InputError

MOST_COMPARED = 64


def labelled(detectors: Any, check: Callable[[Any], None]) -> dict[str, Any]:
    """From one detector, a mapping, or a list in which a repeated name gets its number."""
    if isinstance(detectors, Mapping):
        listed = list(detectors.values())
    else:
        listed = list(detectors) if isinstance(detectors, Iterable) else [detectors]
    if not 1 <= len(listed) <= MOST_COMPARED:
        raise InputError(f"Give 1 to {MOST_COMPARED} detectors, not {len(listed)}.")
    for detector in listed:
        check(detector)
    if isinstance(detectors, Mapping):
        return {str(label): detector for label, detector in detectors.items()}
    names = [detector.name for detector in listed]
    counts = collections.Counter(names)
    return {
        name if counts[name] == 1 else f"{name}_{names[: place + 1].count(name)}": listed[place]
        for place, name in enumerate(names)
    }
