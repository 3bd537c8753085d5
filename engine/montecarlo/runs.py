"""How a result came about, and what every evaluation does with several runs and with Ctrl-C."""

import dataclasses
import time
from collections.abc import Callable, Collection, Sequence
from typing import Any, Literal, Self, TypeVar

from .progress import Report, parts

Item = TypeVar("Item")
Found = TypeVar("Found")

Stopped = Literal["realizations", "precision", "cells", "interrupted"]
_REASONS: tuple[Stopped, ...] = ("precision", "realizations", "cells", "interrupted")
"""Why a run stopped, from the reason that promises the most to the one that promises the least."""


@dataclasses.dataclass(frozen=True)
class Run:
    """How a result came about."""

    realizations: int
    stopped: Stopped
    seed: int
    device: str
    seconds: float

    @property
    def interrupted(self) -> bool:
        return self.stopped == "interrupted"

    def finished(self) -> Self:
        """This run, for a step that is of no use in part: if Ctrl-C cut it short, pass that on."""
        if self.interrupted:
            raise KeyboardInterrupt
        return self


def joined(runs: Sequence[Run], interrupted: bool = False, started: float | None = None) -> Run:
    """Several runs as one, which claims no more than the weakest of them achieved.

    It lasts as long as they all do, or else since the `time.perf_counter()` of `started`.
    """
    weakest = _REASONS[max(_REASONS.index(run.stopped) for run in runs)]
    return Run(
        min(run.realizations for run in runs),
        "interrupted" if interrupted else weakest,
        runs[0].seed,
        runs[0].device,
        sum(run.seconds for run in runs) if started is None else time.perf_counter() - started,
    )


def until_interrupted(
    items: Collection[Item],
    evaluate: Callable[[Item], Found],
    run_of: Callable[[Found], Any] = lambda found: found,
    progress: bool | Report | None = True,
) -> tuple[list[Found], bool]:
    """Evaluate the items as equal parts of a job, and say whether Ctrl-C cut that short.

    What was found by then is kept. `run_of` picks from it the part that has `interrupted`. With a
    `progress` of None, the caller reports for all the items together.
    """
    found: list[Found] = []
    try:
        for item in items if progress is None else parts(items, progress):
            found.append(evaluate(item))
            if run_of(found[-1]).interrupted:
                return found, True
    except KeyboardInterrupt:
        if not found:
            raise
    return found, len(found) < len(items)
