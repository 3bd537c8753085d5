"""Stamps that tell whether a file, or quicksense itself, is still as a job found it."""

import functools
import hashlib
import importlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Stamps = dict[str, str]
"""By file name, which is relative for a file under the folder that the command started in."""

_PACKAGES = ("conf", "detectors", "engine", "hardware", "optim", "sweeps")
OWN_FOLDERS = [Path(importlib.import_module(f"quicksense.{x}").__path__[0]) for x in _PACKAGES]
# Hashing a whole recording would take as long as scanning it.
_PIECES, _PIECE_BYTES = 64, 2**16
_LIBRARY = "library"


def stamp(path: Path, is_library: bool = False) -> str:
    """A digest of the content, then the time of change if the digest leaves some content out.

    A library has only the time, so machines with different releases of it can pool their runs.
    """
    try:
        status = path.stat()
        if is_library:
            return f"{_LIBRARY} {status.st_mtime_ns}"
        if path.is_dir():
            entries = {each.name: each.stat() for each in sorted(path.iterdir())}
            sizes = repr([(name, each.st_size) for name, each in entries.items()]).encode()
            return f"{digest(sizes)} {sum(each.st_mtime_ns for each in entries.values())}"
        if status.st_size <= _PIECES * _PIECE_BYTES:
            return digest(path.read_bytes())
        pieces = [str(status.st_size).encode()]
        with path.open("rb") as file:
            for number in range(_PIECES):
                file.seek((status.st_size - _PIECE_BYTES) * number // (_PIECES - 1))
                pieces.append(file.read(_PIECE_BYTES))
        return f"{digest(b''.join(pieces))} {status.st_mtime_ns}"
    except OSError:
        return "missing"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def changed(stamps: Stamps, base: Path) -> list[str]:
    """The files that are no longer as they were read."""
    return [
        name for name, old in stamps.items() if old != stamp(base / name, old.startswith(_LIBRARY))
    ]


def short_name(path: str, base: Path) -> str:
    absolute = Path(os.path.abspath(path))
    return (absolute.relative_to(base) if absolute.is_relative_to(base) else absolute).as_posix()


@functools.cache
def own_source() -> str:
    """Installs from git share a version number, so the code itself is what counts."""
    files = [file for folder in OWN_FOLDERS for file in sorted(folder.rglob("*.py"))]
    return digest(b"".join(file.read_bytes() for file in files))


def disputed(summaries: Iterable[dict[str, Any]]) -> list[str]:
    """The files, or quicksense, of which these jobs have used more than one version."""
    versions: dict[str, set[str]] = {}
    for summary in summaries:
        used = {"quicksense": summary.get("source", "")} | summary.get("inputs", {})
        for name, stamped in used.items():
            # Copies of a file share its digest, but not its time.
            versions.setdefault(name, set()).add(stamped.partition(" ")[0])
    return [name for name, seen in versions.items() if len(seen) > 1]
