"""Compile every kind of kernel for an H100, on any machine, and check what it would launch.

It runs nothing and times nothing. It needs JAX's CUDA plugin, but no card.
"""

import argparse
import functools
import math
import multiprocessing
import re
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import jax
from gpu_jobs import JOBS, RECORDING_JOBS, SMALL, burst_recording, recording_jobs
from jax.experimental import topologies
from timing import header, row

from quicksense.engine.kernels.compiler import compiled
from quicksense.engine.montecarlo.layout import Layout
from quicksense.engine.montecarlo.simulation import REPLICATE
from quicksense.engine.montecarlo.workers import Threads, Workers, usable_cores

# NVIDIA's data sheet for the H100 SXM, with CUDA 13. Loops in graphs need the versions.
H100 = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "registers_per_core_limit": 2**16,
    "registers_per_block_limit": 2**16,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "shared_memory_per_core": 228 * 2**10,
    "l2_cache_size": 50 * 2**20,
    "device_memory_size": 79 * 2**30,
    "memory_bandwidth": 3350 * 10**9,
    "cuda_compute_capability": "{ major: 9 feature_extension: ACCELERATED_FEATURES }",
    "driver_version": '"13.0.0"',
    "runtime_version": '"13.0.0"',
    "compile_time_toolkit_version": '"13.0.0"',
}
# Two batches run at once, in the three quarters of an 8 GB card that JAX takes.
MOST_BYTES = 0.75 * 8e9 / 2

FUSED_ONLY = {"measure", "rare_alarms", "recurrent"}
"""Their XLA form is slow to compile, and repeats that of another job."""


class Loop(NamedTuple):
    launches: int
    """In one pass, without the loops inside it."""
    depth: int
    has_inner: bool
    waits_for_host: bool


class Kernel(BaseException):
    """Ends a job at its first kernel, with what the compiler made of that."""

    def __init__(self, used_lanes: float | None, thunks: str, memory: int, is_fused: bool) -> None:
        self.used_lanes, self.memory, self.loops = used_lanes, memory, loops(thunks)
        self.is_fused = is_fused


def h100() -> Any:
    fields = " ".join(f"{name}: {value}" for name, value in H100.items())
    target = (
        f'gpu_device_info {{ {fields} }} platform_name: "CUDA" runtime_version {{ major: 13 }} '
        'dnn_version_info { major: 9 minor: 10 } device_description_str: "NVIDIA H100 80GB HBM3"'
    )
    return topologies.get_topology_desc(platform="cuda", target_config=target, topology="1x1x1")


def compile_instead(workers: Workers, function: Callable[..., Any], *static_argnames: str) -> Any:
    """Stands in for `Workers.kernel`."""
    sharding = jax.sharding.SingleDeviceSharding(h100().devices[0])
    jitted = compiled(function, workers.platform, "cuda", *static_argnames)

    def on_h100(leaf: Any) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding)

    def kernel(*arguments: Any, **static: Any) -> None:
        shapes = jax.tree.map(on_h100, jax.eval_shape(lambda: arguments))
        with tempfile.TemporaryDirectory() as folder:
            executable = jitted.lower(*shapes, **static).compile({"xla_dump_to": folder})
            thunks = next(Path(folder).glob("*thunk_sequence_after_thunk_passes*")).read_text()
        memory = executable.memory_analysis()
        sizes = (getattr(memory, f"{x}_size_in_bytes") for x in ("temp", "argument", "output"))
        used = used_share(static.get("layout"), arguments[-1])
        raise Kernel(used, thunks, sum(sizes), "mosaic_gpu" in executable.as_text())

    return kernel


def used_share(layout: Layout | None, replicates: Any) -> float | None:
    """The share of a batch's lanes that hold a realization of their own."""
    if layout is None or replicates * REPLICATE < SMALL:
        return None
    return (
        max(n * replicates for n in layout.strata if n * replicates <= layout.lanes) / layout.lanes
    )


def first_kernel(platform: str, call: Callable[[], Any]) -> Kernel:
    def at_once(_: Threads, work: Callable[..., Any], *arguments: Any) -> Any:
        return work(*arguments)

    with (
        mock.patch("quicksense.engine.montecarlo.workers.platform_of", return_value=platform),
        mock.patch("quicksense.engine.montecarlo.driver.warm_up"),
        mock.patch.object(Workers, "kernel", compile_instead),
        mock.patch.object(Threads, "submit", at_once),
    ):
        try:
            call()
        except Kernel as kernel:
            return kernel
    raise AssertionError("The job ran no kernel.")


def loops(thunks: str) -> list[Loop]:
    """Read XLA's indented list of what the program launches."""
    steps = [(len(indent), kind) for indent, kind in re.findall(r"^( *)\d+: k(\w+)", thunks, re.M)]
    parents: list[list[int]] = []
    above: list[int] = []
    for place, (depth, _) in enumerate(steps):
        above = [outer for outer in above if steps[outer][0] < depth]
        parents.append(above)
        above = [*above, place]

    def enclosing(place: int, kind: str) -> list[int]:
        return [outer for outer in parents[place] if steps[outer][1] == kind]

    found = []
    for place in (place for place, (_, kind) in enumerate(steps) if kind == "While"):
        kinds = [steps[n][1] for n in range(len(steps)) if enclosing(n, "While")[-1:] == [place]]
        launches = sum(kind not in ("While", "CommandBuffer", "Conditional") for kind in kinds)
        depth, is_in_graph = len(enclosing(place, "While")), enclosing(place, "CommandBuffer")
        found.append(Loop(launches, depth, "While" in kinds, not is_in_graph))
    return found


def check(name: str, platform: str, size: int | None) -> list[object]:
    """A kernel's row, whose last cell names any limits that it is over."""
    job = JOBS.get(name)
    with tempfile.TemporaryDirectory() as folder:
        if job is None:
            call = recording_jobs(burst_recording(Path(folder), 10**6))[name]
        else:
            call = functools.partial(job.run, size or job.large)
        kernel = first_kernel(platform, call)
    # An outermost loop with others inside it takes a tile or a slab of a recording in each pass.
    inner = [loop for loop in kernel.loops if loop.depth > 0 or not loop.has_inner]
    deepest = max((loop.depth for loop in inner), default=0)
    launches = max((loop.launches for loop in inner if loop.depth == deepest), default=0)
    # A thread runs its own loops, and launches nothing.
    launches = 0 if kernel.is_fused and deepest == 0 else launches
    waits = sum(loop.waits_for_host for loop in inner)
    faults = {
        "launches": job is not None and launches > (job.most_launches or math.inf),
        "waits": waits > 0,
        "memory": kernel.memory > MOST_BYTES,
        "idle lanes": (kernel.used_lanes or 1) < 1 / 3,
        "loop outside the threads": kernel.is_fused and launches > 0,
        "not fused": platform == "fused" and job is not None and job.fuses and not kernel.is_fused,
    }
    used = "" if kernel.used_lanes is None else f"{kernel.used_lanes:.0%}"
    verdict = ", ".join(fault for fault, is_found in faults.items() if is_found)
    form = "threads" if kernel.is_fused else "XLA"
    count = f"{size or job.large:,}" if job else ""
    return [name, count, form, used, launches or "", waits, f"{kernel.memory / 1e9:.2f}", verdict]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    every = [*JOBS, *RECORDING_JOBS]
    parser.add_argument("--jobs", nargs="+", choices=every, default=every)
    cases = []
    for name in parser.parse_args().jobs:
        if name not in JOBS or JOBS[name].fuses:
            cases.append((name, "fused", SMALL))
        # Without threads, as on an older card, a kernel takes the most launches and memory.
        if name in JOBS and name not in FUSED_ONLY:
            cases.append((name, "gpu", None))
    columns = "Job", "Realizations", "Form", "Lanes in use", "Launches in the innermost loop"
    header(*columns, "Loops that wait for the host", "Memory (GB)", "Over its limit")
    is_over = False
    with ProcessPoolExecutor(usable_cores(), multiprocessing.get_context("spawn")) as pool:
        for cells in pool.map(check, *zip(*cases, strict=True)):
            row(*cells)
            is_over |= bool(cells[-1])
    sys.exit("Some kernels are over their limits." if is_over else 0)


if __name__ == "__main__":
    main()
