"""The figures of any job."""

from collections.abc import Callable, Sequence

from ..runs.grids import task_of
from ..runs.loading import Job
from . import blocks, curves, frames, recordings
from .stored import Sheets, Stored

_TASKS: dict[str, Callable[[Stored], Sheets]] = {
    "curve": curves.curve,
    "replay": curves.curve,
    "tune": curves.tune,
    "false_alarms": curves.false_alarms,
    "operating": curves.operating,
    "adaptive": curves.adaptive,
    "misjudged": curves.misjudged,
    "joint": frames.joint,
    "roc": blocks.roc,
    "recovery": blocks.recovery,
    "scan": blocks.scan,
    "capture": recordings.capture,
    "occupancy": recordings.occupancy,
}


def sheets_of(stored: Stored) -> Sheets:
    """The main figure comes first. A task whose answer is a few numbers has none."""
    draw = _TASKS.get(task_of(stored.job))
    return {} if draw is None else draw(stored)


def not_stored(names: Sequence[str], job: Job) -> str:
    return (
        f"{job.folder} does not hold the data of {', '.join(names)}, as its job drew no figures or "
        "an earlier release ran it. Run the job again with figures=true."
    )
