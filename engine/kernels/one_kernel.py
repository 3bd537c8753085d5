"""Compiling a whole loop into one function on a CPU, where XLA would start each operation anew."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core

from ...detectors.support import jaxprs
from ...detectors.support.processor import current_platform
from .scalars import ELEMENTWISE, MOVES, REDUCTIONS

if jax.__version_info__ < (0, 11):
    from jax.experimental.scheduling_groups import xla_metadata_call  # pyright: ignore

    WALKING_LANES = 128
    """The fewer lanes wait for the slowest of their tile the better, if steps start at no cost."""
else:
    from jax.experimental.xla_metadata import xla_metadata_call  # pyright: ignore

    # Later releases still start each operation, only more cheaply, and wide tiles spread that.
    WALKING_LANES = 512

# XLA ends the process if such a kernel holds what it cannot emit, so only these may be in one.
_SAFE = {*ELEMENTWISE, *MOVES, *REDUCTIONS} | {
    *("jit", "custom_jvp_call", "closed_call", "while", "scan", "threefry2x32"),
    *("add_any", "square", "integer_pow", "logistic", "sign", "round", "clamp", "select_n"),
    *("iota", "broadcast_in_dim", "pad", "argmax", "argmin", "complex", "real", "imag", "conj"),
    *("dynamic_slice", "dynamic_update_slice", "gather", "empty"),
}


def in_one_kernel(function: Callable[..., Any], *tables: Any) -> Any:
    """`function(*tables)`, which must update every array in `tables`.

    The caller must use the first array of the answer, which costs least if it is a small one.
    """
    if current_platform() != "cpu":
        return function(*tables)
    traced, shapes = jax.make_jaxpr(function, return_shape=True)(*tables)

    def run(constants: list[Any], tables: list[Any]) -> list[Any]:
        return jaxprs.evaluate(traced, tables, jaxprs.bind, constants)

    def run_and_touch(constants: list[Any], tables: list[Any]) -> Any:
        # JAX 0.10.1 also ends the process if the kernel has an input that it never reads. So all
        # are read, into a count that the first result seems to depend on.
        touched = [jnp.ravel(x)[0] != 0 for x in constants if jnp.size(x)]
        return run(constants, tables), jnp.array(touched, jnp.int32).sum()

    inputs = list(traced.consts), jax.tree.leaves(tables)
    if not _is_safe(traced.jaxpr):
        return jax.tree.structure(shapes).unflatten(run(*inputs))
    call: Any = xla_metadata_call(run_and_touch, xla_cpu_small_call="true", inlineable="false")
    # XLA would copy a constant table into the kernel, and leave its input unread.
    constants = [lax.optimization_barrier(x) if jnp.ndim(x) else x for x in inputs[0]]
    (first, *others), count = call(constants, inputs[1])
    first = lax.select(count < 0, jnp.zeros_like(first), first)
    return jax.tree.structure(shapes).unflatten([first, *others])


def _is_safe(jaxpr: core.Jaxpr) -> bool:
    if any(jnp.issubdtype(x.aval.dtype, jax.dtypes.extended) for x in jaxpr.constvars):  # pyright: ignore
        return False
    return all(
        equation.primitive.name in _SAFE
        and all(map(_is_safe, core.jaxprs_in_params(equation.params)))
        for equation in jaxpr.eqns
    )
