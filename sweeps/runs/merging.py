"""The end of a sweep: one table, one figure and the list of failures."""

import sys
from pathlib import Path
from typing import Any

from ...engine.display.text import with_error
from . import stamps, storage
from .launch import Launch
from .loading import Results, gather
from .objective import MAXIMIZE, only_value

_BEST, _POOLED, _FAILURES = "best.csv", "pooled.csv", "failures.csv"


def merge_sweep(launch: Launch) -> bool:
    """Write the sweep's own files from this launch's jobs, and return whether all succeeded."""
    folder = Path(launch.folder)
    statuses = {
        path.parent: storage.read_status(path.parent) for path in folder.rglob(storage.STATUS)
    }
    ours = [job for job, status in statuses.items() if status.get("launch") == launch.id]
    if not ours:
        return False
    ours.sort(key=lambda job: statuses[job]["number"])
    results = gather(ours)
    if _fail_outdated(results):
        results = gather(ours)
    failures = [
        {
            "folder": Path(each["folder"]).relative_to(folder).as_posix(),
            "overrides": " ".join(each["overrides"]),
            "error": each["error"],
        }
        for each in results.failures
    ]
    tables = {storage.RESULTS: results.rows(), _BEST: results.best_rows(), _FAILURES: failures}
    if any("seed" in job.swept for job in results.jobs):
        tables[_POOLED] = results.pooled_rows()

    for name in (
        storage.SUMMARY,
        storage.RESULTS,
        _BEST,
        _POOLED,
        _FAILURES,
        "comparison.png",
        "comparison.pdf",
    ):
        (folder / name).unlink(missing_ok=True)
    files = [name for name, rows in tables.items() if rows]
    for name in files:
        storage.write_rows(folder / name, tables[name])
    if results.jobs:
        from ..figures.writing import write_comparison

        files += write_comparison(results.jobs, folder, launch.titles)
    names = [job.relative_to(folder).as_posix() for job in ours]
    unstarted = max((launch.jobs or 0) - len(ours), 0)
    summary: dict[str, Any] = {
        "jobs": names,
        "failures": failures,
        "unstarted": unstarted,
        "files": files,
    }
    if results.jobs:
        # The failures are reported below.
        print("\n" + Results(results.jobs, [])._listing().text(sign="+-"))
    if len(launch.directions) == 1:
        summary |= _report_best(results, launch.directions[0], folder)
    storage.write_json(folder / storage.SUMMARY, summary)

    print(
        f"\n{len(results.jobs)} of {len(ours) + unstarted} jobs finished. Results are in {folder}",
        flush=True,
    )
    for failure in failures:
        print(f"Failed: {failure['overrides']}\n  {failure['error']}", file=sys.stderr)
    if failures or unstarted:
        print("To run only what is missing, set hydra.sweep.dir to that folder.", file=sys.stderr)
    return not (failures or unstarted)


def _report_best(results: Results, direction: str, folder: Path) -> dict[str, Any]:
    """Print the best job of a search, and return its entry for the summary, if there is one."""
    scored = [(pair, job) for job in results.jobs if (pair := only_value(job.summary))]
    if not scored:
        return {}
    choose, word = (max, "highest") if direction == MAXIMIZE else (min, "lowest")
    (value, error), job = choose(scored, key=lambda each: each[0][0])
    label = " ".join(job.summary["headline"]["label"].split())
    overrides = " ".join(job.summary["overrides"])
    print(f"\n{label}: the {word} is {with_error(value, error)}, with {overrides}")
    name = job.folder.relative_to(folder).as_posix()
    return {"best": {"folder": name, "overrides": overrides, "value": value, "value_se": error}}


def _fail_outdated(results: Results) -> bool:
    """If an edit fell between two jobs, fail those before it. Return whether one did."""
    disputed = stamps.disputed(job.summary for job in results.jobs)
    for job in results.jobs if disputed else ():
        outdated = stamps.changed(job.summary["inputs"], Path.cwd())
        if job.summary["source"] != stamps.own_source():
            outdated.append("quicksense")
        if names := [name for name in disputed if name in outdated]:
            error = f"{', '.join(names)} changed during the sweep, after this job had run."
            status = storage.read_status(job.folder) | {"error": error}
            storage.write_json(job.folder / storage.STATUS, status)
    return bool(disputed)
