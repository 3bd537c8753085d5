"""Reports of how far a run has come."""

import contextlib
import contextvars
import sys
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

_QUIET_SECONDS = 1.0
_LOG_SECONDS = 10.0


class Progress(NamedTuple):
    """What a `progress` callback receives after each batch."""

    realizations: int
    planned: int
    """Grows as a run that stops at a precision learns how many realizations it needs."""
    seconds: float
    metrics: Mapping[str, float] = MappingProxyType({})
    """What the run has to show so far, such as the threshold that is being tuned."""


Report = Callable[[Progress], object]

listener: contextvars.ContextVar[Callable[[str, Progress], object]] = contextvars.ContextVar(
    "listener", default=lambda *_: None
)
"""Hears, with the run's label, whatever a bar could show. An experiment tracker sets it."""


@contextlib.contextmanager
def reporting(progress: bool | Report, label: str, unit: str = "realizations") -> Iterator[Report]:
    """Yield the user's callback, or one that draws a bar once the run has proved to be slow."""
    if not isinstance(progress, bool):
        yield progress
        return
    bar: Any = None
    # A log file keeps every redraw, so it gets few of them.
    live = sys.stderr.isatty() or "ipykernel" in sys.modules
    quiet, interval = (_QUIET_SECONDS, 0.1) if live else (_LOG_SECONDS, _LOG_SECONDS)

    def draw(now: Progress) -> None:
        nonlocal bar
        if progress:
            listener.get()(label, now)
        if not progress or now.seconds < quiet:
            return
        if bar is None:
            from tqdm import tqdm

            bar = tqdm(
                desc=label,
                initial=now.realizations,
                total=now.planned,
                bar_format="{l_bar}{bar}| {n_fmt}/{total_fmt} {unit}, {remaining} left",
                unit=unit,
                unit_scale=True,
                mininterval=interval,
                leave=not live,
            )
        bar.total = now.planned
        bar.update(now.realizations - bar.n)

    try:
        yield draw
    finally:
        if bar is not None:
            bar.close()
