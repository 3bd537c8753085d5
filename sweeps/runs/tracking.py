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

_CONNECT_SECONDS = 20
_UPLOAD_SECONDS = 60
_PROGRESS_SECONDS = 1.0
_NOT_LOGGED = ("config", "files", "inputs", "digests", "keys")


@dataclasses.dataclass(frozen=True)
class Tracking:
    """The config's `wandb` node."""

    mode: str
    project: str
    entity: str | None
    group: str | None
    tags: list[str]

    def __post_init__(self) -> None:
        checks.choice("wandb.mode", self.mode, ("disabled", "online", "offline"))
        checks.instance("wandb.tags", self.tags, list, "'wandb.tags=[a,b]'")

    @property
    def is_on(self) -> bool:
        return self.mode != "disabled"


@contextlib.contextmanager
def tracked(
    tracking: Tracking, config: dict[str, Any], folder: Path, sweep: Path | None
) -> Iterator[None]:
    """Make the block one W&B run, which gets the folder's results or is marked as failed."""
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
            project=str(tracking.project),
            entity=tracking.entity,
            group=str(tracking.group or "") or (sweep and f"{sweep.parent.name}_{sweep.name}"),
            tags=[str(tag) for tag in tracking.tags],
            job_type=config["task"],
            name=folder.name,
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
        # A copy, where `run.save` would leave a link that dangles on another machine.
        shutil.copy(path := folder / name, run.dir)
        if path.suffix == ".png":
            logged[path.stem] = wandb.Image(str(path))
        elif path.suffix == ".csv" and (rows := storage.read_rows(path)):
            data: list[Any] = [list(row.values()) for row in rows]
            logged[path.stem] = wandb.Table(list(rows[0]), data, allow_mixed_types=True)
    # Tables are staged there, and would otherwise be missing from a copy of the folder.
    with mock.patch.dict(os.environ, WANDB_DATA_DIR=str(folder / "wandb" / "data")):
        run.log(logged)
    run.summary.update({key: summary[key] for key in summary if key not in _NOT_LOGGED})
    return int(summary["interrupted"])
