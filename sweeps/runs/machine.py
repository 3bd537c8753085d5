"""A job's use of its machine: the cache of compiled code, and its share of cores or GPUs."""

import contextlib
import itertools
import os
import time
from collections.abc import Iterator
from pathlib import Path

import filelock
import jax

from .launch import Launch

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
    """Wait for a GPU, or a share of the cores, that no other job of the sweep is using."""
    if launch.side_by_side == 1:
        yield
        return
    # Each process would otherwise reserve three quarters of every GPU.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", str(0.8 / launch.side_by_side))
    if jax.default_backend() != "cpu":
        devices = jax.local_devices()
        with _free_slot(launch, len(devices)) as slot, jax.default_device(devices[slot]):
            yield
    elif hasattr(os, "sched_getaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        slots = min(launch.side_by_side, len(cores))
        with _free_slot(launch, slots) as slot:
            # Threads inherit their cores from this one, and the driver starts its own for each run.
            os.sched_setaffinity(0, cores[slot::slots])
            try:
                yield
            finally:
                os.sched_setaffinity(0, cores)
    else:
        with _free_slot(launch, 1):
            yield


@contextlib.contextmanager
def _free_slot(launch: Launch, slots: int) -> Iterator[int]:
    """The system frees a lock when its process dies, so a killed job holds nobody up."""
    folder = Path(launch.folder) / ".slots"
    folder.mkdir(exist_ok=True)
    for slot in itertools.cycle(range(slots)):
        lock = filelock.FileLock(folder / str(slot), blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            time.sleep(0.2 / slots)
            continue
        try:
            yield slot
        finally:
            lock.release()
        return
