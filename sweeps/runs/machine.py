"""A job's use of its machine: the cache of compiled code, and its share of cores or GPUs."""

import contextlib
import functools
import os
import time
from collections.abc import Iterator
from pathlib import Path

import filelock
import jax

from .launch import Launch
from .launchers import VISIBLE_GPUS

_SHORTEST_CACHED_COMPILE = 0.1


def private_folder(name: str) -> Path | None:
    """A folder in the user's cache that nobody else can write to, if there can be one."""
    try:
        root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "quicksense"
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Whoever can write compiled code here can run it as this user.
        if hasattr(os, "getuid") and (
            root.stat().st_uid != os.getuid() or root.stat().st_mode & 0o022
        ):
            return None
        (root / name).mkdir(mode=0o700, exist_ok=True)
    except (OSError, RuntimeError):
        return None
    return root / name


def cache_compiled_code() -> None:
    """Turn on JAX's persistent cache, unless the user has chosen a folder for it."""
    if not jax.config.values["jax_compilation_cache_dir"] and (folder := private_folder("jax")):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", _SHORTEST_CACHED_COMPILE)
    # On AVX-512, this release prints pages about a wrong CPU whenever it loads cached code. They
    # are false, as the cache's key holds the CPU's features. Real failures still raise.
    is_noisy = jax.__version__ == "0.10.1" and jax.default_backend() == "cpu"
    if is_noisy and jax.config.values["jax_logging_level"] in (None, "NOTSET"):
        jax.config.update("jax_logging_level", "CRITICAL")


@contextlib.contextmanager
def own_share(launch: Launch) -> Iterator[None]:
    """Wait for GPUs, or a share of the cores, that no other job of the sweep is using."""
    if launch.gpus:
        _keep_gpus(launch.folder, tuple(launch.gpus), launch.side_by_side)
        yield
    elif launch.side_by_side == 1:
        yield
    else:
        cores = sorted(os.sched_getaffinity(0))
        slots = min(launch.side_by_side, len(cores))
        slot, lock = _free_slot(launch.folder, slots)
        try:
            # Threads inherit their cores from this one, and the driver starts its own for each run.
            os.sched_setaffinity(0, cores[slot::slots])
            yield
        finally:
            os.sched_setaffinity(0, cores)
            lock.release()


@functools.cache
def _keep_gpus(sweep: str, gpus: tuple[str, ...], slots: int) -> filelock.BaseFileLock:
    """Show JAX only this process's cards, before it starts.

    JAX holds their memory until the process ends, and so the cache holds their lock.
    """
    slot, lock = _free_slot(sweep, slots)
    os.environ[VISIBLE_GPUS] = ",".join(gpus[slot::slots])
    return lock


def _free_slot(sweep: str, slots: int) -> tuple[int, filelock.BaseFileLock]:
    """The system frees a lock when its process dies, so a killed job holds nobody up."""
    folder = Path(sweep) / ".slots"
    folder.mkdir(exist_ok=True)
    while True:
        for slot in range(slots):
            lock = filelock.FileLock(folder / str(slot), blocking=False)
            with contextlib.suppress(filelock.Timeout):
                lock.acquire()
                return slot, lock
        time.sleep(0.2)
