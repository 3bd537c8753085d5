"""Which devices run a simulation, and in batches of what size."""

import itertools
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax

from .batch import STRATA_PER_TILE, Layout
from .simulation import REPLICATE, Workload

_CPU_LANES = (64, 512)
_CPU_STATE_IN_CACHE = 10_000
_CPU_TILE_BYTES = 2**27
_GPU_MOST_LANES = 2**19
_GPU_MEMORY_SHARE = 4
# State updates in the longest batch that a core should take, which bounds the wait after Ctrl-C.
_CPU_BATCH_WORK = 8e9
_GPU_BATCH_WORK = 1e12
# The share by which each further stratum in a tile keeps the other lanes waiting.
_WAIT_PER_STRATUM = 0.03


class Workers(NamedTuple):
    """One thread per entry of `devices`, each running one batch at a time."""

    devices: list[Any]
    description: str

    @property
    def platform(self) -> str:
        return self.devices[0].platform


def available_workers() -> Workers:
    """Every local GPU, or else every core that this process may use.

    `jax.default_device` narrows the choice to that device.
    """
    chosen = jax.config.jax_default_device  # pyright: ignore[reportAttributeAccessIssue]
    devices = [chosen] if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)
    if devices[0].platform != "cpu":
        # A second thread keeps a GPU busy while the first reads its totals.
        return Workers(devices * 2, f"{len(devices)} x {devices[0].device_kind}")
    cores = usable_cores()
    threads = list(itertools.islice(itertools.cycle(devices), max(cores, len(devices))))
    as_devices = f" as {len(devices)} devices" if len(devices) > 1 else ""
    return Workers(threads, f"CPU, {cores} core{'s' * (cores > 1)}{as_devices}")


def usable_cores() -> int:
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    # Not every Slurm cluster binds a job to the cores that it was given.
    return min(cores, int(os.environ.get("SLURM_CPUS_PER_TASK") or cores))


def choose_layout(workload: Workload, device: Any) -> Layout:
    """Enough lanes to hide the cost of starting an operation, and few enough to fit."""
    if workload.whole_replicate:
        return Layout(device.platform, REPLICATE)
    lane_bytes = 4 * workload.stored
    if device.platform == "cpu":
        fewest, most = _CPU_LANES
        in_cache = min(max(_CPU_STATE_IN_CACHE // max(workload.state, 1), fewest), most)
        lanes = min(in_cache, _CPU_TILE_BYTES // lane_bytes)
    else:
        memory = (device.memory_stats() or {}).get("bytes_limit", 2**32)
        lanes = min(_GPU_MOST_LANES, memory // _GPU_MEMORY_SHARE // lane_bytes)
    return Layout(device.platform, 2 ** (max(lanes, 1).bit_length() - 1))


def largest_batch(workload: Workload, layout: Layout) -> int:
    """The most replicates that a batch should hold."""
    if workload.whole_replicate:
        return 1
    budget = _CPU_BATCH_WORK if layout.platform == "cpu" else _GPU_BATCH_WORK
    affordable = int(budget / (REPLICATE * workload.steps * max(workload.state, 1)))
    # The next size up that fills its tiles, with at most ten strata in each.
    sizes = [max(layout.lanes // strata, 1) for strata in STRATA_PER_TILE if strata <= 10]
    return min((size for size in sizes if size >= affordable), default=layout.lanes)


def split(replicates: range, lanes: int, largest: int, threads: int) -> Iterator[range]:
    """Cut `replicates` into batches that fill their tiles and keep the threads equally busy."""

    def rounds(strata: int) -> int:
        return -(-len(replicates) // (threads * min(largest, max(lanes // strata, 1))))

    strata = min(
        (strata for strata in STRATA_PER_TILE if strata <= lanes),
        key=lambda strata: rounds(strata) * (1 / strata + _WAIT_PER_STRATUM),
    )
    count = min(rounds(strata) * threads, len(replicates))
    for index in range(count):
        yield replicates[index * len(replicates) // count : (index + 1) * len(replicates) // count]
