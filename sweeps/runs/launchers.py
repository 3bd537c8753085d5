"""What Hydra's launchers need to share a machine, and to stop a job that will run again."""

import importlib.util
import os
import subprocess
import sys
import traceback

from omegaconf import DictConfig, read_write

VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"
_COUNT_GPUS = "import jax; print(sum(each.platform == 'gpu' for each in jax.local_devices()))"


def limit_local_jobs(hydra: DictConfig, jobs: int | None) -> tuple[int, list[str]]:
    """Have no more jobs started at once than this machine has GPUs, or else cores.

    A job that waited would hold memory and use up its time limit. Returns how many run side by
    side, and the GPUs that they divide.
    """
    launcher, sweeper = hydra.launcher, hydra.sweeper
    is_submitit = launcher._target_.endswith("LocalLauncher")
    if not is_submitit and launcher.get("n_jobs", 1) == 1:
        return 1, []
    gpus = _usable_gpus(launcher.get("gpus_per_node"))
    # Optuna's sweeper calls the size of its batches n_jobs.
    batch_key = "max_batch_size" if "max_batch_size" in sweeper else "n_jobs"
    cores, workers = _core_count(), launcher.get("n_jobs")
    if workers is not None and workers < 0:
        # joblib counts back from -1, which is every core.
        workers = max(cores + 1 + workers, 1)
    limits = jobs, sweeper.get(batch_key), workers, len(gpus) or cores
    side_by_side = min(limit for limit in limits if limit is not None and limit > 0)
    node, key = (sweeper, batch_key) if is_submitit else (launcher, "n_jobs")
    if key in node:
        with read_write(node):
            node[key] = side_by_side
    return side_by_side, gpus


def is_from_submitit(error: BaseException) -> bool:
    """Whether its signal handler raised this: an exit to requeue the job, or an error to end it."""
    modules = (
        frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)
    )
    return "submitit.core.job_environment" in modules


def _core_count() -> int:
    """Where a job cannot be kept to some of the cores, they count as one."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1


def _usable_gpus(asked: int | None) -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    count = _gpu_count()
    if asked is not None and not 0 <= asked <= count:
        sys.exit(
            f"quicksense: hydra.launcher.gpus_per_node is {asked}, but JAX finds {count} GPUs on "
            "this machine. Drop it to use all that there are."
        )
    chosen = os.environ.get(VISIBLE_GPUS)
    names = chosen.split(",") if chosen else list(map(str, range(count)))
    return names[: count if asked is None else asked]


def _gpu_count() -> int:
    """Another process asks JAX, as this one would then hold memory on every card."""
    if importlib.util.find_spec("jax_plugins") is None:
        return 0
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    command = [sys.executable, "-c", _COUNT_GPUS]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"quicksense: JAX could not list this machine's GPUs.\n{done.stderr}")
    return int(done.stdout.split()[-1])
