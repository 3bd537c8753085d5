"""Weights & Biases. The files in a job's folder are the record, and nothing here may cost them."""

import contextlib
import dataclasses
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...detectors.support import checks
from ...engine.montecarlo import progress
from . import storage
from .objective import only_value

_CONNECT_SECONDS = 20
_UPLOAD_SECONDS = 60
_PROGRESS_SECONDS = 1.0
_NOT_LOGGED = ("config", "files", "inputs", "digests", "keys")


@dataclasses.dataclass(frozen=True)
class Tracking:
    """The config's `wandb` node."""

    mode: str
    project: str | None
    entity: str | None
    group: str | None
    tags: list[str]

    def __post_init__(self) -> None:
        checks.choice("wandb.mode", self.mode, ("disabled", "online", "offline"))
        checks.instance("wandb.tags", self.tags, list, "'wandb.tags=[a,b]'")
        if _is_under_agent() and not self.is_on:
            raise checks.InputError(
                "A W&B agent started this job, and would get no result as wandb.mode is disabled. "
                "Add wandb.mode=online to the sweep's command."
            )

    @property
    def is_on(self) -> bool:
        return self.mode != "disabled"


@contextlib.contextmanager
def tracked(
    tracking: Tracking, config: dict[str, Any], folder: Path, sweep: Path | None
) -> Iterator[None]:
    """Make the block one W&B run, which gets the folder's results or is marked as failed."""
    if _is_under_agent() and sweep is not None:
        raise checks.InputError(
            "A W&B agent started this sweep as one run, which its jobs cannot share. Give the "
            "agent a command for one job, without -m."
        )
    run = _start(tracking, config, folder, sweep) if tracking.is_on else None
    if run is None:
        yield
        return
    token, exit_code = progress.listener.set(_Listener(run)), 1
    try:
        yield
        with _tolerated("could not take the results"):
            exit_code = _log_results(run, folder)
    except Exception as error:
        run.summary["error"] = str(error)
        raise
    finally:
        progress.listener.reset(token)
        with _tolerated(
            f"did not finish uploading; later, run `wandb sync {Path(run.dir).parent}`"
        ):
            run.finish(exit_code)


def _is_under_agent() -> bool:
    return bool(os.environ.get("WANDB_SWEEP_ID"))


def _chosen(key: Any, variable: str, default: str | None) -> str | None:
    """A key that is set comes first. With None, W&B reads its own variable."""
    if key is not None:
        return str(key)
    return None if os.environ.get(variable) else default


@contextlib.contextmanager
def _tolerated(problem: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        reason = str(error).partition("\n")[0]
        print(f"quicksense: W&B {problem} ({reason}).", file=sys.stderr)


def _start(tracking: Tracking, config: dict[str, Any], folder: Path, sweep: Path | None) -> Any:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    sweep_name = None if sweep is None else f"{sweep.parent.name}_{sweep.name}"

    def start(mode: Any) -> Any:
        settings = wandb.Settings(
            mode=mode,
            console="off",
            silent=mode == "offline",
            save_code=False,
            init_timeout=_CONNECT_SECONDS,
            finish_timeout=_UPLOAD_SECONDS,
            finish_timeout_raises=True,
        )
        return wandb.init(
            project=_chosen(tracking.project, "WANDB_PROJECT", "quicksense"),
            entity=_chosen(tracking.entity, "WANDB_ENTITY", None),
            group=_chosen(tracking.group, "WANDB_RUN_GROUP", sweep_name),
            tags=[str(tag) for tag in tracking.tags] or None,
            job_type=_chosen(None, "WANDB_JOB_TYPE", config["task"]),
            name=_chosen(None, "WANDB_NAME", folder.name),
            config=config,
            dir=folder,
            reinit="create_new",
            settings=settings,
        )

    if tracking.mode == "online":
        with _tolerated("cannot be reached or has no key, so this run is kept for `wandb sync`"):
            if not wandb.login(verify=False, prompt=False):
                raise LookupError("run `wandb login`, or set WANDB_API_KEY")
            return start("online")
    with _tolerated("could not start, so this run is not tracked"):
        return start("offline")


class _Listener:
    """Logs every tuning step, and other progress about once a second."""

    def __init__(self, run: Any) -> None:
        self.run, self.logged_at = run, 0.0

    def __call__(self, label: str, now: progress.Progress) -> None:
        is_due = abs(now.seconds - self.logged_at) >= _PROGRESS_SECONDS
        if now.metrics or is_due or now.realizations == now.planned:
            self.logged_at = now.seconds
            values = {"realizations": now.realizations, "planned": now.planned, **now.metrics}
            with _tolerated("could not take a progress report"):
                self.run.log({f"{label}/{name}": value for name, value in values.items()})


def _log_results(run: Any, folder: Path) -> int:
    """Send what the folder holds, and return the run's exit code."""
    from unittest import mock

    import wandb

    summary, logged = storage.read_json(folder / storage.SUMMARY), {}
    for name in (*summary["files"], storage.SUMMARY):
        # W&B uploads only what it is told of. Told of the original, it would keep a link, which
        # dangles on another machine.
        copy = shutil.copy(path := folder / name, run.dir)
        run.save(copy, base_path=run.dir, policy="end", glob=False)
        if path.suffix == ".png":
            logged[path.stem] = wandb.Image(str(path))
        elif path.suffix == ".csv" and (rows := storage.read_rows(path)):
            data: list[Any] = [list(row.values()) for row in rows]
            logged[path.stem] = wandb.Table(list(rows[0]), data, allow_mixed_types=True)
    if pair := only_value(summary):
        logged["objective"], logged["objective_se"] = pair
    # Tables are staged there, and would otherwise be missing from a copy of the folder.
    with mock.patch.dict(os.environ, WANDB_DATA_DIR=str(folder / "wandb" / "data")):
        run.log(logged)
    run.summary.update({key: summary[key] for key in summary if key not in _NOT_LOGGED})
    return int(summary["interrupted"])
