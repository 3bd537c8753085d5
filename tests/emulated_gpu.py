"""A GPU's tiles and kernels on the CPU. JAX's scalars stand in for a thread's registers."""

import contextlib
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import jax
import jax.numpy as jnp
from hasty import hasty_kernels
from jax import lax

from quicksense.engine.kernels import threads
from quicksense.engine.montecarlo import layout, workers
from quicksense.engine.sequential import first_passage, paths

OPERATIONS = {name: getattr(lax, f"bitwise_{name}") for name in ("and", "or", "xor", "not")} | {
    "round_to_even": lambda x: lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN)
}


class Emulator:
    def constant(self, value):
        return value

    def apply(self, name, operands, given, wanted):
        if name.endswith(("_element_type", "_convert_type")):
            return getattr(lax, name)(*operands, wanted)
        answer = (OPERATIONS.get(name) or getattr(lax, name))(*operands)
        assert (operands[-1].dtype, answer.dtype) == (given, wanted), name
        return answer

    def loop(self, goes_on, step, first):
        return lax.while_loop(goes_on, step, first)

    def branch(self, truth, if_true, otherwise):
        return lax.cond(truth, if_true, lambda: otherwise)

    def load(self, table, index):
        return lax.dynamic_index_in_dim(table.memory, index, keepdims=False).astype(table.dtype)

    def store(self, table, index, values):
        table.memory[jax.ds(index, len(values))] = jnp.stack(values)


def launch(program, count, inputs, outputs):
    # Memory that no thread writes must not matter.
    written = [jax.new_ref(jnp.full(x.shape, jnp.nan).astype(x.dtype)) for x in outputs]
    lax.fori_loop(0, count, lambda n, _: program(Emulator(), jnp.int32(n), inputs, written), None)
    return [array[...] for array in written]


@contextlib.contextmanager
def short_blocks():
    """XLA's form of a GPU kernel writes out every step of a block, so 4 compile far sooner."""
    usual = paths.BLOCK
    modules = [x for name, x in sys.modules.items() if name.startswith("quicksense.engine.")]
    with contextlib.ExitStack() as stack:
        for module in modules:
            if vars(module).get("BLOCK") == usual:
                stack.enter_context(mock.patch.object(module, "BLOCK", 4))
        stack.enter_context(mock.patch.object(first_passage, "_UNROLLED_RECORD_SPACING", 2))
        stack.enter_context(hasty_kernels("short blocks"))
        yield


@contextlib.contextmanager
def emulated(platform, narrow=320, wide=1280):
    """Run as on a "gpu" or a "fused" one, with tiles that are smaller but of the same form."""
    # Two threads that each wait for a batch of LAPACK calls can leave XLA's pool with none free.
    with (
        mock.patch.object(workers, "platform_of", return_value=platform),
        mock.patch.object(workers, "ThreadPoolExecutor", lambda _, *x: ThreadPoolExecutor(1, *x)),
        mock.patch.object(threads, "_launch", launch),
        mock.patch.multiple(layout, _GPU_NARROW_LANES=narrow, _GPU_WIDE_LANES=wide),
        hasty_kernels(),
    ):
        yield
