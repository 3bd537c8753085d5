"""The options with which engine kernels are compiled."""

import functools
from collections.abc import Callable
from typing import Any

import jax

# xla_cpu_copy_insertion_use_region_analysis would save copies, but miscompiles nested loops.
_CPU_OPTIONS = {
    # JAX 0.10.2 to 0.12.0 give wrong sums from this fusion, without an error. The package excludes
    # those releases; this also protects an install made with --no-deps.
    "xla_cpu_experimental_ynn_fusion_type": "",
    # XLA leaves half of an AVX-512 register empty unless told otherwise.
    "xla_cpu_prefer_vector_width": 512,
    # Every core already has a batch of its own, so splitting an operation only adds hand-overs.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}


@functools.cache
def compiled(function: Callable[..., Any], platform: str, *static_argnames: str) -> Any:
    """`jax.jit(function)` with the platform's options. It changes no global setting."""
    options = _CPU_OPTIONS if platform == "cpu" else None
    return jax.jit(function, static_argnames=static_argnames, compiler_options=options)
