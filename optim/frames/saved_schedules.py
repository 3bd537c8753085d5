"""Tuned schedules as files, in the format of saved detectors."""

import os
from pathlib import Path
from typing import Any

from ...detectors.schedule import Schedule
from ...detectors.support import checks
from ..saving import load_detector, save_detector

FILE_NAME = "schedule.json"


def save_schedule(path: str | os.PathLike[str], schedule: Schedule) -> None:
    """Write the schedule with its thresholds and its likelihood ratio."""
    checks.instance("The schedule", schedule, Schedule, "one from optim.adaptive_search")
    saved: Any = schedule
    save_detector(path, saved)


def load_schedule(path: str | os.PathLike[str]) -> Schedule:
    """Read a saved schedule, from its file or from the folder of the run that tuned it."""
    file = Path(path).expanduser()
    file = file / FILE_NAME if file.is_dir() else file
    schedule = load_detector(file).detector if file.is_file() else None
    if not isinstance(schedule, Schedule):
        raise checks.InputError(
            f"{file} is not a saved schedule. Give the {FILE_NAME} that task=joint "
            "scheme=adaptive or optim.save_schedule wrote."
        )
    return schedule
