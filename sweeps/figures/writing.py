"""Writing the figures of a folder, when its job ends or later."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...detectors.support import checks
from ...engine.figures.sheets import save
from ..runs import locks, storage
from ..runs.loading import Job, load
from .catalogue import not_stored, sheets_of
from .comparison import comparison
from .plotting import COMPARISON
from .stored import Sheet, Sheets, Stored


def redraw(*folders: str | os.PathLike[str], titles: bool = True) -> list[Path]:
    """Write the figures of runs and sweeps again, in the Matplotlib style that is in force.

    Nothing is simulated, and no recording is read. For a sweep these are its comparison, and the
    figures of those jobs that have any. A figure whose data a folder lacks is left as it is, with
    a warning. Returns the files that were written.
    """
    checks.instance("titles", titles, bool, "False")
    written = []
    for folder in (Path(each).expanduser().resolve() for each in folders):
        results = load(folder)
        if not results.jobs:
            raise checks.InputError(f"{folder} has no finished job: {results.failures[0]['error']}")
        is_sweep = results.jobs[0].folder != folder
        for job in results.jobs:
            if is_sweep and not any(map(storage.is_figure, job.summary["files"])):
                continue
            with locks.locked(job.folder):
                sheets = sheets_of(Stored(job))
                write_job(job, sheets, titles)
            drawn = [name for name, sheet in sheets.items() if sheet]
            written += [job.folder / f"{x}.{kind}" for x in drawn for kind in ("png", "pdf")]
            if missing := [name for name in sheets if name not in drawn]:
                warnings.warn(not_stored(missing, job), stacklevel=2)
        if is_sweep:
            written += [folder / name for name in write_comparison(results.jobs, folder, titles)]
    return written


def write_job(job: Job, sheets: Sheets, titles: bool) -> dict[str, Any]:
    """Write the figures that can be drawn, and return the summary that now lists them."""
    files = list(job.summary["files"])
    for name, sheet in sheets.items():
        files += _write(sheet, job.folder / name, titles) if sheet else []
    drawn = {"files": list(dict.fromkeys(files)), "figures": all(sheets.values()), "titles": titles}
    storage.write_json(job.folder / storage.SUMMARY, summary := job.summary | drawn)
    return summary


def write_comparison(jobs: Sequence[Job], folder: Path, titles: bool) -> list[str]:
    return _write(comparison(jobs), folder / COMPARISON, titles)


def _write(sheet: Sheet, stem: Path, titles: bool) -> list[str]:
    return save(sheet.panels, sheet.title if titles else "", stem)
