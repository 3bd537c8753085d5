"""Reports of how far a run has come, and one display for the whole job that it is part of."""

import contextlib
import contextvars
import datetime
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

Part = TypeVar("Part")

_LIVE_SECONDS = (1.0, 0.1)
_LOG_SECONDS = (3.0, 10.0)
"""Before the first report, and between reports. A log keeps every one, so it gets few."""
_LONGEST_COMPILE = 8.0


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


class _Display:
    """A bar on a terminal or in a notebook, and lines in a log, once the job has proved slow."""

    def __init__(self) -> None:
        self.is_live = sys.stderr.isatty() or "ipykernel" in sys.modules
        quiet, self.interval = _LIVE_SECONDS if self.is_live else _LOG_SECONDS
        self.started = time.monotonic()
        self.due = self.started + quiet
        self.first: tuple[float, float] | None = None
        self.bar: Any = None
        self.doing = ""

    def show(self, share: float) -> None:
        now = time.monotonic()
        self.first = first_time, first_share = self.first or (now, share)
        if now < self.due or not 0 < share < 1:
            return
        # The time up to the first report is mostly compiling, unless it is very long.
        if share > first_share:
            pace = (now - first_time) / (share - first_share)
        elif now - self.started > _LONGEST_COMPILE:
            pace = (now - self.started) / share
        else:
            return
        self.due = now + self.interval
        left = datetime.timedelta(seconds=round(pace * (1 - share)))
        status = f"about {left} left{self.doing and f' ({self.doing})'}"
        if not self.is_live:
            print(f"{share:.0%} done, {status}", file=sys.stderr, flush=True)
            return
        if self.bar is None:
            from tqdm import tqdm

            self.bar = tqdm(total=1, bar_format="{percentage:3.0f}%|{bar}| {desc}", leave=False)
        self.bar.n = share
        self.bar.set_description_str(status)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


class _Span(NamedTuple):
    """The share of the whole job that the work in hand takes."""

    display: _Display
    start: float = 0.0
    width: float = 1.0

    def show(self, share: float) -> None:
        self.display.show(self.start + share * self.width)


_span: contextvars.ContextVar[_Span | None] = contextvars.ContextVar("span", default=None)


@contextlib.contextmanager
def stage(start: float = 0, stop: float = 1) -> Iterator[_Span]:
    """Count the runs inside as this share of the work in hand, or else as a job of their own."""
    outer = _span.get()
    display, offset, width = outer or _Span(_Display())
    span = _Span(display, offset + start * width, (stop - start) * width)
    _span.set(span)
    try:
        yield span
    finally:
        _span.set(outer)
        if outer is None:
            display.close()


def parts(items: Collection[Part], progress: bool | Report = True) -> Iterator[Part]:
    """Yield the items, so that the work on each counts as an equal stage."""
    with stage():
        for done, item in enumerate(items):
            with stage(done / len(items), (done + 1) / len(items)) as span:
                yield item
                if progress is True:
                    span.show(1)


@contextlib.contextmanager
def reporting(progress: bool | Report, label: str, unit: str = "realizations") -> Iterator[Report]:
    """Yield the user's callback, or one that reports to the job's display."""
    if not isinstance(progress, bool):
        yield progress
        return
    with stage() as span:

        def report(now: Progress) -> None:
            if progress:
                listener.get()(label, now)
                span.display.doing = f"{label}, {now.realizations:,} of {now.planned:,} {unit}"
                span.show(now.realizations / max(now.planned, 1))

        yield report
