"""Saving the driver's totals as it goes, so that a stopped evaluation carries on where it was."""

import contextlib
import contextvars
import hashlib
import os
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from ...detectors.support.fingerprint import fingerprint
from ..files import replacing
from .moments import Moments

_TOTALS_VERSION = 2
"""Raised whenever the engine's totals for the same run change, as they must not then be pooled."""


class Position(NamedTuple):
    """How far a run has come. One assignment replaces it, so Ctrl-C cannot corrupt it."""

    round: range
    """The replicates that are run before the stopping rule is next checked."""
    moments: Moments | None = None

    @property
    def replicates(self) -> int:
        return 0 if self.moments is None else self.moments.replicates


class Checkpoint:
    """The position of every run inside one `checkpointing` block, by what the run computes."""

    def __init__(self, path: Path, tag: str, seconds: float) -> None:
        self.path, self.tag, self.seconds = path, f"{_TOTALS_VERSION} {tag}", seconds
        self.saved_at = time.monotonic()
        self.positions: dict[str, Position] = {}
        # Totals can always be computed again, so a file that is missing or damaged costs only time.
        unusable = (FileNotFoundError, EOFError, ValueError, KeyError, zipfile.BadZipFile)
        with contextlib.suppress(*unusable), np.load(path) as file:
            keys = file["keys"].tolist() if file["tag"].item() == self.tag else []
            for key in keys:
                start, stop, replicates = file[f"{key}.counts"].tolist()
                moments = Moments(replicates, file[f"{key}.mean"], file[f"{key}.scatter"])
                self.positions[key] = Position(range(start, stop), moments)

    def record(self, key: str, position: Position) -> None:
        self.positions[key] = position
        if time.monotonic() - self.saved_at >= self.seconds:
            self.save()

    def save(self) -> None:
        arrays: dict[str, Any] = {"tag": self.tag, "keys": np.array(list(self.positions), str)}
        for key, (replicates, moments) in self.positions.items():
            assert moments is not None
            arrays[f"{key}.counts"] = [replicates.start, replicates.stop, moments.replicates]
            arrays |= {f"{key}.mean": moments.mean, f"{key}.scatter": moments.scatter}
        with replacing(self.path) as file:
            np.savez(file, **arrays)
        self.saved_at = time.monotonic()


active: contextvars.ContextVar[Checkpoint | None] = contextvars.ContextVar("active", default=None)


@contextlib.contextmanager
def checkpointing(
    path: str | os.PathLike[str], tag: str = "", seconds: float = 5
) -> Iterator[Checkpoint]:
    """Save every simulation in the block to `path` this often, and resume those already there.

    A resumed simulation ends with the numbers that it would have had. One is recognised by its
    code, the values that this reads, its parameters, seed and limits. A new `tag` starts afresh.
    """
    checkpoint = Checkpoint(Path(path), tag, seconds)
    token = active.set(checkpoint)
    try:
        yield checkpoint
    finally:
        active.reset(token)
        if checkpoint.positions:
            checkpoint.save()


def run_key(simulation: Any, *settings: object) -> str:
    """Name a run by all that decides its totals."""
    digest = hashlib.sha256(repr((fingerprint(simulation), settings)).encode())
    for leaf in map(np.asarray, jax.tree.leaves(simulation)):
        digest.update(repr(leaf.shape).encode() + leaf.tobytes())
    return digest.hexdigest()[:32]
