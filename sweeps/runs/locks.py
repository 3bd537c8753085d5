"""One run at a time in a folder."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

import filelock

_LOCK = ".lock"

_claimed: dict[Path, filelock.BaseFileLock] = {}


@contextlib.contextmanager
def releasing_claims() -> Iterator[None]:
    try:
        yield
    finally:
        while _claimed:
            _claimed.popitem()[1].release()


def claim(folder: Path) -> None:
    """Keep other launches out of the folder until this one ends, or exit if one is in it."""
    if (folder := folder.resolve()) in _claimed:
        return
    # Hydra turns any exception from a callback but an exit into a warning, and goes on.
    try:
        folder.mkdir(parents=True, exist_ok=True)
        is_free = _acquire(lock := filelock.FileLock(folder / _LOCK), blocking=False)
    except OSError as error:
        sys.exit(f"quicksense: {error}")
    if not is_free:
        sys.exit(
            f"quicksense: Another launch is at work in {folder}. Wait for it to end, or name "
            "another folder."
        )
    _claimed[folder] = lock


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other run is in the folder, and keep others out during the block."""
    lock = filelock.FileLock(folder / _LOCK)
    if not _acquire(lock, blocking=False):
        print(f"Waiting for another run to end in {folder}", file=sys.stderr, flush=True)
        _acquire(lock, blocking=True)
    try:
        yield
    finally:
        lock.release()


def _acquire(lock: filelock.BaseFileLock, blocking: bool) -> bool:
    """The system frees a lock when its process dies, so a killed run holds nobody up."""
    try:
        lock.acquire(blocking=blocking)
    except filelock.Timeout:
        return False
    return True
