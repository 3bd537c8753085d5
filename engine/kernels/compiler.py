"""How engine kernels are compiled for each processor."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from ...detectors.support.processor import tracing_for

OPTIONS: dict[str, dict[str, Any]] = {
    # xla_cpu_copy_insertion_use_region_analysis would save copies, but miscompiles nested loops.
    "cpu": {
        # JAX 0.10.2 to 0.12.0 give wrong sums from this fusion, without an error. The package
        # excludes those releases; this also protects an install made with --no-deps.
        "xla_cpu_experimental_ynn_fusion_type": "",
        # XLA leaves half of an AVX-512 register empty unless told otherwise.
        "xla_cpu_prefer_vector_width": 512,
        # Every core has a batch of its own, so splitting an operation only adds hand-overs.
        "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    },
    "cuda": {
        # A kernel becomes one CUDA graph, loops included, so that no loop waits for the host.
        "xla_gpu_enable_command_buffer": (
            "FUSION,CUBLAS,CUBLASLT,CUSTOM_CALL,DYNAMIC_SLICE_FUSION,CONDITIONAL,WHILE"
        ),
        "xla_gpu_graph_min_graph_size": 1,
        # Choosing code by timing it would change the order of sums from one process to the next.
        "xla_gpu_autotune_level": 0,
        # Untuned, cuBLAS is several times as fast in float32 as the products that XLA generates.
        "xla_gpu_enable_triton_gemm": False,
    },
}


@functools.cache
def compiled(
    function: Callable[..., Any], platform: str, backend: str, *static_argnames: str
) -> Any:
    """`jax.jit(function)`, traced for `platform`, with the options of `backend`.

    It changes no global setting.
    """

    @functools.wraps(function)
    def traced(*arguments: Any, **keywords: Any) -> Any:
        # A GPU would otherwise multiply the matrices of a user's network to three digits.
        precision = jax.default_matmul_precision.value or "highest"
        with tracing_for(platform), jax.default_matmul_precision(precision):
            return function(*arguments, **keywords)

    return jax.jit(traced, static_argnames=static_argnames, compiler_options=OPTIONS.get(backend))
