"""Names for the several detectors that one call compares."""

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
    return dict(zip(numbered([detector.name for detector in listed]), listed, strict=True))


def numbered(names: list[str]) -> list[str]:
    return [
        f"{name} {names[: place + 1].count(name)}" if names.count(name) > 1 else name
        for place, name in enumerate(names)
    ]
