"""Handing samples to a user's function while they are being recorded."""

import contextlib
import queue
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

OnSamples = Callable[[np.ndarray], object]


@contextlib.contextmanager
def listening(
    on_samples: OnSamples | None, data: Path, channels: int
) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the length of each chunk once it is in `data`.

    A thread reads the chunks back from the file, so a slow `on_samples` falls behind without
    holding up the radio, missing a sample or filling the memory. The block ends when it has caught
    up. If it raises, it gets no more chunks, and its error is raised when the block ends.
    """
    if on_samples is None:
        yield lambda _: None
        return
    lengths: queue.SimpleQueue[int] = queue.SimpleQueue()
    errors: list[BaseException] = []
    is_abandoned = threading.Event()

    def feed() -> None:
        offset = 0
        try:
            while (length := lengths.get()) and not is_abandoned.is_set():
                chunk = np.fromfile(data, "<c8", length * channels, offset=offset)
                offset += chunk.nbytes
                on_samples(np.ascontiguousarray(chunk.reshape(length, channels).T, np.complex64))
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=feed, name="on_samples", daemon=True)
    thread.start()
    try:
        yield lengths.put
    finally:
        lengths.put(0)
        try:
            thread.join()
        finally:
            # Ctrl-C ends the wait.
            is_abandoned.set()
    if errors:
        errors[0].add_note(
            f"on_samples raised this. The recording went on, and is whole in {data}."
        )
        raise errors[0]
