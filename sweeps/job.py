"""One job: run the configured task, save its outcome and print the answer."""

import datetime
import importlib
import importlib.metadata
import platform
import time
import warnings
from pathlib import Path
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from ..engine.driver import Interrupted
from ..engine.workers import available_workers
from . import storage
from .building import call
from .figures import save_figure
from .outcome import Outcome

_RECORDED_PACKAGES = ("quicksense", "jax", "jaxlib", "numpy", "scipy", "optax", "hydra-core")


def run_job(config: DictConfig) -> None:
    folder = Path(HydraConfig.get().runtime.output_dir)
    settings = cast(
        dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    )
    started, clock = datetime.datetime.now().astimezone(), time.perf_counter()
    task = importlib.import_module(f".tasks.{settings['task']}", __package__)
    with warnings.catch_warnings(action="ignore", category=Interrupted):
        outcome: Outcome = call(
            task.run, {key: settings[key] for key in settings if key != "task"}, ""
        )
    device = available_workers().description
    print(outcome.text, flush=True)
    summary = outcome.answer | {
        "interrupted": outcome.interrupted,
        "seed": settings["seed"],
        "device": device,
        "started": started.isoformat(timespec="seconds"),
        "seconds": round(time.perf_counter() - clock, 3),
        "versions": {"python": platform.python_version()}
        | {name: importlib.metadata.version(name) for name in _RECORDED_PACKAGES},
        "config": settings,
    }
    # The summary marks a finished folder, so it goes first and comes back last.
    (folder / storage.SUMMARY).unlink(missing_ok=True)
    storage.write_rows(folder / storage.RESULTS, outcome.rows)
    for name, figure in outcome.figures.items():
        save_figure(figure, folder / name)
    storage.write_json(folder / storage.SUMMARY, summary)
    print(f"\nRan on {device} in {summary['seconds']:.1f} s. Results are in {folder}")
    if outcome.interrupted:
        print("Stopped by Ctrl-C: the results hold the realizations finished by then.")
        raise KeyboardInterrupt
