"""One job: run the configured task unless its folder is up to date, and save its outcome."""

import datetime
import functools
import importlib
import importlib.metadata
import platform
import time
import traceback
import warnings
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from ...detectors.support import checks
from ...engine.files import replacing
from ...engine.montecarlo.checkpoints import checkpointing
from ...engine.montecarlo.driver import Interrupted
from ...engine.montecarlo.workers import available_workers
from ...optim.saving import save_detector
from .. import tasks
from ..cli import requested
from ..cli.building import call, with_ranges
from ..cli.messages import explain
from ..figures.catalogue import sheets_of
from ..figures.stored import Stored, save_figure_data
from . import inputs, launch, locks, machine, stamps, storage
from .launchers import is_from_submitit
from .loading import Job
from .objective import Objective, objective
from .outcome import Outcome
from .settings import Settings, resolve, starting_folder
from .storage import Row
from .tracking import tracked

_RECORDED_PACKAGES = ("quicksense", "jax", "jaxlib", "numpy", "scipy", "optax", "hydra-core")
_CHECKPOINT, _JOURNAL = "checkpoint.npz", "checkpoint.inputs"


def run_alone(config: DictConfig) -> None:
    folder = Path(HydraConfig.get().runtime.output_dir)
    locks.claim(folder)
    with requested.answering(config):
        summary, is_new = _ensure_results(resolve(config), folder, None)
    how = "Ran" if is_new else "Nothing has changed since this ran"
    print(f"{summary['report']}\n\n{how} on {summary['device']} in {summary['seconds']:.1f} s.")
    print(f"Results are in {folder}")
    if summary["interrupted"]:
        print("Stopped by Ctrl-C: the results hold what was finished by then.")
        if (folder / _CHECKPOINT).exists():
            print("To carry on, repeat the command with hydra.run.dir set to that folder.")
        raise KeyboardInterrupt


def run_in_sweep(config: DictConfig) -> Objective:
    """Leave the job's fate in its folder for the merge, so that a failure stops no other job.

    Returns its figure of merit, for a sweeper that optimises.
    """
    folder, sweep = Path(HydraConfig.get().runtime.output_dir), launch.current()
    assert sweep is not None
    if folder.samefile(sweep.folder):
        raise checks.InputError("hydra.sweep.subdir must give each job a folder of its own.")
    # A job on a cluster outlives a launch that is killed, and may still be at work here.
    with locks.locked(folder):
        return objective(_run_and_leave_fate(config, folder, sweep), sweep.directions)


def _run_and_leave_fate(
    config: DictConfig, folder: Path, sweep: launch.Launch
) -> dict[str, Any] | None:
    """Return the job's summary, unless it failed."""
    hydra = HydraConfig.get()
    overrides = list(hydra.overrides.task)

    def leave(error: str | None) -> None:
        status = {"launch": sweep.id, "number": hydra.job.num, "overrides": overrides}
        storage.write_json(folder / storage.STATUS, status | {"error": error})

    leave("It did not finish: it was interrupted or killed.")
    try:
        with machine.own_share(sweep), requested.answering(config):
            summary, is_new = _ensure_results(resolve(config), folder, Path(sweep.folder))
    except (Exception, SystemExit) as error:
        if is_from_submitit(error):
            if isinstance(error, SystemExit):
                raise
            cause = "It ran out of time too often to be requeued. Its checkpoint is kept."
        elif (cause := explain(error)) is None:
            cause = f"{type(error).__name__}: {error} (see traceback.txt in its folder)"
            (folder / "traceback.txt").write_text(traceback.format_exc(), "utf-8")
        leave(cause)
        summary, fate = None, "failed"
    else:
        if summary["interrupted"]:
            raise KeyboardInterrupt
        leave(None)
        fate = f"{summary['seconds']:.1f} s" if is_new else "up to date"
    print(f"#{hydra.job.num} {' '.join(overrides)}: {fate}", flush=True)
    return summary


def _ensure_results(
    settings: Settings, folder: Path, sweep: Path | None
) -> tuple[dict[str, Any], bool]:
    """Return the folder's summary, and whether the task had to run."""
    fingerprint, draws = settings.fingerprint(), settings.figures
    if draws is None:
        draws = sweep is None or settings.tracking.is_on
    old = storage.finished_summary(folder)
    old = old if old and _is_current(old, fingerprint) else None
    if old and draws and (old["figures"], old["titles"]) != (True, settings.titles):
        old = _with_figures(
            Job(folder, {}, old, storage.read_rows(folder / storage.RESULTS)), {}, settings.titles
        )
    if old:
        if settings.tracking.is_on and not any(folder.glob("wandb/*run-*")):
            with tracked(settings.tracking, settings.config, folder, sweep):
                pass
        return old, False

    machine.cache_compiled_code()
    if not inputs.is_current(folder / _JOURNAL, starting_folder()):
        _drop_checkpoint(folder)
    with tracked(settings.tracking, settings.config, folder, sweep):
        started, clock = datetime.datetime.now().astimezone(), time.perf_counter()
        with (
            checkpointing(folder / _CHECKPOINT, fingerprint),
            inputs.watching(settings.task_keys, starting_folder(), folder / _JOURNAL) as read,
        ):
            outcome = _run_task(settings.task_keys)
        details = {
            "report": outcome.text,
            "headline": outcome.headline,
            "interrupted": outcome.interrupted,
            "seed": settings.config["seed"],
            "device": available_workers().description,
            "started": started.isoformat(timespec="seconds"),
            "seconds": round(time.perf_counter() - clock, 3),
            "versions": _versions(),
            "overrides": list(HydraConfig.get().overrides.task),
            "config": settings.config,
            "fingerprint": fingerprint,
            "source": stamps.own_source(),
            "inputs": read,
            "title": outcome.title,
            "sample_rate": outcome.rate,
            "figures": False,
            "titles": settings.titles,
        }
        summary = _save(outcome, details, folder, draws)
        if draws:
            job = Job(folder, {}, summary, outcome.rows)
            summary = _with_figures(job, outcome.tables, settings.titles) or summary
    return summary, True


def _with_figures(job: Job, tables: dict[str, list[Row]], titles: bool) -> dict[str, Any] | None:
    """Draw from what the folder stores and return its summary, or None if that is too little."""
    if not (sheets := sheets_of(Stored(job, tables))):
        return job.summary
    if not all(sheets.values()):
        return None
    # Matplotlib takes longer to load than many tasks do to run.
    from ..figures.writing import write_job

    return write_job(job, sheets, titles)


def _is_current(summary: dict[str, Any], fingerprint: str) -> bool:
    if summary.get("fingerprint") != fingerprint or "keys" not in summary:
        return False
    return not (summary["interrupted"] or stamps.changed(summary["inputs"], starting_folder()))


def _drop_checkpoint(folder: Path) -> None:
    for name in (_CHECKPOINT, _JOURNAL):
        (folder / name).unlink(missing_ok=True)


@functools.cache
def _versions() -> dict[str, str]:
    packages = {name: importlib.metadata.version(name) for name in _RECORDED_PACKAGES}
    return {"python": platform.python_version()} | packages


def _run_task(keys: dict[str, Any]) -> Outcome:
    name = checks.choice("task", keys.pop("task"), tasks.NAMES)
    with warnings.catch_warnings(action="ignore", category=Interrupted):
        outcome = call(
            importlib.import_module(f"{tasks.__name__}.{name}").run, with_ranges(keys), ""
        )
    if not (outcome.interrupted or any(row.get("realizations") for row in outcome.rows)):
        requested.refuse_unused(
            "realizations",
            reason="the answer is exact",
            remedy="choose a method or estimator that simulates",
            depends_on=tasks.DECIDING_EXACTNESS,
        )
    return outcome


def _save(outcome: Outcome, details: dict[str, Any], folder: Path, draws: bool) -> dict[str, Any]:
    old_files = storage.read_json(folder / storage.SUMMARY).get("files", [])
    # The summary marks a finished folder, so it goes first and comes back last.
    for name in (storage.SUMMARY, *old_files):
        (folder / Path(name).name).unlink(missing_ok=True)
    tables = {storage.RESULTS: outcome.rows} | {
        f"{name}.csv": rows for name, rows in outcome.tables.items()
    }
    for name, rows in tables.items():
        storage.write_rows(folder / name, rows, outcome.columns if name == storage.RESULTS else ())
    for name, saved in outcome.detectors.items():
        save_detector(folder / name, *saved)
    for name, text in outcome.documents.items():
        with replacing(folder / name) as file:
            file.write(text.encode())
    files = [*tables, *outcome.detectors, *outcome.documents]
    if draws:
        files += save_figure_data(folder, outcome.figure_data())
    summary = storage.write_summary(folder, outcome.answer | details | {"files": files})
    if not outcome.interrupted:
        _drop_checkpoint(folder)
    return summary
