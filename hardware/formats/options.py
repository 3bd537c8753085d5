"""What a user may say about a file, and the refusal of what its kind cannot use."""

import dataclasses
from pathlib import Path

from ...detectors.support.checks import InputError

_REASONS = {
    "channels": "states its own",
    "variable": "does not hold named arrays or recordings",
    "streams": "does not hold a matrix",
}


@dataclasses.dataclass(frozen=True)
class Options:
    """See `open_recording`."""

    format: str | None = None
    channels: int = 1
    variable: str | None = None
    streams: str | None = None
    trust_format: bool = False

    def allow(self, file: Path, *names: str) -> None:
        """Refuse the options for other kinds of file."""
        for name, reason in _REASONS.items():
            if name not in names and (value := getattr(self, name)) != getattr(Options, name):
                raise InputError(f"{name} is {value}, but {file} {reason}. Drop {name}.")
