"""The devices that run kernels, and the threads that feed them."""

import collections
import contextlib
import itertools
import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Self, TypeVar

import jax

from ..kernels.compiler import compiled

Answer = TypeVar("Answer")

# Mosaic GPU is made for Hopper, which has compute capability 9, and later.
_OLDEST_FUSED = 9
_SETTINGS = [value for value in vars(jax).values() if isinstance(value, type(jax.enable_x64))]
"""JAX's context managers, such as `jax.default_matmul_precision`, which act on one thread."""


class Workers(NamedTuple):
    """One thread per entry of `devices`, each running one batch at a time."""

    devices: list[Any]
    description: str
    platform: str
    """The kind of processor that kernels and tiles are shaped for."""

    @property
    def processors(self) -> int:
        """How many batches really run at once."""
        return len(self.devices) if self.platform == "cpu" else len(set(self.devices))

    def kernel(self, function: Callable[..., Any], *static_argnames: str) -> Any:
        device = self.devices[0]
        backend = "cuda" if _is_cuda(device) else device.platform
        return compiled(function, self.platform, backend, *static_argnames)


def available_workers() -> Workers:
    """Every local GPU, or else every core that this process may use.

    `jax.default_device` narrows the choice to that device.
    """
    chosen = jax.default_device.value
    devices = [chosen] if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)
    platform = platform_of(devices[0])
    if platform != "cpu":
        # A second thread keeps a GPU busy while the first reads its totals.
        return Workers(devices * 2, f"{len(devices)} x {devices[0].device_kind}", platform)
    cores = usable_cores()
    threads = list(itertools.islice(itertools.cycle(devices), max(cores, len(devices))))
    description = "CPU, 1 core" if cores == 1 else f"CPU, {cores} cores"
    if len(devices) > 1:
        description += f" as {len(devices)} devices"
    return Workers(threads, description, platform)


def platform_of(device: Any) -> str:
    """Either "cpu", "gpu", or "fused" for a GPU that can also run a realization as one thread."""
    if device.platform == "cpu":
        return "cpu"
    is_recent = _is_cuda(device) and float(device.compute_capability) >= _OLDEST_FUSED
    return "fused" if is_recent else "gpu"


def _is_cuda(device: Any) -> bool:
    return "cuda" in device.client.platform_version.lower()


def usable_cores() -> int:
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    # Not every Slurm cluster binds a job to the cores that it was given.
    return min(cores, int(os.environ.get("SLURM_CPUS_PER_TASK") or cores))


class Threads:
    """Threads that each keep to one device, under the JAX settings of the thread that made them.

    A kernel that is given NumPy arrays runs on the device of the thread that calls it.
    """

    def __init__(self, workers: Workers) -> None:
        self.count = len(workers.devices)
        self._own = threading.local()
        unclaimed = queue.SimpleQueue()
        for device in workers.devices:
            unclaimed.put(device)
        settings = {setting: setting.value for setting in _SETTINGS}

        def claim_device() -> None:
            wanted = settings | {jax.default_device: unclaimed.get()}
            self._own.settings = {key: value for key, value in wanted.items() if key.value != value}

        self._executor = ThreadPoolExecutor(self.count, "quicksense", claim_device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def submit(self, work: Callable[..., Answer], *arguments: Any) -> Future[Answer]:
        return self._executor.submit(self._run, work, arguments)

    def map(self, work: Callable[[Any], Answer], items: Iterable[Any]) -> Iterator[Answer]:
        """Yield the answers in order. Only a few are held at once, however many the items."""
        futures = (self.submit(work, item) for item in items)
        pending = collections.deque(itertools.islice(futures, 2 * self.count))
        while pending:
            answer = pending.popleft().result()
            pending.extend(itertools.islice(futures, 1))
            yield answer

    def _run(self, work: Callable[..., Answer], arguments: tuple[Any, ...]) -> Answer:
        with contextlib.ExitStack() as stack:
            for setting, value in self._own.settings.items():
                stack.enter_context(setting(value))
            return work(*arguments)
